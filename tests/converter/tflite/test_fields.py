"""What a file sets is honoured or refused, with LiteRT's classes and with the older package's."""

import subprocess
import sys

import ai_edge_litert
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite import import_tflite
from edgeflow_converter.importers.tflite.schema import reading
from edgeflow_converter.importers.tflite.versions import NEWEST_VERSIONS
from support.tflite_models import (
    Model,
    assert_matches_litert,
    filled,
    given,
    noise,
    on_edgeflow,
    one_operator,
    options,
    result,
    stored,
    variable,
)  # fmt: skip

each = pytest.mark.parametrize


def product():
    return one_operator("MUL", [given(noise(2, 16)), noise(16)], options("Mul"))


def refusal(model):
    with pytest.raises(ConversionError) as error:
        import_tflite(bytes(model))
    return str(error.value)


@each("blank", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_field_may_hold_the_operators_code(blank):
    model = product()
    setattr(model.table.operatorCodes[0], blank, 0)  # 0 is ADD
    assert_matches_litert(model)


def test_a_custom_operator_is_not_taken_for_the_builtin_one_of_its_name():
    model = one_operator("anything", [given(noise(3))])
    model.table.operatorCodes[0].customCode = "TANH"
    assert "custom TANH" in refusal(model)


def test_a_field_that_its_reader_does_not_take_is_refused():
    code = schema.Model.GetRootAs(bytes(product())).OperatorCodes(0)
    with (
        pytest.raises(ConversionError, match="the code has builtin_code, which is not supported"),
        reading(code, "the code") as fields,
    ):
        assert fields["deprecated_builtin_code"] == schema.BuiltinOperator.MUL


def test_a_field_that_no_schema_knows_yet_is_refused(monkeypatch):
    def start_with_a_further_field(builder):
        builder.StartObject(30)
        builder.PrependInt32Slot(29, 1, 0)

    for table in "Model", "SubGraph", "Tensor", "Operator", "OperatorCode", "MulOptions", "Buffer":
        with monkeypatch.context() as patch:
            patch.setattr(schema, f"{table}Start", start_with_a_further_field)
            content = bytes(product())
        assert "newer than the installed schema" in refusal(content), table


def test_options_of_another_operator_are_refused():
    model = one_operator("TANH", [given(noise(3))], options("Softmax", beta=2.0))
    assert "TANH with beta" in refusal(model)
    model = product()
    model.main.table.operators[0].customOptions = [1]
    assert "MUL with custom_options" in refusal(model)


def test_an_empty_vector_is_no_choice():
    operands = [given(noise(2, 3)), noise(4, 3), None]
    settings = options("FullyConnected", quantSpec=[])
    assert_matches_litert(one_operator("FULLY_CONNECTED", operands, settings))


def test_unknown_versions_are_refused():
    model = product()
    model.table.operatorCodes[0].version = 99
    assert "MUL of version 99" in refusal(model)
    model = one_operator("TransformLandmarks", [given(noise(1, 2, 3)), noise(4, 4)])
    model.table.operatorCodes[0].version = 1
    assert "TransformLandmarks of version 1" in refusal(model)
    model.table.version = 4
    assert "version 4 of the format" in refusal(model)


@pytest.mark.skipif(ai_edge_litert.__version__.startswith("2.3."), reason="they are those of 2.4")
def test_litert_has_every_version_that_is_taken():
    model = Model()
    model.main.returns(model.main.add(given(noise(1))))
    model.table.operatorCodes = [
        filled(schema.OperatorCodeT(), builtinCode=getattr(schema.BuiltinOperator, name), version=n)
        for name, n in NEWEST_VERSIONS.items()
    ]
    Interpreter(model_content=bytes(model))
    model.table.operatorCodes[0].version = 99
    with pytest.raises(ValueError, match="version"):
        Interpreter(model_content=bytes(model))


def test_a_variables_stored_values_are_not_dropped():
    model = one_operator("ADD", [given(noise(3)), noise(3), variable(3)])
    model.main.table.tensors[2].buffer = 1
    assert "variable with stored values" in refusal(model)


@each("type", ["bfloat16", "int4"])
def test_an_input_is_not_given_a_wider_type(type):
    model = one_operator("CAST", [given(noise(4), type=type)])
    assert f"{type.upper()}, which no input or output can be" in refusal(model)


def test_activations_of_four_bits_saturate_at_their_own_ends():
    model, x = Model(), np.float32([-100, -3, 2, 100])
    narrow = model.main.apply("QUANTIZE", [given(x)], None, [result("int4", scale=0.5)])
    model.main.returns(*model.main.apply("DEQUANTIZE", narrow))
    assert on_edgeflow(bytes(model), [x])[0].tolist() == [-4, -3, 2, 3.5]


def test_unsigned_four_bit_weights_keep_their_zero_point():
    rows = stored(np.uint8([0xF0, 0x98]), type="uint4", shape=(2, 2), scale=0.5, zero_point=8)
    model = one_operator("EMBEDDING_LOOKUP", [given([0, 1]), rows])
    assert on_edgeflow(bytes(model), model.main.samples)[0].tolist() == [[-4, 3.5], [0, 0.5]]


def in_blocks(integers, scales, zero_points=None, kind="BlockwiseQuantization", axis=0, **fields):
    model = Model()
    indices = {"scales": model.main.add(scales), "zeroPoints": model.main.add(zero_points)}
    quantization = filled(
        schema.QuantizationParametersT(),
        detailsType=getattr(schema.QuantizationDetails, kind),
        details=filled(getattr(schema, f"{kind}T")(), **indices, **fields),
        quantizedDimension=axis,
    )
    weights = stored(integers, fields={"quantization": quantization})
    operands = [given(np.eye(integers.shape[1], dtype=np.float32)), weights, None]
    model.main.returns(*model.main.apply("FULLY_CONNECTED", operands, options("FullyConnected")))
    return model


@each("block", [(1, 4), (2, 4), (3, 1), (6, 8), (1, 1)])
def test_a_block_may_span_any_axes(block):
    integers, counts = noise(6, 8, dtype="int8"), (6 // block[0], 8 // block[1])
    scales, zero_points = abs(noise(*counts)), noise(*counts, dtype="int8")
    model, ones = in_blocks(integers, scales, zero_points, blockShape=block), np.ones(block)
    expected = (integers - np.kron(zero_points, ones)) * np.kron(scales, ones)
    np.testing.assert_allclose(on_edgeflow(bytes(model), model.main.samples)[0].T, expected, 1e-6)


def test_other_kinds_of_quantization_are_refused_by_name():
    integers, scales = noise(2, 8, dtype="int8"), abs(noise(2, 2))
    model = in_blocks(integers, scales, kind="MultiAxisQuantization", quantizedDimensions=[0, 1])
    assert "MultiAxisQuantization" in refusal(model)
    assert "scales are stored floats" in refusal(in_blocks(integers, np.uint8(scales), blockSize=4))
    assert "along axis 2" in refusal(in_blocks(integers, scales, axis=2, blockSize=4))


def with_external_weights(name, packing="unpacked"):
    model = product()
    filled(model.main.table.tensors[1], buffer=0, externalBuffer=0x80000000)
    model.table.externalBufferGroups = [filled(schema.ExternalBufferGroupT(), name=name)]
    model.table.externalBuffers = [
        filled(schema.ExternalBufferT(), id=0x80000000, offset=64, length=64, packing=packing)
    ]
    return model


def test_weights_in_a_file_beside_the_model_are_read(tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(64) + noise(16).tobytes())
    (tmp_path / "model.tflite").write_bytes(bytes(with_external_weights("weights.bin")))
    (actual,) = on_edgeflow(tmp_path / "model.tflite", [noise(2, 16)])
    np.testing.assert_array_equal(actual, noise(2, 16) * noise(16))


@each(
    ("name", "packing", "cause"),
    [
        ("absent.bin", "", "is missing"),
        ("short.bin", "", "cut short"),
        ("../whole.bin", "", "outside the model's folder"),
        ("short.bin", "tiled", 'the packing "tiled"'),
    ],
)
def test_external_weights_that_cannot_be_read_are_named(tmp_path, name, packing, cause):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "whole.bin").write_bytes(bytes(128))
    (folder / "short.bin").write_bytes(bytes(100))
    (folder / "model.tflite").write_bytes(bytes(with_external_weights(name, packing)))
    with pytest.raises(ConversionError, match=cause):
        import_tflite(folder / "model.tflite")


WITHOUT_LITERT = """
import sys
import numpy as np
import edgeflow as ef
assert "ai_edge_litert" not in sys.modules
sys.modules["ai_edge_litert"] = None
model = ef.convert("plain.tflite", "plain.eflow").path
np.save("product.npy", ef.Interpreter(model)(np.ones((2, 16), np.float32)))
for name in "blocks", "external":
    try:
        ef.convert(f"{name}.tflite", "refused.eflow")
    except ef.ConversionError as error:
        print(error)
"""


def test_without_litert_a_file_is_read_rightly_or_refused(tmp_path):
    plain = product()
    plain.table.operatorCodes[0].deprecatedBuiltinCode = 0
    blocks = in_blocks(noise(2, 8, dtype="int8"), abs(noise(2, 2)), blockSize=4)
    models = {"plain": plain, "blocks": blocks, "external": with_external_weights("weights.bin")}
    for name, model in models.items():
        (tmp_path / f"{name}.tflite").write_bytes(bytes(model))
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_LITERT], cwd=tmp_path, text=True)
    np.testing.assert_array_equal(np.load(tmp_path / "product.npy"), [noise(16)] * 2)
    assert said.count("newest ai-edge-litert") == 2
