"""Quantized graphs run on integer primitives, and give what their float definition gives."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.expansions import EXPANSIONS
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.onnx.operators.quantized import quantize_dynamically
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, Label, evaluate, parameter
from edgeflow_converter.parity import read_tensors
from edgeflow_converter.quantization.rounding import scales_for_pairs, to_int8
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter

each = pytest.mark.parametrize
RELU = {"activation": p.Activation.CLAMP, "alpha": 0.0, "beta": np.inf}
SAME = {"padding": p.Padding.SAME_UPPER}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(*shape, dtype=np.int8, low=-127, high=127):
    return np.random.default_rng(shape).integers(low, high + 1, shape).astype(dtype)


def whole(x, scale=0.02, zero_point=-7, dtype=np.int8):
    return p.quantize(x, np.float32(scale), dtype(zero_point + 128 * (dtype == np.uint8)))


def real(q):
    return p.dequantize(q, *q.node.inputs[1:])


def rounded(x, *parameters):
    return real(whole(x, *parameters))


def weights(*shape, scales=None):
    if scales is None:
        scales = (1 + np.abs(noise(shape[-1]))) / 150 / np.sqrt(np.prod(shape[:-1]))
    zeros = np.zeros(shape[-1], np.int8)
    return p.dequantize(integers(*shape), np.float32(scales), zeros, axis=len(shape) - 1)


def int4_weights(depth, columns, block=32):
    scales = (noise(depth // block, columns) / 32).astype(np.float16).astype(np.float32)
    stored = integers(depth, columns, low=-8, high=7)
    return p.dequantize(stored, scales, np.zeros(scales.shape, np.int8), axis=0, block=block)


class Compiled:
    """A function of arrays, compiled with a free batch."""

    def __init__(self, function, *arrays):
        inputs = [
            parameter(x.dtype, ["batch", *x.shape[1:]], f"x{i}") for i, x in enumerate(arrays)
        ]
        self.graph, self.arrays = Graph(tuple(inputs), (function(*inputs),)), arrays
        self.file = compile_program(load_source(self.graph))
        (finished,) = read_program(self.file).signatures.values()
        self.primitives = [node.primitive for node in finished.all_nodes()]
        self.result = Interpreter(self.file)(*arrays)

    def assert_right(self, *primitives):
        """Within one step, and off by that rarely. Reshapes and their sizes do not count."""
        (expected,) = evaluate(self.graph, self.arrays)
        assert (self.result.dtype, self.result.shape) == (expected.dtype, expected.shape)
        assert len(np.unique(expected)) > 8
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(self.result, expected, atol=1e-5 * np.abs(expected).max())
        else:
            errors = np.abs(self.result.astype(int) - expected)
            assert errors.max() <= 1
            assert errors.mean() < 0.05
        assert [x for x in self.primitives if x is not p.reshape] == list(primitives)


def unsigned(x, scale=0.03):
    return whole(x, scale, dtype=np.uint8)


@each(
    ("shape", "window", "primitive"),
    [
        ((3, 3, 24, 10), SAME, p.integer_product),
        ((1, 1, 24, 40), {"strides": (2, 2)}, p.integer_product),
        ((2, 3, 24, 16), {"dilations": (2, 2), "pads": (1, 2, 0, 1)}, p.integer_product),
        ((3, 3, 12, 32), {"groups": 2}, p.integer_product),
        ((3, 3, 3, 32), {"groups": 8, **SAME}, p.integer_product),
        ((3, 3, 8, 15), {"groups": 3}, p.integer_product),
        ((3, 3, 1, 48), {"groups": 24, **SAME}, p.integer_product),
        ((3, 3, 1, 24), {"groups": 24, "strides": (2, 2), **SAME}, p.integer_depthwise),
        ((7, 1, 1, 24), {"groups": 24}, p.integer_depthwise),
    ],
)
@each("weight_type", [np.int8, np.uint8])
def test_a_convolution_between_bytes_is_one_integer_primitive(
    shape, window, primitive, weight_type
):
    kernel = weights(*shape)
    if weight_type == np.uint8:
        stored = integers(*shape, dtype=np.uint8, low=0, high=255)
        kernel = p.dequantize(stored, np.float32(0.01 / np.sqrt(np.prod(shape[:3]))), np.uint8(140))

    def layer(x):
        return unsigned(p.convolution(rounded(x), kernel, noise(shape[-1]), **window, **RELU))

    Compiled(layer, noise(2, 9, 8, 24)).assert_right(p.quantize, primitive)


def test_weights_can_be_rounded_so_that_no_pair_saturates_a_product_of_bytes():
    matrix = noise(64, 500) + 1
    stored = to_int8(matrix, 1, scales_for_pairs(matrix)).value().node.inputs[0].array.astype(int)
    largest = np.abs(stored[::2] + stored[1::2]).max(0)
    assert largest.max() <= 128
    assert np.median(largest) >= 126


def test_int8_ports_are_a_table_away_from_the_layers():
    def model(q):
        x = p.dequantize(p.reshape(q, [-1, 30]), np.float32(0.01), np.int8(3))
        return whole(p.matmul(x, weights(30, 20)))

    Compiled(model, integers(4, 5, 6)).assert_right(p.look_up, p.integer_product, p.look_up)


@each("rounds_first", [False, True])
def test_a_product_takes_in_the_residual_sum(rounds_first):
    def block(x):
        x = rounded(x)
        y = p.convolution(x, weights(3, 3, 16, 16), **SAME)
        # This narrow range clips, which the sum must not undo.
        return unsigned(p.activation(x + (rounded(y, 0.004) if rounds_first else y), **RELU))

    Compiled(block, noise(1, 6, 6, 16)).assert_right(p.quantize, p.integer_product)


def test_a_product_with_a_second_reader_keeps_its_result():
    def block(x):
        x = rounded(x)
        y = rounded(p.matmul(x, weights(16, 16)))
        return unsigned(rounded(x + y, 0.03) * y)

    expected = p.quantize, p.integer_product, p.integer_add, p.integer_multiply
    Compiled(block, noise(40, 16)).assert_right(*expected)


def test_channels_of_vanished_weights_give_their_bias():
    scales = np.full(16, 0.002)
    scales[:2] = 1e-12, 50
    kernel = weights(20, 16, scales=scales)
    kernel.node.inputs[0].array[:, 1] = 0

    def layer(x):
        return unsigned(p.matmul(rounded(x), kernel, np.linspace(2, -2, 16, dtype=np.float32)))

    Compiled(layer, noise(9, 20)).assert_right(p.quantize, p.integer_product)


@each(("scale", "bias"), [(2.0, 0), (1e-6, 1e4)], ids=["coarse sums", "a bias beyond int32"])
def test_what_requantization_cannot_hold_goes_through_floats(scale, bias):
    scales, biases = np.full(16, 0.002), noise(16)
    scales[0], biases[0] = scale, bias

    def layer(x):
        return unsigned(p.matmul(rounded(x), weights(200, 16, scales=scales), biases))

    Compiled(layer, noise(9, 200)).assert_right(p.quantize, p.dynamic_product, p.quantize)


def test_sums_that_could_overflow_an_int32_are_not_integer():
    kernel = p.dequantize(np.full((70000, 16), 127, np.int8), np.float32(1), np.int8(0))
    x = np.full((1, 70000), 255, np.float32)
    layer = Compiled(lambda x: p.matmul(rounded(x, 1, -128), kernel), x)
    np.testing.assert_allclose(layer.result, 70000 * 127 * 255, rtol=1e-3)


def padded_bytes(x, fill):
    q, *parameters = x.node.inputs
    return p.dequantize(p.pad(q, [0, 1, 2, 0], [0, 1, 0, 0], np.int8(fill)), *parameters)


def pooled(primitive, **attributes):
    return lambda x: primitive(x, size=(3, 3), strides=(2, 2), **SAME, **attributes)


@each(
    ("function", "primitives"),
    [
        (lambda x: x - p.dequantize(integers(12), np.float32(0.01), np.int8(5)), [p.integer_add]),
        (
            lambda x: x * rounded(p.reduce_mean(x, [1, 2]), 0.005),
            [p.integer_mean, p.integer_multiply],
        ),
        (pooled(p.average_pool), [p.integer_average_pool]),
        (pooled(p.average_pool, count_padding=True), [p.integer_average_pool]),
        (pooled(p.max_pool), [p.max_pool, p.look_up]),
        (lambda x: x * p.activation(x, activation=p.Activation.SIGMOID), [p.look_up]),
        (lambda x: p.exp(x * 0.5) - 1, [p.look_up]),
        (lambda x: x * rounded(p.erf(x), 0.01), [p.look_up]),
        (lambda x: p.convolution(padded_bytes(x, -7), weights(3, 3, 12, 8)), [p.integer_product]),
        (
            lambda x: p.convolution(padded_bytes(x, 90), weights(3, 3, 12, 8)),
            [p.pad, p.integer_product],
        ),
        (lambda x: p.pad(x, [0, 1, 1, 0], [0, 2, 0, 0], np.float32(0)), [p.pad, p.look_up]),
        (lambda x: p.gather(x, [0, 0, 1, 1], axis=1), [p.gather, p.look_up]),
        (
            lambda x: p.concatenate(x, rounded(x, 0.031), axis=3),
            [p.look_up, p.look_up, p.concatenate],
        ),
    ],
)
def test_tensors_stay_bytes_between_layers(function, primitives):
    model = Compiled(lambda x: unsigned(function(rounded(x)), 0.0173), noise(2, 7, 6, 12))
    model.assert_right(p.quantize, *primitives)


def test_padding_that_no_byte_stands_for_is_done_in_floats():
    def padded(x):
        return p.pad(rounded(x), [0, 1], [0, 1], np.float32(100))

    Compiled(padded, noise(4, 9)).assert_right(p.quantize, p.dequantize, p.pad)


def test_an_int8_tensor_is_still_read_under_its_name():
    def model(x):
        hidden = whole(p.matmul(rounded(x), weights(8, 16)))
        hidden.label = Label("hidden", scale=(0.02,), zero_point=-7)
        model.hidden = Graph((x,), (real(hidden),))
        return unsigned(p.matmul(real(hidden), weights(16, 8)))

    x = noise(30, 8)
    (found,) = read_tensors(Compiled(model, x).file, {"x0": x}, ["hidden"]).values()
    np.testing.assert_allclose(found, evaluate(model.hidden, [x])[0], atol=0.021)


def test_onnx_dynamic_quantization_is_one_step():
    def layer(x):
        return p.matmul(p.dequantize(*quantize_dynamically(x)), weights(40, 24), noise(24))

    Compiled(layer, noise(3, 5, 40)).assert_right(p.quantize_dynamically, p.dynamic_product)


def dense(kernel, scope=None, block=0):
    def layer(x):
        x = x if scope is None else dynamically_rounded(x, scope, block)
        return p.matmul(x, kernel, noise(kernel.shape[1]), activation=p.Activation.GELU)

    return layer


HALVES = p.cast(noise(512, 256).astype(np.float16), dtype=np.float32)
COMPRESSED = {
    "float16": (dense(HALVES), 0.51, [p.compressed_product]),
    "int8": (dense(weights(512, 250)), 0.26, [p.compressed_product]),
    "int4": (dense(int4_weights(512, 256)), 0.15, [p.compressed_product]),
    "dynamic": (
        dense(weights(512, 250), Scope.ROWS),
        0.26,
        [p.quantize_dynamically, p.dynamic_product],
    ),
    "blocks": (
        dense(int4_weights(512, 256), Scope.BLOCKS, 32),
        0.15,
        [p.rounded_product],
    ),
    "longer blocks": (
        dense(int4_weights(512, 256, 64), Scope.BLOCKS, 64),
        0.15,
        [p.quantize_dynamically, p.block_product],
    ),
    "int8 with blocks of input": (
        dense(weights(512, 250), Scope.BLOCKS, 32),
        0.26,
        [p.rounded_product],
    ),
}


@each("mode", COMPRESSED)
def test_compressed_weights_are_read_as_stored_and_a_row_does_not_depend_on_its_batch(mode):
    layer, share, primitives = COMPRESSED[mode]
    x = noise(13, 512) * np.arange(1, 14, dtype=np.float32)[:, None]
    model = Compiled(layer, x)
    model.assert_right(*primitives)
    assert len(model.file) < share * 512 * 256 * 4
    interpreter = Interpreter(model.file)
    assert interpreter(x[5:6]).tobytes() == model.result[5].tobytes()
    assert interpreter.arena_bytes < 512 * 256 * 4 / 8


def test_a_float16_window_over_the_whole_image_is_read_as_stored():
    kernel = p.cast((noise(3, 2, 40, 256) / 16).astype(np.float16), dtype=np.float32)
    compiled = Compiled(lambda x: p.convolution(x, kernel, strides=(3, 3)), noise(2, 3, 2, 40))
    compiled.assert_right(p.compressed_product)


@each("padding", list(p.Padding))
@each("image", [(6, 7), ("height", "width")], ids=["fixed", "free"])
def test_a_float16_window_of_one_pixel_with_strides_is_read_as_stored(image, padding):
    halves = (noise(1, 1, 160, 256) / 16).astype(np.float16)
    port, x = parameter(np.float32, (2, *image, 160), "x"), noise(2, 6, 7, 160)

    def compiled(kernel):
        y = p.convolution(port, kernel, noise(256), strides=(2, 3), padding=padding, **RELU)
        return compile_program(load_source(Graph((port,), (y,))))

    narrow, wide = compiled(p.cast(halves, dtype=np.float32)), compiled(halves.astype(np.float32))
    (graph,) = read_program(narrow).signatures.values()
    assert [node.primitive for node in graph.nodes] == [p.strided_slice, p.compressed_product]
    np.testing.assert_array_equal(Interpreter(narrow)(x), Interpreter(wide)(x), strict=True)


@each("size", [1, 3])
def test_float16_convolutions_are_not_all_held_widened(size):
    kernels = [
        (noise(size, size, 256, 256, seed=i) / 16 / size).astype(np.float16) for i in range(8)
    ]

    def model(x):
        for kernel in kernels:
            x = p.convolution(x, p.cast(kernel, dtype=np.float32), **SAME)
        return x

    x = noise(1, 2, 2, 256)
    compiled = Compiled(model, x)
    compiled.assert_right(*([p.compressed_product] if size == 1 else [p.cast, p.convolution]) * 8)
    interpreter = Interpreter(compiled.file, threads=1)
    interpreter(x)
    assert interpreter.arena_bytes < 2 * kernels[0].size * 4


def test_images_of_a_dynamic_convolution_have_their_own_scales():
    def layer(x):
        return p.convolution(dynamically_rounded(x, Scope.IMAGES), weights(3, 3, 3, 8), **SAME)

    x = noise(3, 6, 6, 3) + np.float32([0, 5, -50]).reshape(3, 1, 1, 1)
    Compiled(layer, x).assert_right(p.quantize_dynamically, p.dynamic_product)


def test_nan_in_a_dynamic_layer_reaches_its_own_row_alone():
    x = noise(3, 512)
    x[1, 77] = np.nan
    result = Compiled(COMPRESSED["dynamic"][0], x).result
    assert np.isnan(result).mean(1).tolist() == [0, 1, 0]


@each(
    ("matrix", "share"),
    [(HALVES, 0.51), (weights(512, 256), 0.26), (int4_weights(512, 256), 0.15)],
    ids=["float16", "int8", "int4"],
)
def test_a_tied_embedding_is_stored_once(matrix, share):
    def model(ids):
        return p.matmul(p.transpose(p.gather(matrix, ids, axis=1), axes=(1, 2, 0)), matrix)

    tied = Compiled(model, integers(2, 7, dtype=np.int64, low=0, high=255))
    tied.assert_right(p.compressed_gather, p.compressed_product)
    assert len(tied.file) < share * 512 * 256 * 4


def test_an_int4_table_takes_four_bits_an_entry():
    table = p.transpose(int4_weights(512, 256), axes=(1, 0))
    model = Compiled(lambda ids: p.gather(table, ids), integers(9, dtype=np.int32))
    model.assert_right(p.compressed_gather)
    assert len(model.file) < 0.15 * 512 * 256 * 4


@each("scope", Scope)
def test_dynamic_quantization_equals_its_steps_in_plain_primitives(scope):
    x, attributes = parameter(np.float32, [None, 3, 16]), {"scope": scope, "block": 8}
    steps = EXPANSIONS[p.quantize_dynamically](x, **attributes)
    expected = p.quantize_dynamically.evaluate([noise(2, 3, 16)], attributes)
    for got, wanted in zip(evaluate(Graph((x,), steps), [noise(2, 3, 16)]), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
