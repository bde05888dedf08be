"""The inputs that a network gets for a text, and the options that say so."""

import json

import numpy as np
import pytest
from tokenizers import Tokenizer, processors

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.pipelines.assembly import network_inputs
from edgeflow_converter.pipelines.text_options import text_steps
from edgeflow_runtime import Pipeline
from support.text_pipelines import echo, encoder_tokenizer, keras_form, pipeline_file

STANDARD = ("attention_mask", "input_ids", "token_type_ids", "position_ids")
TEXT = "The tokenizer, and"


@pytest.fixture
def tokenizer():
    return Tokenizer.from_str(encoder_tokenizer("words").to_str())


@pytest.fixture
def steps_for(tokenizer, tmp_path):
    def make(program, tokenizer=tokenizer, config=None, **options):
        tokenizer.save(str(tmp_path / "tokenizer.json"))
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config or {}))
        return text_steps(network_inputs(program), tokenizer=tmp_path, **options)

    return make


@pytest.fixture
def pipeline_for(steps_for):
    return lambda program, **options: Pipeline(
        pipeline_file(program, steps_for(program, **options))
    )


@pytest.mark.parametrize("length", ["length", 12])
def test_inputs_with_standard_names_get_what_transformers_gives(length, tokenizer, pipeline_for):
    pipeline = pipeline_for(echo(STANDARD, length), max_length=10, config={"pad_token": "<|end|>"})
    if length == 12:
        tokenizer.enable_padding(length=12, pad_id=tokenizer.token_to_id("<|end|>"))
    for text in TEXT, "":
        own = tokenizer.encode(text)
        expected = [own.attention_mask, own.ids, own.type_ids, list(range(len(own)))]
        assert pipeline(text).tolist() == expected


def test_other_inputs_get_their_stated_roles(tokenizer, pipeline_for):
    pipeline = pipeline_for(echo(("a", "b")), max_length=9, text_inputs={"a": "mask", "b": "ids"})
    own = tokenizer.encode(TEXT)
    assert pipeline(TEXT).tolist() == [own.attention_mask, own.ids]


@pytest.mark.parametrize("length", ["length", 4])
def test_the_form_of_keras_text_vectorization_is_padded_with_zeros(length, pipeline_for):
    pipeline = pipeline_for(echo(("words",), length), tokenizer=keras_form(["its", "good"], 4))
    rows = pipeline(["It's  GOOD, really!", "", " ?! "])
    np.testing.assert_array_equal(rows, [[2, 3, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    with pytest.warns(UserWarning, match="from 5 tokens to 4"):
        assert pipeline("good good good its its").tolist() == [3, 3, 3, 2]


def test_the_longest_length_is_the_first_that_is_stated(tokenizer, steps_for):
    config = {"model_max_length": 50, "truncation_side": "left"}
    steps = steps_for(echo(), config=config)
    assert (steps.max_length, steps.truncation_side) == (50, "left")
    tokenizer.enable_truncation(40)
    assert steps_for(echo(), config=config).max_length == 40
    assert steps_for(echo(STANDARD, 30), config=config).max_length == 30
    assert steps_for(echo(STANDARD, 30), config=config, max_length=20).max_length == 20


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        (echo(("input_ids", "mask")), {"max_length": 8}, 'say what the input "mask" takes'),
        (echo(), {"text_inputs": {"x": "ids"}}, 'no input "x"'),
        (echo(), {"text_inputs": {"input_ids": "words"}}, "must be one of ids, mask"),
        (echo(("attention_mask",)), {}, "none of the network's inputs takes the ids"),
        (echo(), {"config": {"model_max_length": 10**30}}, "option max_length"),
        (echo(), {"max_length": 8, "prefix": "\udcff"}, "not valid Unicode"),
        (echo(), {"max_length": 0}, "must be a positive whole number"),
        (echo(STANDARD, 8), {"max_length": 9}, "takes 8 tokens, so a text cannot have 9"),
        (echo(length=8), {}, "which token fills the rest"),
        (echo(STANDARD, 8), {"config": {"padding_side": "left"}}, "pads on the left"),
    ],
)
def test_what_would_be_a_guess_is_refused(program, options, message, pipeline_for):
    with pytest.raises(ConversionError, match=message):
        pipeline_for(program, **options)


def test_other_type_ids_are_refused_if_the_network_takes_them(tokenizer, pipeline_for):
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A <s>:2", special_tokens=[("<s>", 1)]
    )
    assert pipeline_for(echo(), max_length=8)("").tolist() == [1]
    with pytest.raises(ConversionError, match="other type ids than 0"):
        pipeline_for(echo(STANDARD), max_length=8)


@pytest.mark.parametrize(
    ("contents", "message"),
    [(None, "words.json is missing"), (b"[PAD]\n[UNK]\n", "cannot read"), (b"\x80", "cannot read")],
)
def test_a_file_that_is_no_tokenizer_is_refused(contents, message, tmp_path):
    if contents:
        (tmp_path / "words.json").write_bytes(contents)
    with pytest.raises(ConversionError, match=message):
        text_steps(network_inputs(echo()), tokenizer=tmp_path / "words.json", max_length=8)
