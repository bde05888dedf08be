"""Models that TensorFlow saved (see make.py), where TensorFlow is installed."""

import subprocess
import sys
from importlib.util import find_spec
from math import erf
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from support.onnx_models import noise

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("tensorflow"), reason="it needs: pip install tensorflow"),
]
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3) / 4


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run([sys.executable, Path(__file__).with_name("make.py"), folder], check=True)
    return folder


def converted(saved, name, **options):
    ef.convert(saved / name, saved / "model.eflow", **options)
    return ef.Interpreter((saved / "model.eflow").read_bytes())


@pytest.mark.parametrize("name", ["recurrent", "convolutional"])
def test_one_quiet_command_converts_a_keras_export_and_verifies_it(saved, name):
    command = [
        "-m",
        "edgeflow.cli",
        "convert",
        saved / name,
        "-o",
        saved / "keras.eflow",
        "--strict",
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "TensorFlow" in done.stdout
    model, (x, y) = ef.Interpreter(saved / "keras.eflow"), np.load(saved / f"{name}.npz").values()
    assert list(model.signatures) == ["serving_default", "serve"]
    np.testing.assert_allclose(model.run({"features": x})["output_0"], y, atol=1e-5)
    np.testing.assert_allclose(model(x[:1], signature="serve"), y[:1], atol=1e-5)


def test_the_lite_converter_takes_some_of_the_signatures(saved):
    converter = ef.lite.TFLiteConverter.from_saved_model(saved / "convolutional", ["serve"])
    model, (x, y) = (
        ef.Interpreter(converter.convert()),
        np.load(saved / "convolutional.npz").values(),
    )
    assert list(model.signatures) == ["serve"]
    np.testing.assert_allclose(model(x), y, atol=1e-5)


def test_signatures_keep_their_order_and_share_their_variables(saved):
    model = converted(saved, "counter")
    add = model.signatures["add"]
    assert [x.name for x in add.inputs] == ["right", "left"]
    assert [y.name for y in add.outputs] == [f"output_{place}" for place in range(11)]
    total = np.array([1, 2, 3]) + 2 * ROWS.sum(0)
    np.testing.assert_array_equal(model(3 * ROWS, ROWS, signature="add")[10], 2 * total + 10)
    np.testing.assert_array_equal(model.run({"x": ROWS})["scaled"], ROWS * total)
    report = ef.verify(saved / "counter", saved / "model.eflow")
    assert report.passed and report.reference.startswith("TensorFlow") and not report.unchecked


def test_loops_over_a_free_length(saved):
    np.testing.assert_array_equal(converted(saved, "tensor_array")(ROWS), ROWS.cumsum(0))
    np.testing.assert_allclose(converted(saved, "mapped")(ROWS), 2 * np.vectorize(erf)(ROWS), 1e-5)


def test_operations_that_tflite_lacks_agree_with_tensorflow(saved):
    converted(saved, "operations")
    report = ef.verify(saved / "operations", saved / "model.eflow", noise(5, 3))
    assert report.passed and report.reference.startswith("TensorFlow") and not report.unchecked


def test_a_model_of_tensorflow_1(saved):
    model = converted(saved, "version_1/saved_model.pb")
    np.testing.assert_array_equal(model.run({"x": ROWS})["y"], ROWS * [1, 2, 3])


def test_an_input_without_a_rank_needs_its_shape(saved):
    with pytest.raises(ef.ConversionError, match='"x" has no rank'):
        converted(saved, "no_rank")
    model = converted(saved, "no_rank", input_shapes={"x": [None, 3]})
    np.testing.assert_array_equal(model(ROWS), 2 * ROWS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("python", "not loaded.*\n.*EagerPyFunc.* runs Python code"),
        ("writes_a_file", "not loaded.*\n.*WriteFile.* works on files"),
        ("reads_a_checkpoint", "not loaded.*\n.*RestoreV2.* works on files"),
        ("no_signature", "it has no signature"),
        ("unknown_operator", r'(?s)1 operator is not.*custom_operator\("MatrixInverse"\).*adjoint'),
    ],
)
def test_a_refusal_names_the_cause(saved, name, message):
    with pytest.raises(ef.ConversionError, match=message):
        converted(saved, name)
    assert not (saved / "written").exists()
