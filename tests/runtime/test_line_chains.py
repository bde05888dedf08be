"""Convolutions run depth first give what they give one after the other."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, TensorType, Value
from edgeflow_converter.ir.evaluate import evaluate
from edgeflow_runtime import Interpreter
from support.byte_layers import byte_depthwise, byte_layer, byte_product
from support.instruction_sets import RUNNABLE, interpreter_on

KINDS = ["pointwise", "depthwise", "depthwise", "dense", "elementwise"]


def layer(rng, x, kind):
    inputs = x.shape[3]
    if kind == "elementwise":
        shape = [(inputs,), (x.shape[0], 1, 1, inputs), x.shape][rng.integers(3)]
        return p.prelu(x, rng.normal(size=shape).astype(np.float32))
    size = (1, 1) if kind == "pointwise" else tuple(rng.choice([1, 2, 3, 3, 3, 5], 2).tolist())
    outputs = inputs if kind == "depthwise" else int(rng.choice([8, 24, 40, 72]))
    weights = rng.normal(size=(*size, 1 if kind == "depthwise" else inputs, outputs))
    window = {"groups": inputs if kind == "depthwise" else 1}
    if kind != "pointwise":
        window |= {
            "strides": (int(rng.choice([1, 1, 1, 2, 3])), 1),
            "dilations": tuple(rng.choice([1, 1, 1, 2], 2).tolist()),
            "pads": tuple(rng.integers(0, 4, 4).tolist()),
        }
    weights = (weights / np.sqrt(weights[..., 0].size)).astype(np.float32)
    bias = rng.normal(size=outputs).astype(np.float32)
    return p.convolution(x, weights, bias, activation=p.Activation.HARD_SWISH, **window)


def interpreter_of(graph, threads=1):
    return Interpreter(compile_program(load_source(graph)), threads=threads)


@pytest.mark.parametrize("seed", range(24))
def test_a_chain_gives_the_reference_and_the_bytes_of_a_traced_run(seed):
    rng = np.random.default_rng(seed)
    images = rng.normal(size=(1 + seed % 2, 150, 45, 20)).astype(np.float32)
    x = y = Value(TensorType(images.dtype, images.shape))
    branches = []
    for kind in rng.choice(KINDS, 2 + seed % 7):
        earlier, y = y, layer(rng, y, kind) if min(y.shape[1:3]) > 9 else y
        if rng.random() < 0.3:
            branches.append(p.max_pool(earlier, size=(1, 1), strides=(2, 2)))
    graph = Graph((x,), (y, *branches))
    expected = evaluate(graph, [images])
    for threads in 1, 3:
        model = interpreter_of(graph, threads)
        feeds = {model.inputs[0].name: images}
        runs = model.run(feeds), model.trace(feeds, lambda *_: None), model.run(feeds)
        for want, *results in zip(expected, *(run.values() for run in runs), strict=True):
            np.testing.assert_allclose(results[0], want, atol=1e-4)
            assert len({result.tobytes() for result in results}) == 1


def test_the_tensor_inside_a_block_takes_no_room_in_full():
    def ones(*shape):
        return np.ones(shape, np.float32)

    x = Value(TensorType(np.dtype(np.float32), (1, 128, 128, 8)))
    wide = p.convolution(x, ones(1, 1, 8, 96))
    wide = p.convolution(wide, ones(3, 3, 1, 96), groups=96, pads=(1, 1, 1, 1))
    model = interpreter_of(Graph((x,), (p.convolution(wide, ones(1, 1, 96, 8), None, x),)))
    result = model(ones(1, 128, 128, 8))
    assert (result[0, 1:-1, 1:-1] == 8 * 9 * 96 + 1).all()
    assert model.arena_bytes < 128 * 128 * 96 * 4 / 4


@pytest.mark.parametrize("seed", range(16))
def test_an_integer_chain_gives_the_bytes_of_the_reference(seed):
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (1 + seed % 2, 160, 52, 24), np.uint8)
    x = y = Value(TensorType(images.dtype, images.shape))
    for _ in range(2 + seed % 4):
        y = byte_layer(rng, y, x)
    graph = Graph((x,), (y,))
    (expected,) = evaluate(graph, [images])
    assert len(np.unique(expected)) > 50
    model = compile_program(load_source(graph))
    for instruction_set in RUNNABLE:
        threads = 1 if instruction_set == "portable" else 1 + seed % 3
        result = interpreter_on(instruction_set, model, threads)(images)
        np.testing.assert_array_equal(result, expected, instruction_set)


def test_the_tensor_inside_an_integer_block_takes_no_room_in_full():
    rng = np.random.default_rng(0)
    x = Value(TensorType(np.dtype(np.uint8), (1, 128, 128, 8)))
    wide = byte_depthwise(rng, byte_product(rng, x, 144), (3, 3), pads=(1, 1, 1, 1))
    model = interpreter_of(Graph((x,), (byte_product(rng, wide, 8, residual=x),)))
    model(np.zeros(x.shape, np.uint8))
    assert model.arena_bytes < 128 * 128 * 144 / 4


def test_a_dynamic_product_feeds_a_chain_with_each_images_own_scale():
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (2, 60, 40, 8), np.uint8)
    x = Value(TensorType(images.dtype, images.shape))
    weights, scales = rng.integers(-127, 128, (3, 24, 40), np.int8), np.full(40, 1e-4, np.float32)
    by_image = np.float32([1, 3]), np.uint8([7, 200])
    window = {"size": (3, 3), "pads": (1, 1, 1, 1)}
    y = p.dynamic_product(x, weights, None, scales, None, None, *by_image, **window)
    graph = Graph((x,), (p.convolution(y, np.ones((3, 3, 1, 40), np.float32), groups=40),))
    (expected,) = evaluate(graph, [images])
    np.testing.assert_allclose(interpreter_of(graph, 3)(images), expected, atol=1e-3)
