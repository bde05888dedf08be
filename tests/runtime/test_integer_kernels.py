"""Integer sums at the edges of what each way of computing them can hold, and files that lie."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_runtime import Interpreter
from edgeflow_runtime.errors import Error
from support.instruction_sets import INSTRUCTION_SETS, interpreter_on

ONE, ZERO = np.float32(1), np.uint8(0)


def compiled(function, shape, dtype=np.uint8):
    x = parameter(dtype, shape, "x")
    return compile_program(load_source(Graph((x,), (function(x),))))


@pytest.fixture(params=INSTRUCTION_SETS)
def instruction_set(request):
    return request.param


def sums_on(instruction_set, weights, x, **window):
    scales = np.ones(weights.shape[-1], np.float32)
    model = compiled(
        lambda x: p.dynamic_product(x, weights, None, scales, None, None, ONE, ZERO, **window),
        x.shape,
    )
    return interpreter_on(instruction_set, model)(x)


@pytest.mark.parametrize(
    "pair", [(64, 64), (64, 65), (-64, -64), (-1, -128), (127, 127), (127, -128)]
)
def test_neighbouring_products_never_saturate(instruction_set, pair):
    weights = np.zeros((1, 8, 21), np.int8)
    weights[0, 6:, 20] = pair
    sums = sums_on(instruction_set, weights, np.full((7, 8), 255, np.uint8))
    assert sums[:, 20].tolist() == [255 * sum(pair)] * 7


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("size", [1, 15, 16, 17, 31, 32, 42, 43, 63, 64])
def test_sums_that_are_held_in_16_bits_never_overflow(instruction_set, size, sign):
    """255 / size weights of that size fill an int16, where the activations are all 0 or all 255."""
    rng = np.random.default_rng(size)
    weights = np.full((1, 600, 37), sign * size, np.int8)
    weights[..., 16:] = rng.integers(-size, size + 1, (600, 21))
    x = rng.choice(np.uint8([0, 255]), (71, 600))
    x[0], x[1], x[2] = 0, 255, np.where(weights[0, :, 20] > 0, 255, 0)
    expected = x.astype(np.int64) @ weights[0]
    np.testing.assert_array_equal(sums_on(instruction_set, weights, x), expected)


@pytest.mark.parametrize("depth", [4, 32, 36, 100])
def test_a_lone_row_is_exact_with_the_largest_weights(instruction_set, depth):
    weights = np.random.default_rng(0).integers(-128, 128, (1, depth, 40), np.int8)
    weights[..., :2] = -128, 127
    for x in np.full((1, depth), 255, np.uint8), np.arange(depth, dtype=np.uint8)[None] * 37:
        expected = x.astype(np.int64) @ weights[0]
        np.testing.assert_array_equal(sums_on(instruction_set, weights, x), expected)


@pytest.mark.parametrize("columns", [1, 9, 16])
@pytest.mark.parametrize("depth", [28, 32, 36, 200])
def test_a_product_of_one_panel_is_exact(instruction_set, depth, columns):
    rng = np.random.default_rng([depth, columns])
    weights = rng.integers(-128, 128, (1, depth, columns), np.int8)
    x = rng.integers(0, 256, (403, depth), np.uint8)
    expected = x.astype(np.int64) @ weights[0]
    np.testing.assert_array_equal(sums_on(instruction_set, weights, x), expected)


@pytest.mark.parametrize("rows_in_sample", [1, 5, 50])
def test_each_sample_of_a_batch_has_its_own_scale_and_zero_point(instruction_set, rows_in_sample):
    rng = np.random.default_rng(rows_in_sample)
    weights = rng.integers(-128, 128, (1, 12, 70), np.int8)
    x = rng.integers(0, 256, (9, rows_in_sample, 12), np.uint8)
    # With powers of two for scales, nothing is rounded.
    scales = np.exp2(rng.integers(-3, 4, 70)).astype(np.float32)
    x_scales, x_zeros = np.exp2(np.arange(9, dtype=np.float32)), rng.integers(0, 256, 9, np.uint8)
    model = compiled(
        lambda x: p.dynamic_product(x, weights, None, scales, None, None, x_scales, x_zeros),
        x.shape,
    )
    real = (x.astype(np.float64) - x_zeros[:, None, None]) * x_scales[:, None, None]
    expected = real @ (weights[0] * scales)
    np.testing.assert_array_equal(interpreter_on(instruction_set, model)(x), expected)


# 9 * 128 * 255 * 114 is just below 2^25, and with 115 just above.
@pytest.mark.parametrize("weight", [114, -114, 115, -115, -128])
def test_a_3x3_convolution_is_exact_on_either_side_of_winograds_limit(instruction_set, weight):
    x = np.full((1, 34, 34, 128), 255, np.uint8)
    # Stripes drive the transformed input to its own extremes.
    x[:, 18::2], x[:, :, 18::2] = 0, 0
    sums = sums_on(instruction_set, np.full((3, 384, 32), weight, np.int8), x, size=(3, 3))
    windows = np.lib.stride_tricks.sliding_window_view(x[0].astype(int), (3, 3), (0, 1))
    expected = (windows.sum((2, 3, 4)) * weight).astype(np.float32)
    np.testing.assert_array_equal(sums[0], np.repeat(expected[..., None], 32, 2))


def product(x, scale=0.5, **changes):
    attributes = {"zero_point": 0, "output": (0, 0, 255)} | changes
    weights, scales = np.ones((1, 4, 2), np.int8), np.full(2, scale, np.float32)
    return p.integer_product(x, weights, None, scales, **attributes)


@pytest.mark.parametrize(
    ("function", "channels", "message"),
    [
        (lambda x: product(x, 1.0), 4, "the scales must be smaller in size than 1"),
        (lambda x: product(x, np.nan), 4, "the scales must be smaller in size than 1"),
        (lambda x: product(x, residual_scale=1e9), 4, "attributes are not valid"),
        (lambda x: product(x, zero_point=256), 4, "attributes are not valid"),
        (lambda x: product(x, output=(0, 9, 8)), 4, "attributes are not valid"),
        (product, 5, "does not fit weights"),
    ],
)
def test_what_could_overflow_or_overrun_is_refused(function, channels, message):
    model = compiled(function, [1, None])
    with pytest.raises(Error, match=message):
        Interpreter(model)(np.zeros((1, channels), np.uint8))
