import numpy as np
import pytest

from edgeflow_converter.quantization.ranges import Histogram, QuantizationParams
from support.quantizing import normal, perceptron, quantized


def squared_error(params, x):
    steps = np.clip(np.rint(x / params.scale), -params.zero_point, 255 - params.zero_point)
    return float(((steps * params.scale - x) ** 2).mean())


def histogram_of(x):
    histogram = Histogram()
    for batch in np.split(x, 8):
        histogram.add(batch, len(batch))
    return histogram


def test_long_tails_are_clipped_nearly_as_a_full_search_would():
    x = np.random.default_rng(0).laplace(size=(64, 20_000)).astype(np.float32)
    histogram = histogram_of(x)
    searched = min(
        squared_error(QuantizationParams.over(-reach, reach), x) for reach in np.arange(7, 15, 0.5)
    )
    assert squared_error(histogram.best_params(), x) < 1.25 * searched
    assert squared_error(histogram.best_params(), x) < 0.8 * squared_error(
        histogram.min_max_params(), x
    )


def test_pixels_keep_their_own_scale():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 500)).astype(np.float32) / 255
    assert squared_error(histogram_of(pixels).best_params(), pixels) < 1e-14


@pytest.mark.parametrize("value", [0.0, 1e-38, -3.0, 1e30])
def test_a_constant_tensor_gets_a_usable_scale(value):
    params = histogram_of(np.full((8, 4), value, np.float32)).best_params()
    assert 0 < params.scale < np.inf and 0 <= params.zero_point <= 255
    assert (
        squared_error(params, np.array([value])) <= max(1e-6 * value, 1e-30) ** 2 + 1e-12 * value**2
    )


@pytest.mark.parametrize("place", [0, 77])
def test_one_wild_sample_does_not_spoil_the_others(tmp_path, place):
    calibration = normal(200, 32)
    clean = quantized(tmp_path, perceptron(), "int8", calibration).error(normal(64, 32))
    calibration[place] *= 10_000
    assert (
        quantized(tmp_path, perceptron(), "int8", calibration).error(normal(64, 32)) < 1.5 * clean
    )
