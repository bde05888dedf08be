"""Dataset's sources and steps, against the same thing done with Python's lists."""

import os
import signal
import threading
from collections import Counter, namedtuple
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.data import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset

TEN = Dataset.range(10)


def listed(dataset):
    return [ef.nest.map_structure(lambda x: x.tolist(), e) for e in dataset.as_numpy_iterator()]


def test_slices_keep_their_structure_and_take_tensorflows_types():
    Pair = namedtuple("Pair", "left right")
    first = next(iter(Dataset.from_tensor_slices({"b": Pair([1, 2], [0.5, 1.5]), "a": np.eye(2)})))
    assert list(first) == ["b", "a"]
    assert all(isinstance(x, ef.Tensor) for x in ef.nest.flatten(first))
    assert [x.dtype.name for x in (*first["b"], first["a"])] == ["int32", "float32", "float64"]
    assert (first["b"].right.numpy(), first["a"].numpy().tolist()) == (0.5, [1, 0])
    assert listed(Dataset.from_tensors(([1, 2], 3))) == [([1, 2], 3)]


def test_paths_and_text_reach_a_map_as_strings(tmp_path):
    (tmp_path / "é.txt").write_text("four")
    files = Dataset.from_tensor_slices([tmp_path / "é.txt"])
    assert listed(files.map(lambda name: len(Path(name).read_text()))) == [4]
    assert listed(Dataset.from_tensor_slices(["a", "bcd"]).batch(2)) == [["a", "bcd"]]


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        (Dataset.range(7, 1, -2), [7, 5, 3]),
        (TEN.take(3), [0, 1, 2]),
        (TEN.take(30).skip(8), [8, 9]),
        (TEN.take(-1).skip(30), []),
        (TEN.skip(-1), []),
        (TEN.shard(3, 1), [1, 4, 7]),
        (TEN.take(5).batch(2), [[0, 1], [2, 3], [4]]),
        (TEN.take(5).batch(2, drop_remainder=True), [[0, 1], [2, 3]]),
        (TEN.take(2).repeat(2), [0, 1, 0, 1]),
        (TEN.take(2).repeat().skip(1).take(4), [1, 0, 1, 0]),
        (TEN.take(0).repeat(), []),
        (
            TEN.take(2).map(lambda x: [x, x * 2]).map(lambda a, b: {"sum": a + b}),
            [{"sum": 0}, {"sum": 3}],
        ),
        (Dataset.zip(TEN.take(2), TEN.skip(5).repeat()), [(0, 5), (1, 6)]),
        (
            Dataset.zip({"y": TEN.take(1), "x": Dataset.zip((TEN, TEN.skip(1)))}),
            [{"y": 0, "x": (0, 1)}],
        ),
        (TEN.take(2).concatenate(TEN.skip(8)).skip(1), [1, 8, 9]),
        (TEN.take(2).concatenate(TEN.skip(7)).skip(3), [8, 9]),
        (TEN.skip(7).enumerate(1).skip(1), [(2, 8), (3, 9)]),
        (TEN.prefetch(AUTOTUNE).cache(), list(range(10))),
    ],
)
def test_steps_and_their_lengths(dataset, expected):
    assert listed(dataset) == listed(dataset) == expected
    assert len(dataset) == len(expected)


def test_lengths_that_are_not_known():
    even = TEN.filter(lambda x: x % 2 == 0)
    assert listed(even) == [0, 2, 4, 6, 8]
    assert listed(even.filter(lambda x: x > 8).repeat()) == []
    assert listed(even.concatenate(TEN).batch(4).unbatch().skip(4).take(3)) == [8, 0, 1]
    assert even.batch(2).cardinality() == UNKNOWN_CARDINALITY
    assert TEN.repeat().batch(2).cardinality() == INFINITE_CARDINALITY
    with pytest.raises(TypeError, match="infinite"):
        len(TEN.repeat())


def test_a_generator_is_held_to_its_signature_and_may_reuse_its_buffer():
    def rows(length):
        buffer = np.zeros(length)
        for i in range(2):
            buffer[:] = i
            yield buffer, i

    signature = ef.TensorSpec([2], ef.float32), ef.TensorSpec([], ef.int64)
    dataset = Dataset.from_generator(rows, args=[2], output_signature=signature).batch(2)
    assert [x.dtype.name for x in next(iter(dataset))] == ["float32", "int64"]
    assert listed(Dataset.from_generator(rows, args=[1]).batch(2)) == [([[0], [1]], [0, 1])]
    with pytest.raises(ValueError, match=r"gave the shape \(3,\)"):
        listed(Dataset.from_generator(rows, args=[3], output_signature=signature))


def test_padded_batches():
    rows = Dataset.from_generator(lambda: [([1, 2], 7), ([], 8), ([3], 9)])
    assert listed(rows.padded_batch(2)) == [([[1, 2], [0, 0]], [7, 8]), ([[3]], [9])]
    assert listed(rows.padded_batch(2, ([3], []), (-1, 0), True)) == [
        ([[1, 2, -1], [-1] * 3], [7, 8])
    ]
    with pytest.raises(ValueError, match=r"\[2\] cannot be padded to \[1\]"):
        listed(rows.padded_batch(2, ([1], [])))
    with pytest.raises(ValueError, match="use padded_batch"):
        listed(rows.batch(3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Dataset.from_tensor_slices(([1, 2], [3])), "first axes are equal"),
        (lambda: Dataset.from_tensor_slices(3), "first axes are equal"),
        (lambda: TEN.batch(0), "batch_size must be at least 1"),
        (lambda: TEN.shuffle(0), "buffer_size must be at least 1"),
        (lambda: TEN.shard(2, 2), "no shard 2"),
        (lambda: Dataset.from_generator(iter([1])), "not an iterator"),
        (lambda: listed(TEN.map(lambda x: None)), "numbers"),
    ],
)
def test_wrong_arguments_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_a_shuffle_is_new_on_each_pass_and_repeats_with_its_seed():
    shuffled = Dataset.range(50).shuffle(50, seed=3)
    passes = [listed(shuffled), listed(shuffled.take(50)), *listed(shuffled.repeat(2).batch(50))]
    assert all(sorted(each) == list(range(50)) for each in passes)
    assert len(set(map(tuple, passes))) == 4
    assert listed(Dataset.range(50).shuffle(50, seed=3)) == passes[0]
    fixed = Dataset.range(50).shuffle(50, reshuffle_each_iteration=False)
    assert listed(fixed.take(20)) + listed(fixed.skip(20)) == listed(fixed) != list(range(50))


def test_a_shuffle_is_uniform_and_reaches_only_as_far_as_its_buffer():
    orders = Counter(map(tuple, listed(TEN.take(3).shuffle(3, seed=0).batch(3).repeat(1200))))
    assert len(orders) == 6
    assert all(150 < times < 250 for times in orders.values())
    assert all(x < place + 4 for place, x in enumerate(listed(Dataset.range(99).shuffle(4))))


def test_a_parallel_map_overlaps_its_calls_and_keeps_their_order():
    second_is_done = threading.Event()

    def slow_first(x):
        assert int(x) != 0 or second_is_done.wait(30)
        second_is_done.set()
        return x

    assert listed(TEN.map(slow_first, num_parallel_calls=2)) == list(range(10))


def test_random_maps_give_the_same_numbers_on_any_number_of_threads():
    def two_passes(threads):
        ef.random.set_seed(1)
        dataset = TEN.map(lambda _: ef.random.uniform([]), threads).prefetch(3)
        return listed(dataset) + listed(dataset)

    assert two_passes(1) == two_passes(4)
    assert len(set(two_passes(1))) == 20


@pytest.mark.parametrize("threads", [1, 3])
def test_an_error_arrives_in_its_place(threads):
    failing = TEN.map(lambda x: 1 // (3 - int(x)), threads).map(lambda x: x, threads).prefetch(5)
    iterator = iter(failing)
    assert len(list(islice(iterator, 3))) == 3
    with pytest.raises(ZeroDivisionError):
        next(iterator)


def test_an_abandoned_prefetch_stops():
    closed = threading.Event()

    def endless():
        try:
            yield from count()
        finally:
            closed.set()

    assert listed(Dataset.from_generator(endless).prefetch(1).take(2)) == [0, 1]
    assert closed.wait(30)


def noisy(x):
    return ef.cast(x, ef.float32) + ef.random.uniform([])


@pytest.mark.parametrize(
    "make",
    [
        lambda: TEN.shuffle(4).map(noisy, 2).batch(3).repeat(2).prefetch(2),
        lambda: TEN.map(noisy).shuffle(10).cache().shuffle(3).repeat(2).batch(4),
        lambda: TEN.filter(lambda _: ef.random.uniform([]) < 0.9).repeat(2).shard(2, 1),
        lambda: Dataset.zip(TEN.shuffle(5), Dataset.from_generator(count)).skip(1).take(8),
        lambda: TEN.shuffle(4).batch(3).unbatch().take(3).concatenate(TEN.shuffle(9)).enumerate(),
    ],
)
def test_a_restored_iterator_goes_on_as_the_first_did(make):
    for place in range(6):
        first, second = make(), make()
        listed(first)
        iterator = first.as_numpy_iterator()
        list(islice(iterator, place))
        restored = second.as_numpy_iterator()
        restored.restore_checkpoint_state(iterator.checkpoint_state())
        np.testing.assert_equal(list(restored), list(iterator))
        assert listed(second) == listed(first)


def test_restoring_does_not_map_what_was_already_read():
    calls = []
    dataset = TEN.shuffle(10).map(lambda x: calls.append(x) or x).batch(2).repeat(50)
    iterator = iter(dataset)
    iterator.restore_checkpoint_state(iterator.checkpoint_state() | {"position": np.array(249)})
    assert (len(list(iterator)), len(calls)) == (1, 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_iterator_with_threads_goes_on_in_a_forked_child():
    iterator = TEN.map(lambda x: x, num_parallel_calls=2).prefetch(1).as_numpy_iterator()
    next(iterator)
    if not (child := os.fork()):
        signal.alarm(20)
        try:
            os._exit(list(iterator) != list(range(1, 10)))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert list(iterator) == list(range(1, 10))
