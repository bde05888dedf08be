"""Embeddings, against NumPy's arithmetic on the tokens' vectors."""

import numpy as np
import pytest

from edgeflow_converter.compose import math
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.pipelines.pooling import Dense, Embedding
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_converter.pipelines.text_options import embedding_steps
from edgeflow_runtime import Pipeline
from support.text_pipelines import echo, keras_form, lookup, pipeline_file

TOKENIZER = keras_form(["a", "b", "c"], 6).to_str()
TABLE = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
# Padding would win every maximum, and spoil every mean.
TABLE[0] = 100
TEXTS = {"c a x b": [4, 2, 1, 3], "b": [3]}
EXPECTED = {
    "mean": lambda x: x.mean(0),
    "cls": lambda x: x[0],
    "max": lambda x: x.max(0),
    "last_token": lambda x: x[-1],
    "mean_sqrt": lambda x: x.sum(0) / np.sqrt(len(x)),
    "weighted_mean": lambda x: np.average(x, 0, weights=np.arange(1, len(x) + 1)),
}


def pipeline_of(after, program=None, padded_with=None):
    before = TextSteps(TOKENIZER, 6, padded_with=padded_with)
    return Pipeline(pipeline_file(program or lookup(TABLE), before, after), 1)


@pytest.mark.parametrize(("length", "padded_with"), [("length", None), (6, 0)])
def test_each_pooling_takes_the_tokens_and_not_the_padding(length, padded_with):
    pipeline = pipeline_of(Embedding(tuple(EXPECTED)), lookup(TABLE, length), padded_with)
    expected = [
        np.concatenate([f(TABLE[ids]) for f in EXPECTED.values()]) for ids in TEXTS.values()
    ]
    np.testing.assert_allclose(pipeline(list(TEXTS)), expected, atol=1e-6)


def test_dense_layers_come_between_pooling_and_normalizing():
    weights, bias = TABLE[1:4], TABLE[4, :3]
    layers = Dense(weights, bias, math.tanh), Dense(weights[:2, :3])
    pipeline = pipeline_of(Embedding(normalize=True, dense=layers))
    y = weights[:2, :3] @ np.tanh(weights @ TABLE[[2, 3]].mean(0) + bias)
    np.testing.assert_allclose(pipeline("a b"), y / np.linalg.norm(y), atol=1e-6)


def test_a_text_without_tokens_has_a_mean_of_zeros():
    assert pipeline_of(Embedding(normalize=True), padded_with=0)("").tolist() == [0] * 8


def test_an_output_that_is_pooled_already_is_only_normalized():
    pipeline = pipeline_of(embedding_steps(normalize=True), echo(), padded_with=0)
    np.testing.assert_allclose(pipeline("b c"), [0.6, 0.8, 0, 0, 0, 0], atol=1e-7)


@pytest.mark.parametrize(
    ("pooling", "program", "message"),
    [
        ("none", lookup(TABLE), "say how to pool it"),
        ("mean", echo(), "not a vector for each token"),
        ("median", echo(), "not 'median'"),
    ],
)
def test_a_pooling_that_does_not_fit_is_refused(pooling, program, message):
    with pytest.raises(ConversionError, match=message):
        pipeline_of(embedding_steps(pooling=pooling), program)
