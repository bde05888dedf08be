"""`Dataset.cache`, in memory and in a file."""

import argparse
import subprocess
import sys
import tracemalloc
from collections import namedtuple
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import filelock
import numpy as np
import pytest

import edgeflow as ef
from edgeflow.data import Dataset

pytestmark = pytest.mark.filterwarnings("error")
DOUBLES = [0, 2, 4, 6, 8]
SCRIPT = """
import os, sys
from edgeflow.data import Dataset
calls = 0
def double(x):
    global calls
    calls += 1
    if str(int(x)) == os.environ.get("DIE_AT"):
        os._exit(9)
    return x * 2 if "a" in {"a", "b", "c"} else x
print([int(x) for x in Dataset.range(5).map(double).cache(sys.argv[1])], calls)
"""


def listed(dataset):
    return [x.tolist() for x in dataset.as_numpy_iterator()]


def doubles(calls):
    def double(x):
        calls.append(x)
        return x * 2

    return Dataset.range(5).map(double)


@pytest.fixture(params=["memory", "file"])
def place(request, tmp_path):
    return tmp_path / "cache" if request.param == "file" else ""


def test_the_first_complete_pass_fills_it(place):
    calls = []
    dataset = doubles(calls).cache(place)
    assert not calls
    assert listed(dataset.take(2)) == DOUBLES[:2]
    assert listed(dataset) == listed(dataset) == DOUBLES
    assert listed(dataset.skip(3)) == DOUBLES[3:]
    assert len(calls) == 2 + 5


@pytest.mark.parametrize("length_is_known", [True, False])
def test_taking_exactly_all_the_elements_fills_it(place, length_is_known):
    calls = []
    source = doubles(calls) if length_is_known else doubles(calls).filter(lambda x: True)
    dataset = source.cache(place).take(5)
    assert listed(dataset) == listed(dataset) == DOUBLES
    assert len(calls) == 5


def test_a_failure_upstream_comes_after_the_elements_before_it(place, tmp_path):
    iterator = iter(Dataset.from_generator(lambda: (1 // n for n in (1, 0))).cache(place))
    assert next(iterator) == 1
    with pytest.raises(ZeroDivisionError):
        next(iterator)
    assert not list(tmp_path.iterdir())


def test_a_cache_fills_beside_another_of_its_length(place):
    calls = []
    pairs = Dataset.zip(Dataset.range(5), doubles(calls).cache(place))
    assert len(list(pairs)) == len(list(pairs)) == len(calls) == 5


def test_a_shuffle_before_it_is_frozen_and_one_after_it_is_not(place):
    frozen = Dataset.range(30).shuffle(30).cache(place)
    assert listed(frozen) == listed(frozen) != list(range(30))
    assert listed(frozen.shuffle(30, seed=0)) != listed(frozen.shuffle(30, seed=1))


def test_two_iterators_at_once_both_get_every_element(place, tmp_path):
    dataset = doubles([]).cache(place)
    assert [(int(a), int(b)) for a, b in zip(dataset, dataset, strict=True)] == [
        (x, x) for x in DOUBLES
    ]
    assert [file.name for file in tmp_path.iterdir()] == ["cache.efcache"] * bool(place)


def test_its_elements_cannot_be_changed_by_a_reader(place):
    with pytest.raises(ValueError, match="read-only"):
        next(Dataset.range(4).batch(2).cache(place).as_numpy_iterator())[0] = 9


def test_a_file_keeps_structure_and_types(tmp_path):
    Pair = namedtuple("Pair", "left right")
    element = {
        "text": "é",
        "pair": Pair(np.float16([[1, 2]]), True),
        "rest": (b"x", np.zeros((0, 3)), ()),
    }
    dataset = Dataset.from_tensors(element).cache(tmp_path)
    written, read = (list(dataset.as_numpy_iterator()) for _ in range(2))
    assert repr(read) == repr(written)


def test_a_file_streams_more_than_it_holds_in_memory(tmp_path):
    dataset = Dataset.range(40).map(lambda x: np.full(2**18, int(x), np.int32)).cache(tmp_path)
    tracemalloc.start()
    for _ in range(2):
        assert sum(int(x[0]) for x in dataset.as_numpy_iterator()) == 780
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * 2**20 < (tmp_path / "dataset.efcache").stat().st_size / 3


@pytest.mark.parametrize("name", ["new/folders/cache", "new folder é/", ""])
def test_folders_and_missing_parents_work(tmp_path, name):
    calls = []
    for _ in range(2):
        assert listed(doubles(calls).cache(f"{tmp_path}/{name}")) == DOUBLES
    assert len(calls) == 5


def test_another_file_of_that_name_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    listed(doubles([]).cache(tmp_path / "notes"))
    assert (tmp_path / "notes").read_text() == "mine"


class Scaler:
    def __init__(self, factor):
        self.factor, self.calls = factor, 0

    def __call__(self, x):
        self.calls += 1
        return x * self.factor


def through_a_helper(factor):
    table = {"factor": np.int64(factor)}

    def helper(x):
        return x * table["factor"]

    return lambda x: helper(x)


def with_a_variable(factor):
    weight = ef.Variable(np.int64(factor))
    return ef.function(lambda x: x * weight)


class Fitted:
    __slots__ = ("factor",)

    def fit(self, factor):
        self.factor = factor
        return self

    def __call__(self, x):
        return x * self.factor


class Times(ef.keras.layers.Layer):
    def __init__(self, factor):
        super().__init__()
        self._factor = factor

    def call(self, x):
        return x * self._factor


def calling(layer):
    return Dataset.range(3).batch(3).map(lambda x: layer(x[:, None])[:, 0]).unbatch()


def wired(terms):
    """The same layers for any number of terms, so that only the wiring differs."""
    x = ef.keras.Input((1,))
    return ef.keras.Model(x, ef.keras.layers.Add()([x] * terms))


def reading(settings):
    return Dataset.range(3).map(lambda x: x * settings.factor)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Dataset.range(3).map((lambda x: x * 2) if n == 2 else (lambda x: x * 3)),
        lambda n: Dataset.range(3).map(lambda x: x * n),
        lambda n: Dataset.range(3).map(lambda x, factor=n: x * factor),
        lambda n: Dataset.range(3).map(partial(np.multiply, n)),
        lambda n: Dataset.range(3).map(Scaler(n)),
        lambda n: Dataset.range(3).map(through_a_helper(n)),
        lambda n: Dataset.range(3).map(with_a_variable(n)),
        lambda n: Dataset.range(3).map(Fitted().fit(n)),
        lambda n: reading(argparse.Namespace(factor=n)),
        lambda n: reading(SimpleNamespace(factor=n)),
        lambda n: calling(ef.keras.layers.Rescaling(n)),
        lambda n: calling(ef.keras.layers.Lambda(lambda x: x * n)),
        lambda n: calling(Times(n)),
        lambda n: calling(ef.keras.Sequential([Times(n)])),
        lambda n: calling(ef.keras.Sequential([ef.keras.layers.Lambda(lambda x: x * n)])),
        lambda n: calling(wired(n)),
        lambda n: Dataset.from_tensor_slices(np.arange(3) * n),
        lambda n: Dataset.from_generator(range, args=[0, 3 * n, n]),
        lambda n: Dataset.range(9).shard(n, 0).take(3),
    ],
)
def test_a_changed_pipeline_is_noticed_and_an_equal_one_is_not(tmp_path, make):
    for _ in range(2):
        assert listed(make(2).cache(tmp_path)) == [0, 2, 4]
    with pytest.warns(UserWarning, match="another pipeline or from other data; rebuilding"):
        assert listed(make(3).cache(tmp_path)) == [0, 3, 6]
    assert listed(make(3).cache(tmp_path)) == [0, 3, 6]


def test_a_key_stands_for_what_cannot_be_seen(tmp_path):
    listed(doubles([]).cache(tmp_path, key=("v", 1)))
    with pytest.warns(UserWarning, match="rebuilding"):
        listed(doubles([]).cache(tmp_path, key=("v", 2)))


def test_a_cut_or_damaged_file_is_rebuilt(tmp_path):
    dataset, file = doubles([]).cache(tmp_path), tmp_path / "dataset.efcache"
    listed(dataset)
    whole = file.read_bytes()
    for place in range(0, len(whole), 7):
        for broken in whole[:place], whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]:
            file.write_bytes(broken)
            with pytest.warns(UserWarning, match="rebuilding"):
                assert listed(doubles([]).cache(tmp_path)) == DOUBLES
            assert file.read_bytes() == whole


@pytest.mark.parametrize(("owner", "step"), [(filelock.FileLock, "acquire"), (Path, "replace")])
def test_a_writer_is_not_taken_for_a_dead_one(tmp_path, monkeypatch, owner, step):
    """A second writer runs just before the first takes its lock, or renames its file."""
    dataset, original = Dataset.range(3).cache(tmp_path), getattr(owner, step)

    def after_another_writer(*arguments, **keywords):
        monkeypatch.undo()
        assert listed(dataset) == [0, 1, 2]
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, step, after_another_writer)
    assert listed(dataset) == [0, 1, 2]
    assert [file.name for file in tmp_path.iterdir()] == ["dataset.efcache"]


def test_processes_share_a_file_whether_they_overlap_or_crash(tmp_path, monkeypatch):
    def start():
        command = [sys.executable, "-W", "error", "-c", SCRIPT, tmp_path]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)

    monkeypatch.setenv("DIE_AT", "3")
    assert start().communicate()[0] == ""
    assert any(tmp_path.glob(".*.partial"))
    monkeypatch.delenv("DIE_AT")
    for process in [start(), start()]:
        assert process.communicate()[0].startswith(str(DOUBLES))
    assert [file.name for file in tmp_path.iterdir()] == ["dataset.efcache"]
    assert start().communicate()[0] == f"{DOUBLES} 0\n"
