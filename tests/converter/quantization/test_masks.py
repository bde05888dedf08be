"""Infinite and huge masks are ordinary data and ordinary constants for every mode."""

import numpy as np
import pytest

from edgeflow_converter import ConversionError, convert
from edgeflow_converter.parity import verify
from support.quantizing import normal
from support.small_models import model_of, node

X = normal(128, 32)
KEPT = np.arange(12) < np.random.default_rng(0).integers(2, 13, (128, 1))


def masked_classifier(mask, then_dense):
    """The mask is an input if it is None, and else a constant."""
    nodes = [
        node("MatMul", ["x", "w"], "scores"),
        node("Add", ["scores_out", "mask"], "masked"),
        node("Softmax", ["masked_out"], "chances"),
        *[node("MatMul", ["chances_out", "v"], "mix")] * then_dense,
    ]
    inputs = {"x": ("f4", ["n", 32])} | ({"mask": ("f4", ["n", 12])} if mask is None else {})
    weights = {"w": normal(32, 12, spread=0.2), "v": normal(12, 8)}
    weights |= {} if mask is None else {"mask": mask}
    return model_of(nodes, inputs, {nodes[-1].output[0]: ("f4", None)}, weights)


@pytest.mark.parametrize("mode", [None, "float16", "dynamic", "int8", "int4"])
@pytest.mark.parametrize("fill", [-np.inf, -3e38, -1e4])
@pytest.mark.parametrize("is_input", [True, False])
def test_a_masked_model_keeps_its_answers(tmp_path, mode, fill, is_input):
    mask = np.where(KEPT, 0, fill).astype(np.float32)
    source = masked_classifier(None if is_input else mask[0], then_dense=mode == "int8")
    data = {"x": X, "mask": mask} if is_input else X
    model = convert(source, tmp_path / "m.eflow", quantize=mode, calibration=mode and data).path
    assert verify(source, model, data).passed


def test_a_masked_output_cannot_be_an_integer(tmp_path):
    source = masked_classifier(np.where(KEPT[0], 0, -np.inf).astype(np.float32), False)
    del source.graph.node[-1]
    source.graph.output[0].name = "masked_out"
    model = convert(source, tmp_path / "m.eflow", quantize="int8", calibration=X).path
    assert verify(source, model, X).passed
    with pytest.raises(ConversionError, match="infinity"):
        convert(source, tmp_path / "m.eflow", quantize="int8", calibration=X, output_type="int8")
