"""Attention over many keys, which the modes for transformers compute in int16."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, layer, parameter
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter
from support.speech_models import converted

# Rounding to 8 bits leaves these weights as they are.
WEIGHTS = np.eye(16, dtype=np.float32)


def network(length):
    queries, keys = parameter(np.float32, (1, 5, 2, 8)), parameter(np.float32, (1, length, 2, 8))
    with layer("attention"):
        mixture = p.attention(queries, keys, keys, scale=0.5)
    with layer("attention.output"):
        projected = arrays.reshape(mixture, [5, 16]) @ WEIGHTS
    return Graph((queries, keys), (mixture, projected))


@pytest.mark.parametrize(
    ("length", "options", "is_rounded"),
    [
        (1024, {"quantize": "dynamic"}, True),
        (1023, {"quantize": "dynamic"}, False),
        (1024, {"quantize": "float16"}, False),
        (1024, {"quantize": "dynamic", "keep_float": "attention*"}, False),
    ],
)
def test_only_long_attention_is_rounded(length, options, is_rounded):
    graph = read_program(converted(network(length), **options)).signatures["main"]
    assert any(node.primitive is p.rounded_attention for node in graph.nodes) == is_rounded


@pytest.mark.parametrize("query_size", [0, 1, 4])
def test_it_is_close_to_exact_attention_and_passes_nan_on(query_size):
    random = np.random.default_rng(0)
    queries = random.normal(0, query_size, (1, 5, 2, 8)).astype(np.float32)
    # With equal weights, values that are all large give the largest sums.
    keys = random.uniform(0.5, 1, (1, 1500, 2, 8)).astype(np.float32)
    queries[0, 3, 1, 0] = np.nan
    weights = np.exp(np.einsum("bqhd,bkhd->bqhk", queries, keys, dtype=np.float64) * 0.5)
    expected = np.einsum("bqhk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), keys)
    mixture, _ = Interpreter(converted(network(1500), quantize="dynamic"))(queries, keys)
    np.testing.assert_allclose(mixture, expected, rtol=2e-3)
