"""Files that are not read are told by their contents, with the way to one that is."""

import gzip
import io
import pickle
import sys
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from edgeflow_converter import ConversionError, convert
from support.fusions import model_of

ONNX = model_of("2", "y = Relu (x)").SerializeToString()


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"contents")
    return file.getvalue()


FILES = {
    "checkpoint": (zipped("archive/data.pkl", "archive/data/0"), "example=example_input"),
    "old checkpoint": (pickle.dumps({"weight": 1}, 2), "example=example_input"),
    "weights": (
        safetensors.numpy.save({"w": np.ones(2)}),
        r"safetensors file(.|\n)*example=example_input",
    ),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    "page": (b"\n<!DOCTYPE html><html>", "web page"),
    "compressed": (gzip.compress(ONNX), "gzip"),
    "archive": (zipped("folder/net.onnx"), r"Unpack it, and convert net\.onnx"),
    "cut archive": (zipped("a")[:20], "cut short"),
    "cut model": (ONNX[:30], "cut short"),
    "empty": (b"", "empty"),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_of_another_kind_gets_advice_whatever_its_name(kind, tmp_path):
    contents, advice = FILES[kind]
    (tmp_path / "model.onnx").write_bytes(contents)
    with pytest.raises(ConversionError, match=advice):
        convert(tmp_path / "model.onnx", tmp_path / "model.eflow")
    assert not (tmp_path / "model.eflow").exists()


@pytest.mark.parametrize("given", ["", "saved_model.pb"])
def test_a_saved_model_says_that_it_needs_tensorflow(given, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01")
    with pytest.raises(ConversionError, match=r"SavedModel.*pip install tensorflow"):
        convert(tmp_path / given, tmp_path / "model.eflow")


def test_a_model_with_the_wrong_extension_converts_and_its_result_does_not(tmp_path):
    (tmp_path / "модель 1.tflite").write_bytes(ONNX)
    path = convert(tmp_path / "модель 1.tflite", tmp_path / "model.eflow").path
    with pytest.raises(ConversionError, match=r"\.eflow file already"):
        convert(path, tmp_path / "again.eflow")
