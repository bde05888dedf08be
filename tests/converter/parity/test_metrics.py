import math

import numpy as np
import pytest

from edgeflow_converter.parity.metrics import Tally


def judged(got, expected, labels=None, tolerance=0.01):
    tally = Tally("y", "main")
    tally.add(np.asarray(got), np.asarray(expected), None if labels is None else np.asarray(labels))
    return tally.result(tolerance)


def test_the_figures_are_those_of_all_batches_together():
    tally = Tally("y", "main")
    tally.add(np.array([[3.0, 0.0]]), np.array([[3.0, 0.0]]), np.array([0]))
    tally.add(np.array([[4.0, 3.0]]), np.array([[0.0, 4.0]]), np.array([1]))
    result = tally.result(0.1)
    assert (result.largest_error, result.range, result.passed) == (4, 4, False)
    assert result.relative_error == pytest.approx(math.sqrt(17) / 5)
    assert result.signal_to_noise == pytest.approx(10 * math.log10(25 / 17))
    assert (result.top1_agreement, result.accuracy_before, result.accuracy_after) == (0.5, 1, 0.5)


@pytest.mark.parametrize(
    ("got", "expected", "passed"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], True),
        ([np.nan, 1.0], [1.0, 1.0], False),
        ([1.0, 1.0], [np.nan, 1.0], False),
        ([-np.inf, 1.0], [np.inf, 1.0], False),
        ([-3.4e38, 2.0], [-3.4e38, 1.0], False),
        ([[1.0, 1.0]], [1.0, 1.0], False),
        ([0.0, 0.5], [0.0, 0.0], False),
        ([0.0, 0.0], [0.0, 0.0], True),
        (np.zeros((0, 3)), np.zeros((0, 3)), True),
        ([2**60, 5], [2**60 + 1, 5], False),
        (np.zeros(0, int), np.zeros(0, int), True),
        (np.zeros(3, int), np.zeros(0, int), False),
    ],
)
def test_special_values_and_shapes_never_hide_a_difference(got, expected, passed):
    assert judged(got, expected).passed is passed


def test_one_stray_element_fails_although_the_norm_barely_moves():
    expected = np.ones(1_000_000)
    result = judged(np.r_[2.0, expected[1:]], expected)
    assert result.relative_error == pytest.approx(1e-3)
    assert not result.passed
    assert "an element" in result.fault


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        ([[0.1, 0.9], [0.8, 0.2]], [[0, 1], [0, 1]]),
        ([[0.1, 0.9], [0.8, 0.2]], [[1], [1]]),
        ([[0.7], [0.3]], [1, 1]),
        ([[0.3], [-2.0]], [1, 1]),
        ([4, 2], [4, 3]),
    ],
)
def test_accuracy_is_read_from_scores_probabilities_logits_and_classes(scores, labels):
    assert judged(scores, scores, labels).accuracy_after == 0.5
