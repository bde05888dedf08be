"""Quantized operators are within one step of LiteRT's, and small weights stay small."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite import import_tflite
from edgeflow_converter.ir import Port
from support.tflite_models import (
    Model,
    assert_matches_litert,
    check,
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
ZERO = {"int8": -3, "uint8": 120, "int16": 0}
STEP = {"int8": 0.02, "uint8": 0.02, "int16": 0.02 / 256}


def activations(type, *shape):
    return given(noise(*shape, dtype=type), scale=STEP[type], zero_point=ZERO[type])


def results(type, widening=1.0):
    return [result(type, scale=STEP[type] * widening, zero_point=ZERO[type])]


def weights_and_bias(type, shape, axis):
    channels = shape[axis]
    scale = 0.004 if type == "uint8" else np.linspace(0.002, 0.005, channels)
    kernel = noise(*shape, dtype="uint8" if type == "uint8" else "int8")
    bias = noise(channels, dtype="int16").astype("int64" if type == "int16" else "int32") // 8
    weights = stored(kernel, scale=scale, zero_point=130 * (type == "uint8"), axis=axis)
    return weights, stored(bias, scale=np.float32(scale) * np.float32(STEP[type]))


def stored_types(model):
    (graph,) = import_tflite(bytes(model)).signatures.values()
    constants = (x for node in graph.all_nodes() for x in node.inputs if x is not None)
    return {x.dtype.name for x in constants if x.array is not None and x.array.size > 256}


@each("type", ZERO)
def test_layers_with_weights(type):
    x, y = activations(type, 2, 6, 5, 4), results(type, 3)
    sliding = {"strideH": 2, "strideW": 1, "fusedActivationFunction": 3}
    kernel, bias = weights_and_bias(type, (6, 3, 3, 4), 0)
    check("CONV_2D", [x, kernel, bias], options("Conv2D", **sliding), y, tolerance=1)
    settings = options("TransposeConv", strideH=2, strideW=1)
    check("TRANSPOSE_CONV", [[2, 12, 5, 6], kernel, x, bias], settings, y, tolerance=1)
    settings = options("DepthwiseConv2D", depthMultiplier=2, **sliding)
    check(
        "DEPTHWISE_CONV_2D", [x, *weights_and_bias(type, (1, 3, 3, 8), 3)], settings, y, tolerance=1
    )
    operands = [x, *weights_and_bias(type, (7, 20), 0)]
    check("FULLY_CONNECTED", operands, options("FullyConnected"), y, tolerance=1)


@each("type", ZERO)
def test_layers_without_weights(type):
    x, wider = activations(type, 2, 6, 5, 4), results(type, 2.5)
    for name in "Add", "Sub", "Mul":
        settings = options(name, **{} if name == "Mul" else {"potScaleInt16": False})
        check(name.upper(), [x, activations(type, 5, 4)], settings, wider, tolerance=1)
    pool = options("Pool2D", strideH=2, strideW=2, filterHeight=3, filterWidth=3)
    check("AVERAGE_POOL_2D", [x], pool, results(type), tolerance=1)
    check("MAX_POOL_2D", [x], pool, results(type))
    check("MEAN", [x, [1, 2]], options("Reducer"), results(type, 0.5), tolerance=1)
    check("RELU", [x], None, wider, tolerance=1)
    check("PAD", [x, [[0, 0], [1, 2], [0, 1], [0, 0]]], None, results(type))
    check("TRANSPOSE", [x, [3, 1, 0, 2]], None, results(type))
    check("DEQUANTIZE", [x])
    check("QUANTIZE", [given(noise(3, 40) * 2)], None, results(type))


def test_changes_of_scale():
    x, unit = activations("int8", 3, 20), [result("int8", scale=1 / 256, zero_point=-128)]
    check("SOFTMAX", [x], options("Softmax", beta=1.0), unit, tolerance=1)
    check("LOGISTIC", [x], None, unit, tolerance=1)
    check("QUANTIZE", [x], None, results("uint8", 1.7), tolerance=1)
    check("ARG_MAX", [x, [1]], options("ArgMax", outputType=2), [result("int32")])
    parts = [activations("uint8", 3, 4), given(noise(3, 2, dtype="uint8"), scale=0.01)]
    check("CONCATENATION", parts, options("Concatenation", axis=1), results("uint8"), tolerance=1)


def test_integer_ports_carry_their_scale_and_zero_point():
    x = given(noise(4, dtype="int8"), scale=0.5, zero_point=-3, name="x")
    model = one_operator(
        "QUANTIZE", [x], None, [result("uint8", scale=0.25, zero_point=9, name="y")]
    )
    (graph,) = import_tflite(bytes(model)).signatures.values()
    assert graph.input_ports + graph.output_ports == (Port("x", 0.5, -3), Port("y", 0.25, 9))


@each("type", ["int8", "uint8"])
def test_hybrid_weights_are_signed_whatever_their_declared_type(type):
    kernel, x = noise(20, 30, dtype="int8"), noise(2, 30)
    operands = [given(x), stored(kernel.view(type), scale=0.01), None]
    model = one_operator("FULLY_CONNECTED", operands, options("FullyConnected"))
    assert_matches_litert(model, tolerance=0.1)  # LiteRT rounds the activations its own way
    step = np.ptp(x, axis=1, keepdims=True) / 255
    expected = np.rint(x / step) * step @ kernel.T * 0.01
    np.testing.assert_allclose(on_edgeflow(bytes(model), [x])[0], expected, atol=1e-5)
    assert stored_types(model) == {"int8"}


def test_a_hybrid_lstm_keeps_its_weights_in_int8():
    gates = [stored(np.roll(noise(20, 20, dtype="int8"), i), scale=0.001 * i) for i in range(1, 9)]
    operands = [given(noise(1, 4, 20)), *gates, *[None] * 3, *[noise(20)] * 4, None, None]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=4)
    model = one_operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [*operands, *[variable(1, 20)] * 2], settings
    )
    assert_matches_litert(model, tolerance=0.02)
    assert stored_types(model) == {"int8"}


def test_float16_weights_stay_float16():
    model = Model()
    kernel = model.main.apply(
        "DEQUANTIZE", [noise(8, 3, 3, 4, dtype="float16")], None, [result(shape=(8, 3, 3, 4))]
    )
    operands = [given(noise(1, 5, 5, 4)), *kernel, noise(8)]
    model.main.returns(
        *model.main.apply("CONV_2D", operands, options("Conv2D", strideH=1, strideW=1))
    )
    assert_matches_litert(model)
    assert stored_types(model) == {"float16"}


def nibbles(values):
    pairs = values.reshape(-1, 2).astype(np.uint8) & 15
    return pairs[:, 0] | pairs[:, 1] << 4


def test_int4_weights_are_unpacked():
    table = noise(5, 8, dtype="int8") >> 4
    rows = stored(nibbles(table), type="int4", shape=table.shape, scale=np.arange(1, 6) / 8)
    check("EMBEDDING_LOOKUP", [given([4, 0, 2]), rows])


def test_weights_in_blocks_have_a_scale_for_each():
    kernel, scales, x = (
        noise(4, 64, dtype="int8") >> 4,
        abs(noise(4, 2, dtype="float16")),
        noise(1, 64),
    )
    model = Model()
    blocks = filled(
        schema.BlockwiseQuantizationT(), scales=model.main.add(scales), zeroPoints=-1, blockSize=32
    )
    quantization = filled(schema.QuantizationParametersT(), detailsType=2, details=blocks)
    weights = stored(
        nibbles(kernel), type="int4", shape=(4, 64), fields={"quantization": quantization}
    )
    model.main.returns(
        *model.main.apply("FULLY_CONNECTED", [given(x), weights, None], options("FullyConnected"))
    )
    expected = x @ (kernel * np.repeat(scales.astype(np.float32), 32, 1)).T
    np.testing.assert_allclose(on_edgeflow(bytes(model), [x])[0], expected, atol=1e-4)


@each("size", [1, 8, 512])
def test_the_hadamard_rotation(size):
    settings = {"hadamard_size": size, "random_binary_vector": [1] * size}
    x = given(noise(2, 3, 2 * size))
    check("aeq.hadamard_rotation", [x], settings, [result(shape=x.shape)])


def test_the_hadamard_rotation_refuses_random_signs():
    settings = {"hadamard_size": 4, "random_binary_vector": [1, -1, -1, 1]}
    with pytest.raises(ConversionError, match="random signs"):
        import_tflite(bytes(one_operator("aeq.hadamard_rotation", [given(noise(3, 8))], settings)))
