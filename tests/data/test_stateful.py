"""The steps that carry something from one element to the next."""

import numpy as np
import pytest

import edgeflow as tf
from edgeflow.data import Dataset


def listed(dataset):
    return [np.asarray(element).tolist() for element in dataset]


def test_scan_starts_from_its_initial_state_in_every_pass():
    sums = Dataset.range(5).scan(np.int64(0), lambda total, x: (total + x, total + x))
    assert listed(sums.repeat(2)) == [0, 1, 3, 6, 10] * 2
    assert listed(sums.skip(3)) == [6, 10]
    assert len(sums) == 5
    with pytest.raises(TypeError, match="a pair"):
        listed(Dataset.range(5).scan(0, lambda total, x: x))


def bucketed(boundaries=(3,), sizes=(2, 2), **options):
    rows = Dataset.from_generator(lambda: ([n] * n for n in (1, 3, 4, 2, 5)), tf.int32)
    return rows.bucket_by_sequence_length(lambda x: tf.shape(x)[0], boundaries, sizes, **options)


def test_a_bucket_gives_its_batch_when_it_is_full(tmp_path):
    expected = [[[3, 3, 3, 0], [4, 4, 4, 4]], [[1, 0], [2, 2]], [[5] * 5]]
    assert listed(bucketed()) == listed(bucketed().cache(tmp_path / "cache")) == expected
    assert listed(bucketed().skip(1)) == expected[1:]
    assert listed(bucketed(padding_values=9, drop_remainder=True))[1:] == [[[1, 9], [2, 2]]]


def test_bad_buckets_are_refused():
    with pytest.raises(ValueError, match="must rise"):
        bucketed([3, 2], [1, 1, 1])
    with pytest.raises(ValueError, match="2 buckets"):
        bucketed(sizes=[2])
