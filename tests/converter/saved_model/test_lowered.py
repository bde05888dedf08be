"""What TensorFlow made of SavedModels (see record.py) gives TensorFlow's answers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.importers.registry import load_source
from support.onnx_models import noise

RECORDED = Path(__file__).with_name("recorded")


def converted(name, tmp_path):
    ef.convert(RECORDED / f"{name}.tflite", tmp_path / "model.eflow")
    return ef.Interpreter(tmp_path / "model.eflow")


@pytest.mark.parametrize("name", ["recurrent", "tensor_array", "mapped", "operations"])
def test_lists_and_operations_that_tflite_lacks(name, tmp_path):
    expected, model = dict(np.load(RECORDED / f"{name}.npz")), converted(name, tmp_path)
    actual = model.run({model.inputs[0].name: expected.pop("input")})
    assert actual.keys() == expected.keys()
    for output, right in expected.items():
        assert (actual[output].dtype, actual[output].shape) == (right.dtype, right.shape)
        np.testing.assert_allclose(actual[output], right, 1e-5, 1e-6, err_msg=output)


def test_one_file_takes_any_batch_and_length(tmp_path):
    model = converted("recurrent", tmp_path)
    for length in 1, 30:
        x = noise(3, length, 3)
        np.testing.assert_allclose(model(x[1:2]), model(x)[1:2], atol=1e-6)
    assert converted("mapped", tmp_path)(np.zeros((0, 3))).shape == (0, 3)


def test_check_numerics_fails_the_run(tmp_path):
    with pytest.raises(Exception, match="x: a tensor has a NaN"):
        converted("operations", tmp_path)(np.full((2, 3), np.nan))


def test_an_alias_of_the_default_signature_is_verified_on_its_data(tmp_path):
    program = replace(load_source(RECORDED / "recurrent.tflite"), aliases=("serve",))
    ef.convert(program, tmp_path / "model.eflow")
    report = ef.verify(program, tmp_path / "model.eflow", iter([noise(2, 4, 3)]))
    assert (report.passed, report.samples, report.unchecked) == (True, 4, ())
