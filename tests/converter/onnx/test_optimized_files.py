"""Files that ONNX Runtime's own optimizer and quantizer wrote, against what it computes of them."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import GraphOptimizationLevel as Level
from onnxruntime.quantization import quantize_dynamic

from edgeflow_converter import ConversionError
from support.onnx_models import assert_matches_peer, converted, noise, parsed, peer_outputs


@pytest.fixture
def optimized(tmp_path):
    def optimize(model, level=Level.ORT_ENABLE_EXTENDED):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.log_severity_level = level, 4
        options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options)
        return onnx.load(options.optimized_model_filepath)

    return optimize


def kinds(model):
    return {node.op_type for node in model.graph.node}


SHARED = [
    "Relu",
    "Sigmoid",
    "Tanh",
    "LeakyRelu",
    "LeakyRelu <alpha=0.3>",
    "HardSigmoid <alpha=0.4, beta=0.3>",
]


@pytest.mark.parametrize("last", [*(f"{each} (c)" for each in SHARED), "Clip (c, low, high)"])
def test_a_convolution_with_its_activation(last, optimized):
    text = f"""(float[n, 4, 7, 7] x) => (float[] y) <float low = {{-1}}, float high = {{2}}> {{
        c = Conv <group=2, strides=[2, 1], pads=[1, 0, 1, 2]> (x, w, b)
        y = {last} }}"""
    model = optimized(parsed(text, w=noise(6, 2, 3, 3), b=noise(6)))
    assert kinds(model) == {"FusedConv"}
    assert_matches_peer(model, noise(2, 4, 7, 7))


def test_a_convolution_with_a_residual(optimized):
    """On one axis, so that the highest level has no layout for it."""
    text = """(float[2, 3, 7] x) => (float[] y) {
        c = Conv <pads=[1, 1]> (x, w, b)  s = Add (c, x)  y = Relu (s) }"""
    fused = """(float[2, 3, 7] x) => (float[] y) {
        y = com.microsoft.FusedConv <pads=[1, 1], activation="Relu"> (x, w, b, x) }"""
    weights = {"w": noise(3, 3, 3), "b": noise(3)}
    for model in optimized(parsed(text, **weights), Level.ORT_ENABLE_ALL), parsed(fused, **weights):
        assert_matches_peer(model, noise(2, 3, 7))


@pytest.mark.parametrize(
    "activation",
    [
        *SHARED,
        *("Elu <alpha=0.5>", "Selu", "Selu <alpha=0.5, gamma=2.0>"),
        *("Softplus", "Softsign", "ThresholdedRelu <alpha=0.5>"),
    ],
)
def test_a_product_with_its_activation(activation, optimized):
    text = f"""(float[n, 5] x) => (float[] y) {{
        g = Gemm <alpha=0.5, beta=2.0, transB=1> (x, w, b)  y = {activation} (g) }}"""
    model = optimized(parsed(text, 17, w=noise(7, 5), b=noise(7)))
    assert kinds(model) == {"FusedGemm"}
    assert_matches_peer(model, noise(3, 5))


@pytest.mark.parametrize(
    ("fusion", "nodes"),
    [
        ("FusedMatMul", "t = Transpose <perm=[0,2,1]> (x)  m = MatMul (x, t)  y = Div (m, root)"),
        ("FusedMatMul", "t = Transpose <perm=[1,2,0]> (x)  y = MatMul (t, square)"),
        ("QuickGelu", "m = Mul (x, root)  s = Sigmoid (m)  y = Mul (x, s)"),
        (
            "BiasGelu",
            """a = Add (x, b)  d = Div (a, root)  e = Erf (d)  f = Add (e, one)
            m = Mul (a, f)  y = Mul (m, half)""",
        ),
        (
            "SimplifiedLayerNormalization",
            """q = Pow (x, two)  m = ReduceMean <axes=[-1]> (q)  e = Add (m, half)
            s = Sqrt (e)  d = Div (x, s)  y = Mul (d, b)""",
        ),
        ("SkipLayerNormalization", "t = Tanh (x)  a = Add (x, t)  y = LayerNormalization (a,b,b)"),
    ],
)
def test_the_fusions_of_a_transformer(fusion, nodes, optimized):
    numbers = {"half": 0.5, "one": 1, "two": 2, "root": 2**0.5}
    weights = {name: np.float32(value) for name, value in numbers.items()}
    text = f"(float[2, 3, 8] x) => (float[] y) {{ {nodes} }}"
    model = optimized(parsed(text, 17, b=noise(8), square=noise(3, 2, 2), **weights))
    assert fusion in kinds(model)
    assert_matches_peer(model, noise(2, 3, 8))


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_what_the_transformers_optimizer_saves_runs_padded_batches(name):
    model = onnx.load(Path(__file__).with_name("optimized") / f"{name}.onnx")
    assert "SkipLayerNormalization" in kinds(model)
    tokens = np.array([[1, 8, 3, 2], [4, 4, 0, 5], [1, 2, 3, 4]])
    assert_matches_peer(model, (tokens, np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 1, 1]])))


def test_a_quantized_convolution_with_its_channels_last(optimized):
    text = """(uint8[n, 3, 8, 8] x) => (uint8[] y)
        <float s = {0.02}, float t = {0.01}, uint8 z = {120}, uint8 u = {128}> {
        c = QLinearConv <pads=[1, 1, 1, 1]> (x, s, z, w, t, u, s, z)
        y = MaxPool <kernel_shape=[2, 2], strides=[2, 2]> (c) }"""
    model = parsed(text, w=np.uint8(noise(4, 3, 3, 3) * 20 + 128))
    model = optimized(model, Level.ORT_ENABLE_ALL)
    assert "NhwcMaxPool" in kinds(model)
    image = np.uint8(noise(2, 3, 8, 8) * 20 + 128)
    np.testing.assert_allclose(converted(model)(image)[0], peer_outputs(model, image)[0], atol=1)


def test_a_quantized_bert_layer(tmp_path):
    text = """(int32[b, n] ids, int32[b, n] mask) => (float[b, n, 8] y) {
        e, counts = com.microsoft.EmbedLayerNormalization (ids, mask, t, p, s, g, h, mask)
        y = com.microsoft.Attention <num_heads=2> (e, w, b, counts) }"""
    tables = {"t": noise(9, 8), "p": noise(4, 8), "s": noise(2, 8), "w": noise(8, 24)}
    source = parsed(text, g=noise(8), h=noise(8, seed=1), b=noise(24), **tables)
    quantize_dynamic(
        source,
        tmp_path / "int8.onnx",
        # Without VNNI, ONNX Runtime's products of eight whole bits saturate.
        reduce_range=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    model = onnx.load(tmp_path / "int8.onnx")
    assert "QAttention" in kinds(model)
    assert_matches_peer(model, (np.int32([[1, 8, 3], [4, 4, 0]]), np.int32([[1, 1, 1], [1, 1, 0]])))


def test_an_embedding_of_quantized_tables():
    text = """(int32[b, n] ids, int32[b, n] mask) => (float[] y, int32[] counts)
        <float s = {0.02}, float r = {0.05}, uint8 z = {120}, uint8 u = {9}> {
        y, counts = com.microsoft.QEmbedLayerNormalization <epsilon=0.1>
            (ids, mask, t, p, p, g, g, mask, s, r, s, r, s, z, u, u, z, u) }"""
    tables = {"t": noise(9, 8), "p": noise(4, 8), "g": noise(8)}
    model = parsed(text, **{name: np.uint8(x * 20 + 128) for name, x in tables.items()})
    assert_matches_peer(model, (np.int32([[1, 8, 3], [4, 4, 0]]), np.int32([[1, 1, 1], [1, 1, 0]])))


def test_a_file_laid_out_for_one_processor_is_refused_with_the_level_to_use(optimized):
    text = "(float[1, 32, 8, 8] x) => (float[] y) { y = Conv (x, w) }"
    model = optimized(parsed(text, w=noise(32, 32, 3, 3)), Level.ORT_ENABLE_ALL)
    if "ReorderOutput" not in kinds(model):
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    with pytest.raises(ConversionError, match=r"(?s)nchwc\.Conv.*ORT_ENABLE_EXTENDED"):
        converted(model)
