"""Every family against scores that record.py took from transformers."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import edgeflow as ef
from support.language_models import CONFIGS, random_tensors, write_language_model

RECORDED = Path(__file__).with_name("recorded")
SCORES = dict(np.load(RECORDED / "scores.npz"))
PIECES = np.split(SCORES["tokens"], SCORES["lengths"][:-1])


def converted(folder, **options):
    return ef.convert(folder, folder / "model.eflow", **options).path


def scores_of(path):
    model = ef.Interpreter(path)
    return np.array([model(piece) for piece in PIECES])


@pytest.mark.parametrize("name", CONFIGS)
def test_the_scores_are_those_of_transformers(tmp_path, name):
    path = converted(write_language_model(tmp_path, name))
    np.testing.assert_allclose(scores_of(path), SCORES[name], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", CONFIGS)
def test_the_config_that_transformers_writes_means_the_same(tmp_path, name):
    folder = write_language_model(tmp_path, name)
    saved = json.loads((RECORDED / "configs.json").read_text())[name]
    (folder / "config.json").write_text(json.dumps(saved))
    np.testing.assert_allclose(scores_of(converted(folder)), SCORES[name], atol=1e-4, rtol=0)


def test_a_gemma_that_sees_images_converts_without_that_part(tmp_path):
    config = CONFIGS["gemma3"]
    tensors = {f"language_model.{k}": v for k, v in random_tensors(config).items()}
    tensors["vision_tower.vision_model.post_layernorm.weight"] = np.ones(8, np.float32)
    folder = write_language_model(tmp_path, "gemma3", tensors=tensors)
    whole = {"model_type": "gemma3", "text_config": config, "vision_config": {"hidden_size": 8}}
    (folder / "config.json").write_text(json.dumps(whole))
    np.testing.assert_allclose(scores_of(converted(folder)), SCORES["gemma3"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16])
def test_narrow_weights_in_shards_give_the_file_of_their_float32_values(tmp_path, dtype):
    narrow = {name: x.astype(dtype) for name, x in random_tensors(CONFIGS["qwen2"]).items()}
    wide = {name: x.astype(np.float32) for name, x in narrow.items()}
    sharded = write_language_model(tmp_path / "narrow", "qwen2", tensors=narrow, shards=3)
    whole = write_language_model(tmp_path / "wide", "qwen2", tensors=wide)
    assert converted(sharded).read_bytes() == converted(whole).read_bytes()


@pytest.mark.parametrize("name", ["gemma2", "gpt2"])
@pytest.mark.parametrize(
    ("mode", "most_bytes"), [(None, 4), ("float16", 2), ("dynamic", 1.07), ("int4", 0.7)]
)
def test_a_tied_embedding_is_stored_once(tmp_path, name, mode, most_bytes):
    """What a larger vocabulary adds to the file is one table."""
    small, large = (
        converted(write_language_model(tmp_path / str(size), name, vocab_size=size), quantize=mode)
        for size in (1024, 2048)
    )
    assert large.stat().st_size - small.stat().st_size <= 1.02 * most_bytes * 1024 * 64


def test_a_head_that_repeats_the_embedding_is_tied_to_it(tmp_path):
    tensors = random_tensors(CONFIGS["llama"])
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].copy()
    repeated = write_language_model(tmp_path / "repeated", tensors=tensors)
    plain = write_language_model(tmp_path)
    assert converted(repeated).read_bytes() == converted(plain).read_bytes()


@pytest.mark.parametrize(
    ("name", "context"), [("llama dynamic", 512), ("phi3 longrope", 128), ("gpt2", 512)]
)
def test_the_context_ends_where_the_positions_would_change(tmp_path, name, context):
    assert ef.Generator(converted(write_language_model(tmp_path, name))).context == context


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repository", "record"), json.loads((RECORDED / "greedy.json").read_text()).items()
)
def test_a_published_model_writes_the_tokens_of_transformers(tmp_path, repository, record):
    model = ef.Interpreter(ef.convert(f"hf://{repository}", tmp_path / "model.eflow").path)
    written = [int(model(record["prompt"]).argmax())]
    while len(written) < len(record["written"]):
        written.append(int(model(written[-1:]).argmax()))
    assert written == record["written"]
