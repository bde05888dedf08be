"""The kernels that the runtime picks for some shapes or values give the plain product's bytes."""

import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_converter.ir.evaluate import evaluate
from support.instruction_sets import RUNNABLE, interpreter_on

RELU = {"activation": p.Activation.CLAMP, "alpha": 0.0, "beta": np.inf}
SWISH = {"activation": p.Activation.SWISH}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def mostly_zeros(*shape):
    return np.maximum(noise(*shape) - np.float32(0.7), 0)


def checked(function, x):
    """The result, which is near NumPy's, and the same everywhere as on the portable path."""
    port = parameter(x.dtype, x.shape, "x")
    graph = Graph((port,), (function(port),))
    model = compile_program(load_source(graph))
    plain = interpreter_on("portable", model)(x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(plain, evaluate(graph, [x])[0], atol=2e-4, rtol=1e-4)
    for name in RUNNABLE[:-1]:
        for threads in 1, 3:
            result = interpreter_on(name, model, threads)(x)
            np.testing.assert_array_equal(result, plain, f"{name} on {threads}")
            assert (np.signbit(result) == np.signbit(plain))[~np.isnan(plain)].all()
    return plain


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "finish"),
    [(16, 64, 64, {}), (117, 200, 272, RELU), (49, 129, 150, SWISH), (1, 70, 300, SWISH)],
)
def test_a_product_of_mostly_zeros_or_of_one_row(rows, depth, columns, finish):
    operands = noise(depth, columns), noise(columns), noise(rows, columns, seed=1)
    checked(lambda x: p.matmul(x, *operands, **finish), mostly_zeros(rows, depth))


@pytest.mark.parametrize("columns", [64, 72, 144, 208])
def test_a_product_of_half_zeros(columns):
    operands = noise(150, columns) / 8, noise(columns)
    checked(lambda x: p.matmul(x, *operands, **SWISH), np.maximum(noise(50, 150), 0))


@pytest.mark.parametrize("channels", [3, 8, 9])
@pytest.mark.parametrize("stride", [1, 2])
def test_layers_that_fill_about_half_of_the_widest_vector(channels, stride):
    window = {"groups": channels, "pads": (1, 1, 1, 1), "strides": (stride, stride)}

    def block(x):
        narrow = p.convolution(x, noise(1, 1, 20, channels) / 4, noise(channels), **SWISH)
        filtered = p.convolution(narrow, noise(3, 3, 1, channels) / 3, **window, **RELU)
        return p.convolution(filtered, noise(1, 1, channels, 20) / 3)

    checked(block, noise(2, 70, 75, 20))


@pytest.mark.parametrize("depth", [4, 6, 128, 514, 1028, 1031])
@pytest.mark.parametrize(("rows", "columns"), [(5, 16), (23, 24), (49, 104), (32, 150)])
def test_a_product_whose_depth_is_or_is_not_whole_rounds(rows, depth, columns):
    operands = noise(depth, columns) / 8, noise(columns), noise(rows, columns, seed=1)
    checked(lambda x: p.matmul(x, *operands, **RELU), noise(rows, depth))


def test_windows_of_mostly_zeros():
    window = {"strides": (2, 2), "pads": (1, 1, 1, 1)}
    weights = noise(3, 3, 40, 128)
    checked(lambda x: p.convolution(x, weights, **window), mostly_zeros(2, 13, 11, 40))


@pytest.mark.parametrize("weight", [np.inf, np.nan])
def test_zero_times_a_weight_that_is_not_finite_is_still_nan(weight):
    x, weights = mostly_zeros(40, 130), noise(130, 256)
    x[:, 100], weights[100, 131] = 0, weight
    result = checked(lambda x: p.matmul(x, weights), x)
    assert np.isnan(result[:, 131]).all()
    assert np.isnan(result).sum() == len(x)


def test_adding_a_product_of_zero_still_clears_the_sign_of_a_zero():
    x, bias = mostly_zeros(40, 64), noise(128)
    x[7], bias[90] = 0, -0.0
    assert not np.signbit(checked(lambda x: p.matmul(x, abs(noise(64, 128)), bias), x)[7, 90])


@pytest.mark.parametrize("seed", range(30))
def test_a_convolution_with_few_outputs_in_a_group(seed):
    rng = np.random.default_rng(seed)
    groups, inputs = int(rng.choice([1, 1, 2, 7, 12])), int(rng.choice([1, 3, 4, 8, 19]))
    outputs = groups * int(rng.choice([2, 3, 4, 7, 8] if groups > 1 else [1, 2, 3, 4]))
    height, width = [(17, 23), (1, 2300), (40, 9), (9, 300), (70, 66)][seed % 5]
    size = (min(height, int(rng.integers(2, 5))), int(rng.integers(3, 6)))
    options = {
        "groups": groups,
        "strides": tuple(rng.choice([1, 1, 1, 2, 3], 2).tolist()),
        "dilations": tuple(rng.choice([1, 1, 2], 2).tolist()),
        "pads": tuple(rng.integers(0, 4, 4).tolist()),
    }
    weights = noise(*size, inputs, outputs) / 4

    def layer(x):
        shape = p.convolution(x, weights, **options).shape
        return p.convolution(x, weights, noise(outputs), noise(*shape), **options, **SWISH)

    checked(layer, noise(1 + seed % 2, height, width, groups * inputs))


@pytest.mark.parametrize("seed", range(24))
def test_groups_that_share_a_vector(seed):
    rng = np.random.default_rng(seed)
    size, groups = [(2, 8), (2, 21), (4, 4), (4, 9), (8, 3), (8, 8)][seed % 6]
    height, width = [(7, 7), (5, 40), (33, 5), (30, 31)][seed // 6]
    options = {
        "groups": groups,
        "strides": tuple(rng.integers(1, 3, 2).tolist()),
        "dilations": tuple(rng.integers(1, 3, 2).tolist()),
        "pads": tuple(rng.integers(0, 3, 4).tolist()),
    } | (RELU if seed % 2 else SWISH)
    channels = groups * size
    weights = noise(*rng.integers(1, 4, 2), size, channels) / 4
    # Times the padding's zeros, this gives NaN, and only in its own channel.
    weights[0, 0, 1, 5] = np.inf if seed % 4 == 1 else 1

    def layer(x):
        shape = p.convolution(x, weights, **options).shape
        return p.convolution(x, weights, noise(channels), noise(*shape), **options)

    checked(layer, noise(1 + seed % 2, height, width, channels))


def test_small_groups_in_a_line_chain():
    window = {"groups": 6, "pads": (1, 1, 1, 1)}
    first, grouped, last = noise(1, 1, 8, 48) / 3, noise(3, 3, 8, 48) / 8, noise(1, 1, 48, 16) / 7

    def block(x):
        wide = p.convolution(x, first, **RELU)
        return p.convolution(p.convolution(wide, grouped, **window, **RELU), last)

    checked(block, noise(2, 60, 45, 8))


@pytest.mark.parametrize("width", range(4, 24))
def test_depthwise_lines_of_any_width(width):
    size = 3 + width % 3 * 2
    window = {"groups": 20, "padding": p.Padding.SAME_UPPER, "strides": (1, 1 + width // 20)}
    weights = noise(size, size, 1, 20)
    checked(lambda x: p.convolution(x, weights, **window, **RELU), noise(1, 5, width, 20))


@pytest.mark.parametrize("dilation", [1, 3])
def test_threads_share_the_channels_of_a_sequence(dilation):
    window = {"groups": 80, "padding": p.Padding.SAME_UPPER, "dilations": (1, dilation)}
    operands = noise(1, 17, 1, 80), noise(80), noise(1, 1, 500, 80, seed=1)
    checked(lambda x: p.convolution(x, *operands, **window, **SWISH), noise(1, 1, 500, 80))


@pytest.mark.parametrize("planes", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("pixels", [11, 12, 19, 20, 131])
def test_planes_become_channels(planes, pixels):
    checked(lambda x: p.transpose(x, axes=(0, 2, 1)), noise(2, planes, pixels))


@pytest.mark.parametrize("channels", [3, 16, 28, 128])
def test_steps_on_each_channel_after_a_convolution(channels):
    def layers(x):
        y = p.prelu(p.convolution(x, noise(1, 1, 8, channels)), noise(channels))
        return p.convolution(y, noise(3, 3, 1, channels), groups=channels)

    checked(layers, noise(2, 57, 41, 8))
