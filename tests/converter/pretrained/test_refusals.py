"""A folder that would run code or give wrong answers is refused by name, and nothing is written."""

import json
import os
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

import edgeflow as ef
from support import pretrained_models as models
from support.pretrained_models import edit_json, save_bert

CLASSIFIER = "BertForSequenceClassification"


def assert_refused(folder, message, **options):
    with pytest.raises(ef.ConversionError, match=message):
        ef.convert(folder, folder / "model.eflow", **options)
    assert not (folder / "model.eflow").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"architectures": ["NoSuchModel"]}, "has no class 'NoSuchModel'"),
        ({"architectures": ["OwnModel"], "auto_map": {"AutoModel": "own.OwnModel"}}, "never runs"),
        ({"architectures": ["T5ForConditionalGeneration"], "is_encoder_decoder": True}, "writes"),
        ({"architectures": ["CLIPModel"], "text_config": {}, "vision_config": {}}, "takes both"),
        ({"quantization_config": {"bits": 4}}, "weights are quantized"),
        ({"num_hidden_layers": 2}, r'weights lack "bert.encoder.layer.1.* and 15 more'),
        ({"intermediate_size": 8}, r"is \[24\], and the config implies \[8\]"),
        ({"hidden_size": "wide"}, "does not load"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(tmp_path, changes, message):
    edit_json(save_bert(tmp_path, CLASSIFIER) / "config.json", **changes)
    assert_refused(tmp_path, message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "object-detection"}, "those that do are text-classification, feature-extraction"),
        ({"language": "de"}, "language is for automatic-speech-recognition"),
        ({"input_shapes": {"ids": [1, 4]}}, 'no input "ids"; it has "input_ids"'),
        ({"input_shapes": {"input_ids": [4]}}, r"has the shape \['batch', 'length'\]"),
    ],
)
def test_an_option_that_does_not_suit_is_refused(tmp_path, options, message):
    assert_refused(save_bert(tmp_path, CLASSIFIER), message, **options)


@pytest.mark.parametrize(
    ("file", "what"), [("model.safetensors", "model"), ("tokenizer.json", "tokenizer")]
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, file, what):
    path = save_bert(tmp_path, CLASSIFIER) / file
    path.write_bytes(path.read_bytes()[:-9])
    assert_refused(tmp_path, f"its {what} does not load")


def test_a_pickle_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (save_bert(tmp_path, CLASSIFIER) / "model.safetensors").unlink()
    torch.save({"weight": MakesFolder()}, tmp_path / "pytorch_model.bin")
    assert_refused(tmp_path, "its model does not load")
    assert not (tmp_path / "made").exists()


def test_a_missing_package_is_named_with_what_to_install(tmp_path, monkeypatch):
    save_bert(tmp_path, CLASSIFIER)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert_refused(tmp_path, 'transformers is not installed.*pip install .*"transformers>=')


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ({"type": "own.Pooling", "path": ""}, "names the module 'own.Pooling'"),
        ({"type": "sentence_transformers.models.Router", "path": ""}, "those that are supported"),
        ({"type": "sentence_transformers.models.Transformer", "path": "../other"}, "outside"),
        ({"type": "sentence_transformers.models.Pooling", "path": ""}, "must be a Transformer"),
        ({"path": ""}, "not a JSON list of modules"),
    ],
)
def test_only_known_modules_of_the_folder_are_loaded(tmp_path, module, message):
    (tmp_path / "modules.json").write_text(json.dumps([module]))
    assert_refused(tmp_path, message)


def test_what_sentence_transformers_would_make_up_is_refused(tmp_path):
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling

    prompts = {"prompts": {"query": "a "}, "default_prompt_name": "query"}
    modules = Pooling(16, include_prompt=False), Dense(16, 4)
    folder = models.save_sentence_model(tmp_path, *modules, **prompts)
    assert_refused(folder, "leaves out the default prompt")

    weights = load_file(folder / "model.safetensors")
    kept = {name: x.clone() for name, x in weights.items() if "word_embeddings" not in name}
    save_file(kept, folder / "model.safetensors")
    assert_refused(folder, 'lack "embeddings.word_embeddings.weight"')

    edit_json(folder / "2_Dense" / "config.json", activation_function="own.Activation")
    assert_refused(folder, "activation 'own.Activation'")
