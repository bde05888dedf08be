"""Training on the device: two signatures over shared weights, and their saved form."""

import struct

import google_crc32c
import numpy as np
import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Port, Program, State, parameter
from edgeflow_runtime import InputError, Interpreter
from support.device_models import converted, learner, sample_model, written
from support.targets import CORES

POINTS = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
CLASSES = (POINTS[:, 0] > POINTS[:, 1]).astype(np.int32)


@pytest.fixture(scope="module")
def model():
    return converted(learner())


def trained(interpreter, steps):
    for _ in range(steps):
        interpreter(POINTS, CLASSES, signature="train")
    return interpreter


def test_the_file_learns_as_the_trainer_does(model):
    functions = learner()
    for _ in range(40):
        functions["train"](POINTS, CLASSES)
    scores = trained(Interpreter(model), 40)(POINTS)
    assert np.mean(Interpreter(model)(POINTS).argmax(1) == CLASSES) < 0.8
    assert np.mean(scores.argmax(1) == CLASSES) > 0.95
    np.testing.assert_allclose(scores, functions["infer"](POINTS)["scores"], 1e-4, 1e-4)


def test_training_that_moves_between_devices_ends_with_the_same_bytes(model, tmp_path):
    (tmp_path / "model").write_bytes(model)
    (tmp_path / "state").write_bytes(trained(Interpreter(model), 3).save_state())
    np.save(tmp_path / "x.npy", POINTS)
    np.save(tmp_path / "y.npy", CLASSES)
    for core in CORES.values():
        options = ["--signature", "train", "--restore", "state", "--save", "state", "--runs", 0]
        core.run("edgeflow-run", "model", "x.npy", "y.npy", *options, cwd=tmp_path)
    resumed = Interpreter(model)
    resumed.restore_state((tmp_path / "state").read_bytes())
    assert trained(resumed, 1).save_state() == trained(Interpreter(model), 6).save_state()


def test_only_what_changed_is_saved_and_the_rest_is_reset(model):
    untouched, interpreter = Interpreter(model).save_state(), trained(Interpreter(model), 1)
    assert len(untouched) == 20
    assert b"head" in interpreter.save_state() and b"frozen" not in interpreter.save_state()
    interpreter.restore_state(untouched)
    assert interpreter(POINTS).tobytes() == Interpreter(model)(POINTS).tobytes()


def saved_form(model, *entries, version=1):
    """As docs/format.md describes it. An entry is a name, a type's number and an array."""
    saved = struct.pack("<4sI4sI", b"EFST", version, model[-12:-8], len(entries))
    for name, code, x in entries:
        saved += struct.pack(f"<I{len(name)}sII{x.ndim}q", len(name), name, code, x.ndim, *x.shape)
        saved += x.tobytes()
    return saved + struct.pack("<I", google_crc32c.value(saved))


def test_the_saved_form_is_as_documented():
    interpreter, x = Interpreter(sample_model()), np.array([1, 2, 3], np.float32)
    interpreter(x)
    assert interpreter.save_state() == saved_form(sample_model(), (b"total", 0, x))
    interpreter.restore_state(saved_form(sample_model(), (b"total", 0, -x)))
    assert interpreter.get_state()["total"].tolist() == [-1, -2, -3]


def test_a_state_that_grows_is_restored_at_its_size():
    x, seen = parameter(np.int32, [1]), parameter(np.int32, [None])
    after, state = p.concatenate(seen, x, axis=0), State("seen", np.zeros(0, np.int32))
    model = written(
        Program({"main": Graph((x, seen), (after, after), (Port("x"),), (Port("y"),), (state,))})
    )
    first, second = Interpreter(model), Interpreter(model)
    for step in range(40):
        first([step])
    second.restore_state(first.save_state())
    assert second([40]).tolist() == list(range(41))


def test_bytes_that_do_not_belong_are_refused_and_change_nothing(model):
    saved = trained(Interpreter(model), 2).save_state()
    interpreter = trained(Interpreter(model), 1)
    before = interpreter.save_state()
    (name, value), (other, _) = list(Interpreter(model).get_state().items())[:2]
    fitting = (name.encode(), 0, np.ones(value.shape, np.float32))
    refused = [
        (trained(Interpreter(converted(learner(seed=1))), 1).save_state(), "other weights"),
        (saved_form(model, version=2), "newer than this runtime"),
        (saved_form(model, fitting, (b"unknown", 0, value)), "other states"),
        (saved_form(model, fitting, (other.encode(), 0, np.ones(77, "f4"))), r"not float32\[77\]"),
        (saved_form(model, fitting, (other.encode(), 99, value)), "not valid"),
        (model, "not a saved state"),
        ("state.bin", "bytes from save_state"),
    ]
    for place in range(0, len(saved), 5):
        flipped = bytearray(saved)
        flipped[place] ^= 1 << place % 8
        refused += [(saved[:place], "cut short"), (flipped, "damaged|not a saved state")]
    for given, message in refused:
        with pytest.raises(InputError, match=message):
            interpreter.restore_state(given)
        assert interpreter.save_state() == before
