"""Files that five versions of Keras saved give what each computed: see versions/make.py."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.keras.models import load_model
from edgeflow.keras.saving import trial
from support.keras_versions import MODELS

FOLDER = Path(__file__).parent / "versions"
INPUTS = {wire.__name__: x for wire, x in MODELS.items()}


@pytest.fixture(autouse=True)
def no_trial_read(monkeypatch):
    """These files are sound, and a process to try each in would take most of the tests' time."""
    monkeypatch.setattr(trial, "require_readable", lambda source, limit: None)


def stored_models():
    for path in sorted(FOLDER.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            names = [Path(name).stem for name in archive.getnames() if name.endswith(".keras")]
        yield from ((path.name.removesuffix(".tar.xz"), name) for name in names)


def unpacked(version, name, folder):
    """The model's file, and the outputs of the Keras that saved it."""
    with tarfile.open(FOLDER / f"{version}.tar.xz") as archive:
        (folder / "model.keras").write_bytes(archive.extractfile(f"{name}.keras").read())
        return folder / "model.keras", list(np.load(archive.extractfile(f"{name}.npz")).values())


def assert_same(outputs, expected):
    pairs = enumerate(zip(map(np.asarray, ef.nest.flatten(outputs)), expected, strict=True))
    wrong = [
        place
        for place, (y, right) in pairs
        if (y.shape, y.dtype) != (right.shape, right.dtype) or not np.allclose(y, right, 1e-5, 1e-5)
    ]
    assert wrong == []


@pytest.mark.parametrize(("version", "name"), list(stored_models()))
def test_a_file_means_what_it_meant_also_when_saved_again_and_converted(version, name, tmp_path):
    path, expected = unpacked(version, name, tmp_path)
    x, model = INPUTS[name], load_model(path)
    model.save(tmp_path / "again.keras")
    assert_same(model(x, training=False), expected)
    ef.convert(tmp_path / "again.keras", tmp_path / "model.eflow")
    assert_same(ef.Interpreter(tmp_path / "model.eflow", threads=1)(x), expected)
