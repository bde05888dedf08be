"""Models as ONNX Runtime's quantizers write them, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization

from edgeflow_converter import ConversionError
from edgeflow_converter import primitives as p
from edgeflow_converter.importers.onnx import import_onnx
from support.onnx_models import assert_matches_peer, converted, noise, parsed, peer_outputs

IMAGE = "float[1, 4, 6, 6] x"
LAYERS = {
    "QLinearConv": "y = Conv <pads=[1, 1, 1, 1], group=2> (x, w, b)",
    "QLinearMatMul": "y = MatMul (x, m)",
    "QGemm": "f = Flatten <axis=3> (x)  y = Gemm <transB=1> (f, m, b)",
    "QLinearAdd": "y = Add (x, b)",
    "QLinearMul": "y = Mul (x, b)",
    "QLinearSigmoid": "y = Sigmoid (x)",
    "QLinearLeakyRelu": "y = LeakyRelu <alpha=0.3> (x)",
    "QLinearSoftmax": "y = Softmax (x)",
    "QLinearAveragePool": "s = Sigmoid (x)  y = AveragePool <kernel_shape=[3, 3]> (s)",
    "QLinearGlobalAveragePool": "s = Sigmoid (x)  y = GlobalAveragePool (s)",
    "QLinearConcat": "s = Sigmoid (x)  y = Concat <axis=1> (x, s)",
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"x": noise(1, 4, 6, 6, seed=seed)} for seed in range(3)])

    def get_next(self):
        return next(self.feeds, None)


def layer_model(nodes):
    weights = {"w": noise(6, 2, 3, 3), "b": noise(6), "m": noise(6, 6)}
    weights = {name: x for name, x in weights.items() if re.search(rf"\b{name}\b", nodes)}
    model = parsed(f"({IMAGE}) => (float[] y) {{ {nodes} }}", **weights)
    del model.opset_import[1:]
    return model


def kinds(model):
    return {node.op_type for node in model.graph.node}


@pytest.mark.parametrize("form", ["QOperator", "QDQ"])
@pytest.mark.parametrize("operator", LAYERS)
def test_a_calibrated_operator_is_within_one_step(operator, form, tmp_path):
    # Unsigned weights, since ONNX Runtime's sums of unsigned by signed saturate on some CPUs.
    quantization.quantize_static(
        layer_model(LAYERS[operator]),
        tmp_path / "model.onnx",
        Samples(),
        quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
        per_channel=operator in ("QLinearMatMul", "QGemm"),
    )
    model, x = onnx.load(tmp_path / "model.onnx"), noise(1, 4, 6, 6)
    assert (operator if form == "QOperator" else "DequantizeLinear") in kinds(model)
    last = next(node for node in model.graph.node if "y" in node.output)
    (step,) = (
        onnx.numpy_helper.to_array(t) for t in model.graph.initializer if t.name == last.input[1]
    )
    error = np.abs(converted(model)(x)[0] - peer_outputs(model, x)[0])
    assert error.max() <= step * 1.001
    assert error.mean() < step / 10


@pytest.mark.parametrize(
    ("operator", "layer"), [("MatMulInteger", "QLinearMatMul"), ("ConvInteger", "QLinearConv")]
)
def test_a_dynamic_product_is_one_of_dequantized_operands(operator, layer, tmp_path):
    path, unsigned = tmp_path / "model.onnx", quantization.QuantType.QUInt8
    quantization.quantize_dynamic(layer_model(LAYERS[layer]), path, weight_type=unsigned)
    model = onnx.load(path)
    assert operator in kinds(model)
    assert_matches_peer(model, noise(1, 4, 6, 6), np.zeros((1, 4, 6, 6), np.float32))
    nodes = import_onnx(model).signatures["main"].nodes
    (product,) = (node for node in nodes if node.primitive in (p.matmul, p.convolution))
    assert product.output.dtype == np.float32
    assert sum(node.primitive is p.dequantize for node in nodes) == 2


def test_a_dynamically_quantized_lstm(tmp_path):
    model = parsed(
        """(float[5, 2, 8] x) => (float[] y)
        { y = LSTM <hidden_size=4, direction="bidirectional"> (x, w, r, b) }""",
        w=noise(2, 16, 8) / 3,
        r=noise(2, 16, 4) / 3,
        b=noise(2, 32),
    )
    del model.opset_import[1:]
    quantization.quantize_dynamic(model, tmp_path / "model.onnx", reduce_range=True)
    model = onnx.load(tmp_path / "model.onnx")
    assert "DynamicQuantizeLSTM" in kinds(model)
    assert_matches_peer(model, noise(5, 2, 8), tolerance=0.02)


def random_bytes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize(
    "node",
    [
        "y = com.microsoft.DynamicQuantizeMatMul (x, w, s, z, b)",
        "q, qs, qz = DynamicQuantizeLinear (x)"
        "  y = com.microsoft.MatMulIntegerToFloat (q, w, qs, s, qz, z, b)",
    ],
)
def test_fused_dynamic_products(node):
    weights = {
        "w": random_bytes(8, 5),
        "s": abs(noise(5)) / 99,
        "z": random_bytes(5),
        "b": noise(5),
    }
    model = parsed(f"(float[n, 8] x) => (float[] y) {{ {node} }}", **weights)
    assert_matches_peer(model, noise(3, 8))


@pytest.mark.parametrize(
    ("bits", "zeros"),
    [(4, None), (4, random_bytes(5, 2)), (4, noise(5, 3) + 8), (8, None), (2, random_bytes(5, 1))],
)
def test_weights_in_blocks_with_a_short_last_one(bits, zeros):
    weights = {"w": random_bytes(5, 3, 2 * bits), "s": noise(5, 3) / 2**bits}
    weights |= {} if zeros is None else {"z": zeros}
    model = parsed(
        f"""(float[n, 40] x) => (float[] y) {{ y = com.microsoft.MatMulNBits
            <K=40, N=5, bits={bits}, block_size=16> (x, {", ".join(weights)}) }}""",
        **weights,
    )
    assert_matches_peer(model, noise(3, 40))


def test_an_embedding_in_blocks():
    model = parsed(
        """(int64[n] i) => (float[] y)
        { y = com.microsoft.GatherBlockQuantized <block_size=16> (w, i, s, z) }""",
        w=random_bytes(7, 16),
        s=noise(7, 2),
        z=random_bytes(7, 1),
    )
    assert_matches_peer(model, np.array([6, 0, 3]))


def round_trip_through(kind):
    model = parsed(
        """(float[4] x) => (float[4] y) <float s = {0.5}>
        { q = QuantizeLinear (x, s, z)  y = DequantizeLinear (q, s, z) }"""
    )
    model.graph.initializer.append(helper.make_tensor("z", kind, [], [1]))
    return model


def test_four_bit_integers_saturate_at_their_own_range():
    (y,) = converted(round_trip_through(TensorProto.INT4))(np.float32([-9, -1, 0.75, 9]))
    assert y.tolist() == [-4.5, -1, 1, 3]


def test_quantizing_to_eight_bit_floats_is_refused():
    with pytest.raises(ConversionError, match="float8e4m3fn"):
        converted(round_trip_through(TensorProto.FLOAT8E4M3FN))


def test_a_choice_between_two_grids():
    text = """(bool[4] c, uint8[4] a, uint8[4] b) => (uint8[4] y)
        <float s = {0.1}, float t = {0.23}, uint8 z = {100}, uint8 w = {7}>
        { y = com.microsoft.QLinearWhere (c, a, s, z, b, t, w, t, z) }"""
    steps = np.uint8([0, 90, 171, 255])
    assert_matches_peer(parsed(text), (np.array([True, False] * 2), steps, steps))
