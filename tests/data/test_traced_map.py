"""A `map` that only computes runs on the runtime, and gives what calling it in Python gives."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.data import mapping

IMAGES = np.random.default_rng(0).integers(0, 256, (300, 6, 6, 1), np.uint8)
Dataset = ef.data.Dataset


@pytest.fixture
def python_calls(monkeypatch):
    calls, original = [], mapping.Map._mapped
    monkeypatch.setattr(mapping.Map, "_mapped", lambda *x: calls.append(1) or original(*x))
    return calls


def augment(image, label):
    image = ef.image.random_flip_left_right(ef.image.resize(image, (8, 8)))
    noise = ef.random.uniform([], seed=3)
    return ef.image.random_crop(image / 255.0, (5, 5, 1)) + noise, {"label": [label, label]}


def mapped(function):
    ef.random.set_seed(1)
    rows = Dataset.from_tensor_slices((IMAGES, np.arange(300)))
    return next(iter(rows.map(function).batch(300)))


def test_it_gives_pythons_elements_and_random_numbers(python_calls):
    images, labels = mapped(augment)
    assert not python_calls
    seen = []
    expected_images, expected_labels = mapped(lambda *row: seen.append(1) or augment(*row))
    assert len(seen) == 300
    np.testing.assert_allclose(images, expected_images, atol=1e-6)
    np.testing.assert_array_equal(labels["label"], expected_labels["label"])


def test_a_random_layer_draws_anew_for_each_element(python_calls):
    def noise(wrap):
        layer = ef.keras.layers.GaussianNoise(1.0, seed=0)
        zeros = Dataset.from_tensor_slices(np.zeros((300, 2), np.float32))
        return np.array(list(zeros.map(wrap(lambda x: layer(x, training=True)))))

    traced = noise(lambda function: function)
    assert not python_calls and len(np.unique(traced)) == 600
    np.testing.assert_allclose(traced, noise(lambda f: lambda x: f(x.numpy())), atol=1e-6)


def _caught(x):
    try:
        return int(x) + 0.5
    except TypeError:
        return -1.0


def _impure_functions():
    counter, generator = itertools.count(), np.random.default_rng(0)
    return [
        lambda x: ef.cast(x, "float32") * 0 + random.random(),
        lambda x: ef.cast(x, "float32") * 0 + np.random.rand(),
        lambda x: ef.cast(x, "float32") * 0 + generator.random(),
        lambda x: x * 0 + next(counter),
        lambda x: x * 2 if x > 2 else x,
        _caught,
    ]


@pytest.mark.parametrize("function", _impure_functions())
def test_a_function_that_does_more_is_called_for_each_element(function):
    assert len({float(y) for y in Dataset.range(5).map(function)}) == 5


def test_printing_happens_for_each_element(capsys):
    list(Dataset.range(3).map(lambda x: print("seen") or x))
    list(Dataset.range(3).map(lambda x: ef.print(x) or x))
    assert capsys.readouterr() == ("seen\n" * 3, "0\n1\n2\n")


def test_a_variable_is_read_as_each_element_is_taken(python_calls):
    offset, seen = ef.Variable(np.int64(0)), []
    for y in Dataset.range(4).map(lambda x: x + offset):
        seen.append(int(y))
        offset.assign_add(10)
    assert seen == [0, 11, 22, 33] and not python_calls


def test_a_generator_is_not_read_ahead():
    given = []
    numbers = Dataset.from_generator(lambda: (given.append(n) or n for n in range(9)))
    assert int(next(iter(numbers.map(lambda x: x + 1)))) == 1 and given == [0]


def test_the_elements_before_a_bad_one_are_given():
    table, seen = np.arange(3), []
    with pytest.raises(ValueError, match="3"):
        for y in Dataset.range(9).map(lambda i: ef.gather(table, i)).map(lambda y: y * 2):
            seen.append(int(y))
    assert seen == [0, 2, 4]


def test_elements_may_differ_in_shape():
    ranges = Dataset.range(1, 9).map(lambda n: ef.range(n)).map(ef.reduce_sum)
    assert [int(total) for total in ranges] == [n * (n - 1) // 2 for n in range(1, 9)]


def test_sampling_follows_the_weights_until_all_are_empty():
    parts = [Dataset.from_tensors(label).repeat(count) for label, count in enumerate([900, 300, 5])]
    drawn = [int(x) for x in Dataset.sample_from_datasets(parts, [0.8, 0.2, 0], seed=0)]
    assert Counter(drawn) == {0: 900, 1: 300} and 160 < sum(drawn[:1000]) < 240


def test_string_tensors_survive_a_file_cache(tmp_path):
    texts, calls = [b"a\0", b"", "é".encode()], []
    for _ in range(2):
        rows = Dataset.from_tensor_slices(ef.constant(texts)).map(lambda x: calls.append(1) or x)
        batches = rows.batch(2).cache(tmp_path / "cache").as_numpy_iterator()
        assert [x.tolist() for x in batches] == [texts[:2], texts[2:]]
    assert len(calls) == 3
