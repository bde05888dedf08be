import numpy as np
import pytest

from edgeflow_converter.quantization.ranges import Grid, Histogram
from support.quantizing import normal, perceptron, quantized


def squared_error(grid, x):
    steps = np.clip(np.rint(x / grid.scale), -grid.zero_point, 255 - grid.zero_point)
    return float(((steps * grid.scale - x) ** 2).mean())


def histogram_of(x):
    histogram = Histogram()
    for batch in np.split(x, 8):
        histogram.add(batch, len(batch))
    return histogram


def test_long_tails_are_clipped_nearly_as_a_full_search_would():
    x = np.random.default_rng(0).laplace(size=(64, 20_000)).astype(np.float32)
    histogram = histogram_of(x)
    searched = min(squared_error(Grid.over(-reach, reach), x) for reach in np.arange(7, 15, 0.5))
    assert squared_error(histogram.best_grid(), x) < 1.25 * searched
    assert squared_error(histogram.best_grid(), x) < 0.8 * squared_error(histogram.whole_grid(), x)


def test_pixels_keep_their_own_grid():
    pixels = np.random.default_rng(0).integers(0, 256, (64, 500)).astype(np.float32) / 255
    assert squared_error(histogram_of(pixels).best_grid(), pixels) < 1e-14


@pytest.mark.parametrize("value", [0.0, 1e-38, -3.0, 1e30])
def test_a_constant_tensor_gets_a_usable_grid(value):
    grid = histogram_of(np.full((8, 4), value, np.float32)).best_grid()
    assert 0 < grid.scale < np.inf and 0 <= grid.zero_point <= 255
    assert (
        squared_error(grid, np.array([value])) <= max(1e-6 * value, 1e-30) ** 2 + 1e-12 * value**2
    )


@pytest.mark.parametrize("place", [0, 77])
def test_one_wild_sample_does_not_spoil_the_others(tmp_path, place):
    calibration = normal(200, 32)
    clean = quantized(tmp_path, perceptron(), "int8", calibration).error(normal(64, 32))
    calibration[place] *= 10_000
    assert (
        quantized(tmp_path, perceptron(), "int8", calibration).error(normal(64, 32)) < 1.5 * clean
    )
