"""A Dataset keeps the values that it was made with. The expected values are TensorFlow's."""

import argparse
from functools import partial

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.data import Dataset

pytestmark = pytest.mark.filterwarnings("error")
THREE = Dataset.range(3)


def listed(dataset):
    return [x.tolist() for x in dataset.as_numpy_iterator()]


@pytest.mark.parametrize("scope", ["globals", "closure"])
@pytest.mark.parametrize(
    ("change", "function"),
    [
        ("pass", "lambda x: x * k"),
        ("pass", "lambda x: [x * k for _ in 'a'][0]"),
        ("pass", "helper"),
        ("pass", "lambda x: helper(x)"),
        ("pass", "lambda x, f=helper: f(x)"),
        ("pass", "lambda x: recursive(x, 2)"),
        ("pass", "partial(lambda f, x: f(x), helper)"),
        ("pass", "ef.function(lambda x: x * k)"),
        ("pass", "lambda x: steps[0](x)"),
        ("pass", "lambda x: calls.append(x) or x * k"),
        ("config['k'] = k", "lambda x: x * config['k']"),
        ("args.inner.k = k", "lambda x: x * args.inner.k"),
        ("array[0] = k", "lambda x: x * array[0]"),
        ("scaler.set(k)", "scaler"),
        ("scaler.set(k)", "scaler.scale"),
        ("scaler.set(k)", "lambda x: scaler.scale(x)"),
    ],
)
def test_each_map_of_a_loop_sees_the_values_of_its_own_turn(scope, change, function):
    lines = [
        "def helper(x): return x * k",
        "def recursive(x, n): return recursive(x, n - 1) if n else x * k",
        "steps, calls, config, array, scaler = [helper], [], {}, np.zeros(1, int), Scaler()",
        "args = argparse.Namespace(inner=argparse.Namespace())",
        "for k in 2, 10:",
        f"    {change}",
        f"    made.append(THREE.map({function}))",
    ]
    if scope == "closure":
        lines = ["def main():", *(f"    {line}" for line in lines), "main()"]
    made = []
    known = {"partial": partial, "argparse": argparse, "Scaler": Scaler, "THREE": THREE}
    exec("\n".join(lines), {"__name__": "__main__", "ef": ef, "np": np, "made": made, **known})
    assert list(map(listed, made)) == [[0, 2, 4], [0, 10, 20]]


class Scaler:
    def set(self, factor):
        self.factor = factor

    def scale(self, x):
        return x * self.factor

    def __call__(self, x):
        return self.scale(x)


def test_each_filter_of_a_loop_sees_its_own_label():
    parts = [THREE.filter(lambda x: x == label) for label in range(3)]  # noqa: B023
    assert list(map(listed, parts)) == [[0], [1], [2]]


def test_a_variable_is_read_on_each_pass():
    factor = ef.Variable(np.int64(1))
    scaled = THREE.map(lambda x: x * factor)
    factor.assign(2)
    assert listed(scaled) == [0, 2, 4]


def test_a_helper_may_be_defined_after_the_map():
    scaled = THREE.map(lambda x: later(x))

    def later(x):
        return x * 2

    assert listed(scaled) == [0, 2, 4]


def test_what_a_function_changes_stays_shared():
    count, seen, log = 0, {}, []

    def note(where, x):
        nonlocal count
        count += 1
        where[int(x)] = count

    def function(x):
        note(seen, x)
        log.append(count)
        return x

    listed(THREE.map(function))
    assert (count, seen, log) == (3, {0: 1, 1: 2, 2: 3}, [1, 2, 3])


def test_a_function_that_assigns_a_global_warns_when_another_has_changed():
    program = {"__name__": "__main__", "calls": 0, "k": 2}
    exec("def scale(x):\n    global calls\n    calls += 1\n    return x * k", program)
    scaled = THREE.map(program["scale"])
    assert listed(scaled) == listed(scaled) == [0, 2, 4]
    assert program["calls"] == 6
    program["k"] = 10
    with pytest.warns(UserWarning, match="k changed after"):
        listed(scaled)


def test_sources_keep_the_values_that_their_arrays_had():
    x = np.full(2, 255)
    datasets = [
        Dataset.from_tensor_slices(x),
        Dataset.from_tensors(x).unbatch(),
        Dataset.from_generator(iter, args=[x]),
        Dataset.from_tensor_slices(x[:1])
        .batch(1)
        .padded_batch(1, [2], x[0, ...])
        .unbatch()
        .unbatch(),
    ]
    x //= 255
    assert list(map(listed, datasets)) == [[255, 255]] * 4


def test_an_array_that_is_mapped_from_a_file_is_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", np.ones((2, 3)))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert np.shares_memory(next(Dataset.from_tensor_slices(rows).as_numpy_iterator()), rows)
