"""Faults that the long runs found, and that the short ones would miss."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import edgeflow as ef
from edgeflow.train.tensor_file import write_tensors
from edgeflow_converter import ConversionError
from support.onnx_models import converted, parsed

KERAS_FILES = Path(__file__).parents[1] / "keras/files"


def test_a_keras_file_on_which_hdf5_loops_for_ever_is_refused(tmp_path):
    content = bytearray((KERAS_FILES / "cnn.h5").read_bytes())
    # The first object of a global heap becomes free space of no length.
    first = content.index(b"GCOL") + 16
    content[first : first + 16] = bytes(16)
    (tmp_path / "model.h5").write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.h5: it is damaged.*does not finish"):
        ef.keras.models.load_model(tmp_path / "model.h5")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"inbound_nodes": []}, 'a call of "last"'), ({"config": {"units": 1, "name": 5}}, "be text")],
)
def test_a_keras_layer_with_no_call_or_no_proper_name_is_refused(change, message, tmp_path):
    x = ef.keras.Input((2,))
    ef.keras.Model(x, ef.keras.layers.Dense(1, name="last")(x)).save(tmp_path / "whole.keras")
    with (
        zipfile.ZipFile(tmp_path / "whole.keras") as whole,
        zipfile.ZipFile(tmp_path / "model.keras", "w") as changed,
    ):
        description = json.loads(whole.read("config.json"))
        description["config"]["layers"][-1] |= change
        changed.writestr("config.json", json.dumps(description))
        changed.writestr("model.weights.h5", whole.read("model.weights.h5"))
    with pytest.raises(ValueError, match=message):
        ef.keras.models.load_model(tmp_path / "model.keras")


@pytest.mark.parametrize("position", [-1, 2**62, 1.5, [1, 2]])
def test_a_saved_place_that_cannot_be_one_is_refused_and_changes_nothing(position, tmp_path):
    batches = iter(ef.data.Dataset.range(8).batch(4))
    state = batches.checkpoint_state() | {"position": np.array(position)}
    write_tensors(f"{tmp_path}/run.safetensors", {f"it/{key}": x for key, x in state.items()})
    next(batches)
    with pytest.raises(ef.train.CheckpointError, match="not a place"):
        ef.train.Checkpoint(it=batches).restore(tmp_path / "run")
    assert np.asarray(next(batches)).tolist() == [4, 5, 6, 7]


def hard_sigmoid():
    return parsed("(float[2] x) => (float[2] y) { y = HardSigmoid<alpha = 0.5>(x) }")


@pytest.mark.parametrize("opset", [-1, -(2**63), 2**31])
def test_an_opset_that_cannot_be_one_is_refused(opset):
    model = hard_sigmoid()
    model.opset_import[0].version = opset
    with pytest.raises(ConversionError, match=f"there is no opset {opset}"):
        converted(model)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("UNDEFINED", "has no type"), ("STRING", "is STRING, not FLOAT"), ("FLOATS", "is FLOATS")],
)
def test_an_onnx_attribute_of_the_wrong_type_is_refused(kind, message):
    model = hard_sigmoid()
    model.graph.node[0].attribute[0].type = kind
    with pytest.raises(ConversionError, match=f"HardSigmoid.*alpha {message}"):
        converted(model)


def test_an_integer_attribute_stands_for_a_float():
    model = hard_sigmoid()
    model.graph.node[0].attribute[0].CopyFrom(onnx.helper.make_attribute("alpha", 2))
    assert converted(model)(np.float32([0.125, -0.125]))[0].tolist() == [0.75, 0.25]


def test_text_for_a_float_of_an_operator_with_no_schema_is_refused():
    node = 'y = com.microsoft.MultiHeadAttention<num_heads = 1, scale = "small">(x, x, x)'
    model = parsed(f"(float[1, 2, 4] x) => (float[1, 2, 4] y) {{ {node} }}")
    with pytest.raises(ConversionError, match=r"MultiHeadAttention.*small"):
        converted(model)


def test_what_onnx_refuses_to_expand_is_refused():
    if not onnx.defs.has("Unpack"):
        pytest.skip("this onnx package has no Unpack")
    text = "(int64[3] x, int64 n) => (uint8[?] y) { y = Unpack<bits = 3>(x, n) }"
    with pytest.raises(ConversionError, match=r"Unpack.*UINT8"):
        converted(parsed(text, opset=29))


def test_shape_arithmetic_wraps_as_the_runtime_does():
    nodes = "s = Shape(x) large = Mul(s, factor) y = Div(large, factor)"
    model = parsed(f"(float[n, 5] x) => (int64[2] y) {{ {nodes} }}", factor=np.int64([1, 2**62]))
    # 5 * 2**62 is 2**62 in 64 bits.
    assert converted(model)(np.zeros((3, 5), np.float32))[0].tolist() == [3, 1]
