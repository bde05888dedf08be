"""A detector that finds nothing runs its heads on no boxes, and so must its exported form."""

import numpy as np
import pytest

from edgeflow_converter import convert
from support.onnx_models import assert_same, converted, noise, parsed, peer_outputs

HEADS = [
    "y = Identity (r)",
    "y = Conv <pads=[1,1,1,1]> (r, w)",
    "y = ConvTranspose <strides=[2,2]> (r, w)",
    "y = MaxPool <kernel_shape=[2,2]> (r)",
    "y = AveragePool <kernel_shape=[2,2]> (r)",
    "y = GlobalAveragePool (r)",
    "y = LpPool <kernel_shape=[2,2]> (r)",
    "y = InstanceNormalization (r, g, g)",
    "y = Softmax <axis=1> (r)",
    "y = LogSoftmax <axis=1> (r)",
    "y = ArgMax <axis=1> (r)",
    "y = CumSum (r, one)",
    'y = Resize <mode="linear"> (r, "", twice)',
    "y = DepthToSpace <blocksize=2> (r)",
    "f = Flatten (r)  y = Gemm (f, m)",
    "t = Transpose <perm=[0,2,3,1]> (r)  y = LayerNormalization (t, g)",
    "t = ReduceMax <axes=[1,2,3], keepdims=0> (r)  y = NonZero (t)",
    "t = ReduceMax <axes=[1,2,3], keepdims=0> (r)  k = Shape (t)  y, i = TopK (t, k)",
    "t = Concat <axis=1> (floats, boxes)  y = MaxRoiPool <pooled_shape=[2,2]> (x, t)",
]


@pytest.mark.parametrize("head", HEADS)
def test_a_head_runs_on_any_number_of_boxes(head, tmp_path):
    text = f"""(float[1, 4, 6, 6] x, float[n, 4] boxes, int64[n] image, float[n, 1] floats)
        => (float[] y) <int64 one = {{1}}, float[4] twice = {{1, 1, 2, 2}}> {{
        r = RoiAlign <output_height=3, output_width=3> (x, boxes, image)  {head} }}"""
    model = parsed(text, 17, w=noise(4, 4, 3, 3), g=noise(4), m=noise(36, 2))
    model.graph.output[0].type.tensor_type.elem_type = 0
    convert(model, tmp_path / "exported.onnx")
    run = converted(model)
    for count in 2, 0:
        boxes = np.float32([[0, 1, 4, 5], [2, 0, 5, 3]])[:count]
        feed = noise(1, 4, 6, 6), boxes, np.zeros(count, np.int64), np.zeros((count, 1), np.float32)
        assert_same(peer_outputs(tmp_path / "exported.onnx", *feed), run(*feed))


def test_a_scan_of_no_steps_keeps_its_state_and_its_free_sizes(tmp_path):
    text = """(float[t, b, 3] x) => (float[] y, float[] h) {
        y, h = RNN <hidden_size=2> (x, w, r) }"""
    convert(parsed(text, w=noise(1, 2, 3), r=noise(1, 2, 2)), tmp_path / "exported.onnx")
    expected = np.zeros((0, 1, 5, 2), np.float32), np.zeros((1, 5, 2), np.float32)
    assert_same(peer_outputs(tmp_path / "exported.onnx", noise(0, 5, 3)), expected)
