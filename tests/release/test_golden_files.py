"""What users stored with any release opens whole in this one. golden/make.py wrote the files."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("golden/*/network.npz"))
assert RELEASES
# The defaults of `verify`.
TOLERANCES = {"float32": 3e-4, "float16": 0.01, "int8": 0.05, "dynamic": 0.1, "int4": 0.3}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def folder(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def test_every_op_computes_what_it_did(folder):
    model, stored = ef.Interpreter(folder / "primitives.eflow"), np.load(folder / "primitives.npz")
    assert set(model.signatures) == {key.split()[0] for key in stored}
    for name, signature in model.signatures.items():
        feeds = {spec.name: stored[f"{name} in {i}"] for i, spec in enumerate(signature.inputs)}
        for i, result in enumerate(model.run(feeds, name).values()):
            expected, steps = stored[f"{name} out {i}"], stored[f"{name} steps"]
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape), name
            if expected.dtype.kind == "f":
                error = 1e-2 if expected.dtype == np.float16 else 1e-4
                np.testing.assert_allclose(result, expected, error, error, err_msg=name)
            elif steps:
                assert np.abs(result.astype(np.int64) - expected).max() <= steps, name
            else:
                np.testing.assert_array_equal(result, expected, name)


@pytest.mark.parametrize("mode", TOLERANCES)
def test_a_converted_model_gives_its_bytes_and_the_trainers_scores(folder, mode):
    model, stored = (
        ef.Interpreter(folder / f"network_{mode}.eflow"),
        np.load(folder / "network.npz"),
    )
    assert model.self_test()
    error = np.linalg.norm(model(stored["x"]) - stored["before"])
    assert error <= TOLERANCES[mode] * np.linalg.norm(stored["before"])


def assert_goes_on_training(model, folder):
    stored = np.load(folder / "network.npz")
    np.testing.assert_allclose(model(stored["x"]), stored["before"], atol=1e-5)
    model.train_on_batch(stored["x"], stored["targets"])
    np.testing.assert_allclose(model(stored["x"]), stored["after"], atol=1e-5)


@pytest.mark.parametrize("name", ["network.keras", "network.h5"])
def test_a_saved_model_goes_on_training(folder, name):
    assert_goes_on_training(ef.keras.models.load_model(folder / name), folder)


def blank_network(folder):
    model = ef.keras.models.load_model(folder / "network.keras", compile=False)
    model.set_weights([np.zeros_like(weight) for weight in model.get_weights()])
    model.compile("adam", "mse")
    return model


def test_a_checkpoint_goes_on_training(folder):
    model, step = blank_network(folder), ef.Variable(0)
    ef.train.Checkpoint(model=model, step=step).restore(folder / "checkpoint")
    assert step.numpy() == 7
    assert_goes_on_training(model, folder)


def test_saved_weights_load(folder):
    model, stored = blank_network(folder), np.load(folder / "network.npz")
    model.load_weights(folder / "network.weights.h5")
    np.testing.assert_allclose(model(stored["x"]), stored["before"], atol=1e-5)


def test_a_saved_state_is_restored(folder):
    model = ef.Interpreter(folder / "total.eflow")
    model.restore_state((folder / "total.state").read_bytes())
    assert model([10, 20]).tolist() == [11, 22]


def test_a_cache_is_read_and_not_rebuilt(folder):
    before = (folder / "rows.efcache").stat()
    rows = ef.data.Dataset.from_tensor_slices({"x": np.arange(10.0), "name": list("abcdefghij")})
    with warnings.catch_warnings(action="error"):
        batches = list(rows.batch(4).cache(folder / "rows").as_numpy_iterator())
    assert [batch["x"].tolist() for batch in batches] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert (folder / "rows.efcache").stat().st_mtime_ns == before.st_mtime_ns
