"""What TensorFlow made of SavedModels (see record.py) gives TensorFlow's answers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.importers.registry import load_source
from support.onnx_models import noise
from support.tflite_models import given, on_edgeflow, one_operator, stored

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


def test_operations_that_tensorflow_leaves_only_for_some_shapes():
    def run(name, operands, attributes):
        model = one_operator(name, [given(x), *operands], attributes | {"T": 0})
        return on_edgeflow(bytes(model), [x])[0]

    x = noise(3, 4)
    np.testing.assert_allclose(run("Einsum", [x], {"equation": "ab,cb->ac"}), x @ x.T, 1e-5)
    np.testing.assert_array_equal(
        run("MatrixBandPart", [stored(1), stored(-1)], {}), np.triu(x, -1)
    )
    masks = {"begin_mask": 2, "end_mask": 6, "new_axis_mask": 1}
    bounds = [[0, 0, 1], [0, 0, 0], [1, 1, 2]]
    np.testing.assert_array_equal(run("StridedSlice", bounds, masks), x[None, :, 1::2])


def test_an_alias_of_the_default_signature_is_verified_on_its_data(tmp_path):
    program = load_source(RECORDED / "recurrent.tflite")
    program = replace(program, aliases=tuple(program.signatures)[1:])
    ef.convert(program, tmp_path / "model.eflow")
    report = ef.verify(program, tmp_path / "model.eflow", iter([noise(2, 4, 3)]))
    assert (report.passed, report.samples, report.unchecked) == (True, 4, ())
