"""`verify` compares a Keras file with Keras itself, and never lets Keras run code from it."""

import json
import zipfile
from pathlib import Path

import pytest

import edgeflow as ef
from edgeflow.conversion import keras_engine
from edgeflow.keras import layers

FILES = Path(__file__).with_name("files")


def verified(source, folder):
    return ef.verify(source, ef.convert(source, folder / "model.eflow").path)


@pytest.mark.parametrize("name", ["cnn.h5", "attention.keras"])
def test_keras_is_the_reference(tmp_path, name):
    report = verified(FILES / name, tmp_path)
    assert (report.passed, report.unchecked) == (True, ())
    assert report.reference.startswith("Keras 3")


def test_a_layer_that_we_misread_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(layers.Flatten, "call", lambda self, x: ef.reshape(-x, [ef.shape(x)[0], 6]))
    model = ef.keras.Sequential([ef.keras.Input((2, 3)), layers.Flatten()])
    model.save(tmp_path / "model.keras")
    report = verified(tmp_path / "model.keras", tmp_path)
    assert report.status == "failed" and "The cause is the import" in str(report)


def test_without_keras_the_report_says_that_the_importer_is_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr(keras_engine, "find_spec", lambda name: None)
    report = verified(FILES / "cnn.keras", tmp_path)
    assert report.passed and "Keras is not installed" in report.unchecked[0]


@pytest.mark.parametrize(
    "stored",
    [
        {"module": "os", "class_name": "function", "config": "relu"},
        {"module": "keras.utils", "class_name": "function", "config": "get_file"},
        {"module": "keras.layers", "class_name": "Lambda", "config": {}},
        {"module": "keras.utils", "class_name": "Zeros", "registered_name": "get_file"},
    ],
)
def test_a_file_that_names_what_we_would_not_load_never_reaches_keras(
    tmp_path, monkeypatch, stored
):
    monkeypatch.setattr(keras_engine, "Worker", None)
    with (
        zipfile.ZipFile(FILES / "cnn.keras") as old,
        zipfile.ZipFile(tmp_path / "m.keras", "w") as new,
    ):
        for name in old.namelist():
            contents = old.read(name)
            if name == "config.json":
                contents = json.dumps(json.loads(contents) | {"unread": stored})
            new.writestr(name, contents)
    report = verified(tmp_path / "m.keras", tmp_path)
    assert "is not handed to Keras" in report.unchecked[0]
