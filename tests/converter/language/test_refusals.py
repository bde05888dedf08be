"""A folder that would give wrong results is refused by name, and nothing is written."""

import json

import numpy as np
import pytest

import edgeflow as ef
from support.language_models import CONFIGS, random_tensors, write_language_model

UP = "model.layers.1.mlp.up_proj.weight"


def assert_refused(folder, message, **options):
    before = set(folder.iterdir())
    with pytest.raises(ef.ConversionError, match=message):
        ef.convert(folder, folder / "model.eflow", **options)
    assert set(folder.iterdir()) == before


def with_config(folder, changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("llama", {"model_type": "mamba"}, '"mamba"; those that are supported are gemma2'),
        ("llama", {"clip_qkv": 8.0}, '"clip_qkv" .* not understood'),
        ("llama", {"sliding_window": 16}, '"sliding_window" .* not understood'),
        ("gemma3", {"attn_logit_softcapping": 50}, '"attn_logit_softcapping" .* not understood'),
        ("llama", {"hidden_act": "relu2"}, '"hidden_act"'),
        ("llama", {"rope_interleaved": True}, '"rope_interleaved" .* only false'),
        ("llama", {"partial_rotary_factor": 0.5}, '"partial_rotary_factor"'),
        ("llama", {"rope_scaling": {"rope_type": "spiral"}}, '"rope_scaling.rope_type"'),
        ("llama", {"rope_scaling": {"type": "linear"}}, '"rope_scaling.factor" .* missing'),
        ("llama", {"rope_parameters": {"mrope_section": [4]}}, '"rope_parameters.mrope_section"'),
        ("llama", {"quantization_config": {"bits": 4}}, "not quantized yet"),
        ("llama", {"num_key_value_heads": 3}, "must divide the 4 heads"),
        ("llama", {"hidden_size": "64"}, '"hidden_size" .* whole number'),
        ("llama", {"num_hidden_layers": 10**9}, "at most 1024"),
        ("llama", {"num_hidden_layers": 3}, 'lack the tensor "layers.2'),
        ("llama", {"num_hidden_layers": 1}, 'no use for the tensor "model.layers.1'),
        ("llama", {"intermediate_size": 128}, r"is \[96, 64\], and the config implies \[128, 64\]"),
        ("llama", {"tie_word_embeddings": False}, 'lack the tensor "lm_head.weight"'),
        ("mistral", {"attention_bias": True}, '"attention_bias"'),
        ("qwen2", {"layer_types": ["full_attention", "linear_attention"]}, '"layer_types"'),
        ("gemma3", {"use_bidirectional_attention": True}, '"use_bidirectional_attention"'),
        ("gpt2", {"add_cross_attention": True}, '"add_cross_attention"'),
    ],
)
def test_a_config_that_is_not_followed_is_refused(tmp_path, name, changes, message):
    assert_refused(with_config(write_language_model(tmp_path, name), changes), message)


def test_keys_that_change_no_score_are_accepted(tmp_path):
    plain = write_language_model(tmp_path / "plain")
    notes = {"_name_or_path": "x", "torch_dtype": "bfloat16", "unsloth_version": "1", "new": None}
    annotated = with_config(write_language_model(tmp_path), notes | {"attention_dropout": 0.1})
    first, second = (ef.convert(x, x / "model.eflow").path.read_bytes() for x in (plain, annotated))
    assert first == second


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (np.zeros((96, 64), np.int8), f'"{UP}" is I8'),
        (np.full((96, 64), np.nan, np.float32), f'"{UP}" holds NaN'),
    ],
)
@pytest.mark.parametrize("mode", [None, "int4"])
def test_a_bad_tensor_is_named(tmp_path, tensor, message, mode):
    tensors = random_tensors(CONFIGS["llama"]) | {UP: tensor}
    assert_refused(write_language_model(tmp_path, tensors=tensors), message, quantize=mode)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("model-00002-of-00002.safetensors", "shard model-00002-of-00002.safetensors.* missing"),
        ("model.safetensors.index.json", "neither model.safetensors nor"),
        ("tokenizer.json", "tokenizer.json is missing"),
    ],
)
def test_a_missing_file_is_named(tmp_path, file, message):
    folder = write_language_model(tmp_path, shards=2)
    (folder / file).unlink()
    assert_refused(folder, message)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_file_that_is_cut_short_is_named(tmp_path, file):
    folder = write_language_model(tmp_path)
    (folder / file).write_bytes((folder / file).read_bytes()[:-9])
    assert_refused(folder, f"{file} is (damaged|not valid JSON)")


def test_a_shard_outside_the_folder_is_not_read(tmp_path):
    folder = write_language_model(tmp_path, shards=2)
    index = {"weight_map": {UP: "../other.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert_refused(folder, "no file of its folder")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int8"}, '"dynamic"'),
        ({"quantize": "int4", "calibration": np.zeros(4, np.int32)}, "calibration is not for"),
        ({"quantize": "int4", "max_error": 0.1}, "max_error"),
        ({"quantize": "int4", "keep_float": "head"}, 'matches no layer.*"lm_head"'),
        ({"input_shapes": {"tokens": [4]}}, "input_shapes is not for"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(tmp_path, options, message):
    assert_refused(write_language_model(tmp_path), message, **options)
