import math

import numpy as np
import pytest

from edgeflow_converter.agreement import Tally, Traits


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


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def quantized(got, expected, tolerance=0.05, **traits):
    tally = Tally("y", "main", Traits(lossy=True, **traits))
    tally.add(got, expected)
    return tally.result(tolerance)


def test_an_error_is_a_share_of_the_variation_whatever_the_offset():
    scores, error = normal(400, 10), 0.02 * normal(400, 10, seed=1)
    for offset in 0, 60, 1000:
        result = quantized(scores + offset + error, scores + offset)
        assert result.passed
        assert result.error_to_variation == pytest.approx(0.02, rel=0.2)
        assert not quantized(scores[:, ::-1] + offset, scores + offset).passed


def test_columns_with_offsets_of_their_own_must_follow_the_samples():
    means = np.float32([1000, 2000, 1500])
    assert not quantized(np.tile(means, (50, 1)), normal(50, 3) + means).passed


@pytest.mark.parametrize("layout", ["rows", "channels first", "interleaved"])
def test_scores_beside_boxes_are_judged_as_a_part_of_their_own(layout):
    is_score = np.arange(12) % 3 == 2 if layout == "interleaved" else np.arange(12) >= 8
    expected = np.where(is_score, 1, 640) * np.random.default_rng(0).random((3, 200, 12), "f")
    without_scores, rounded = np.where(is_score, 0, expected), expected * 1.004
    if layout == "channels first":
        expected, without_scores, rounded = (
            x.swapaxes(1, 2) for x in (expected, without_scores, rounded)
        )
    result = quantized(without_scores, expected)
    assert result.relative_error < 0.01 and not result.passed
    assert ("indices 2, 5, 8" if layout == "interleaved" else "indices 8 to 11") in result.fault
    assert quantized(rounded, expected).passed


def test_one_sample_shows_its_probabilities_where_the_graph_says_that_it_has_some():
    expected = np.float32([[10, 20, 400, 600, 0.9, 0.1]])
    assert not quantized(expected * [1, 1, 1, 1, 0, 0], expected, has_probabilities=True).passed


def test_nearly_dead_features_are_no_part_of_their_own():
    sums = normal(200, 64) + np.where(np.arange(64) < 16, -2.6, 1)
    error = 0.02 * normal(200, 64, seed=1)
    assert quantized(np.maximum(sums + error, 0), np.maximum(sums, 0)).passed


@pytest.mark.parametrize("fill", [-1e4, -1e9, -3e38, -np.inf])
def test_masked_scores_do_not_count_as_variation(fill):
    masked = np.random.default_rng(0).random((40, 12)) < 0.3
    expected, other = (np.where(masked, np.float32(fill), normal(40, 12, seed=i)) for i in (0, 1))
    assert quantized(expected, expected).passed
    assert not quantized(other, expected).passed


def test_other_answers_fail_although_each_rows_offset_dwarfs_them():
    offsets, scores = 100 * normal(300, 1, seed=1), normal(300, 5)
    result = quantized(scores[:, ::-1] + offsets, scores + offsets)
    assert result.error_to_variation < 0.05
    assert "another answer" in result.fault


def test_near_ties_may_go_either_way():
    scores = normal(300, 10)
    scores[:, :2] = 4 + 0.01 * normal(300, 2, seed=1)
    result = quantized(scores + 0.02 * normal(300, 10, seed=2), scores)
    assert result.passed and result.top1_agreement < 0.8


def test_one_step_of_a_quantized_output_is_rounding_but_a_shifted_zero_point_is_not():
    steps = np.random.default_rng(0).poisson(0.3, (2, 1000))
    ties = np.random.default_rng(1).choice([-1, 0, 1], steps.shape, p=[0.02, 0.96, 0.02])

    def passes(got):
        tally = Tally("y", "main", Traits(step=1 / 256))
        tally.add(np.float32(got / 256), np.float32(steps / 256))
        return tally.result(3e-4).passed

    assert (passes(steps + ties), passes(steps + 1), passes(steps + 3 * ties)) == (
        True,
        False,
        False,
    )


def test_a_detector_is_judged_by_the_anchors_that_may_hold_something():
    logits = -3 - np.exp(1.5 * normal(4, 896, 1) + 1.5)
    logits[:, :4] = 3
    noisy = logits * (1 + 0.2 * normal(4, 896, 1, seed=1) * (logits < -10)) + 0.1
    result = quantized(noisy, logits)
    assert result.passed and result.relative_error > 0.1
    missed, invented = np.minimum(logits, -3), np.where(logits < -50, 3, logits)
    assert not quantized(missed, logits).passed and not quantized(invented, logits).passed
