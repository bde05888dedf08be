"""Older versions of operators, and operands that are sizes, against ONNX Runtime."""

import numpy as np
import pytest

from support.onnx_models import assert_matches_peer, converted, noise, parsed


def model_of(nodes, opset, output="float[] y", **weights):
    return parsed(f"(float[a, 4, b] x) => ({output}) {{ {nodes} }}", opset, **weights)


@pytest.mark.parametrize(
    ("opset", "nodes"),
    [
        (7, "y = Softmax (x)"),
        (11, "y = LogSoftmax <axis=0> (x)"),
        (11, "y = Hardmax (x)"),
        (7, "y = Clip <min=-0.5> (x)"),
        (7, "y = Slice <starts=[1, -2], ends=[99, -1], axes=[1, 2]> (x)"),
        (7, "y = Pad <pads=[0, 1, -1, 1, 0, 2], value=3.0> (x)"),
        (7, 'y = Pad <pads=[0, 1, 1, 0, 2, 1], mode="reflect"> (x)'),
        (7, "y, i = TopK <k=2, axis=1> (x)"),
        (7, "z, y = Split <axis=1, split=[1, 3]> (x)"),
        (7, "z, y = Split <axis=1> (x)"),
        (7, "z = Unsqueeze <axes=[0, 2]> (x)  y = Squeeze <axes=[2]> (z)"),
        (7, "y = ReduceSum <axes=[0, 2], keepdims=0> (x)"),
        (13, "y = ReduceLogSumExp <axes=[-1]> (x)"),
        (7, "y = Upsample <scales=[1.0, 1.0, 2.0]> (x)"),
        (7, "y = Dropout <ratio=0.3> (x)"),
        (9, "y = MeanVarianceNormalization <axes=[0, 2]> (x)"),
        (9, "y = Shrink <lambd=0.4, bias=0.1> (x)"),
        (11, "y = Flatten <axis=-1> (x)"),
        (12, "y = Celu <alpha=2.0> (x)"),
    ],
)
def test_an_older_version_keeps_its_meaning(opset, nodes):
    assert_matches_peer(model_of(nodes, opset), noise(2, 4, 3), noise(1, 4, 6))


def test_group_normalization_had_a_gain_for_each_group():
    model = model_of("y = GroupNormalization <num_groups=2> (x, g, g)", 18, g=np.float32([2, 3]))
    groups = (x := noise(2, 4, 5)).reshape(2, 2, 10)
    plain = (groups - groups.mean(2, keepdims=True)) / groups.std(2, keepdims=True)
    expected = (plain + 1) * np.float32([[2], [3]])
    np.testing.assert_allclose(converted(model)(x)[0], expected.reshape(x.shape), atol=1e-3)


@pytest.mark.parametrize(
    ("nodes", "weights"),
    [
        ("y = Reshape (x, s)", {"s": [0, -1]}),
        ("y = Tile (x, s)", {"s": [2, 1, 3]}),
        ("y = Slice (x, s, e, axis, step)", {"s": [-9], "e": [-99], "axis": [2], "step": [-1]}),
        ("y = Slice (x, s, e, axis, step)", {"s": [-2], "e": [0], "axis": [2], "step": [-2]}),
        ("z, y = Split <axis=2, num_outputs=2> (x)", {}),
        ("y = CumSum <exclusive=1, reverse=1> (x, axis)", {"axis": 2}),
        ("y = Trilu (x, k)", {"k": -1}),
        ("m = Greater (x, x)  y = Where (m, x, x)", {}),
        ("i = ArgMax <axis=2, select_last_index=1> (x)  y = GatherElements <axis=2> (x, i)", {}),
        ("r = Round (x)  y = Unique <sorted=0> (r)", {}),
        ("r = Relu (x)  i = NonZero (r)  t = Transpose (i)  y = GatherND (x, t)", {}),
        ("m = MatMul (x, t)  y = Det (m)", {}),
    ],
)
def test_shapes_and_indices_follow_free_sizes(nodes, weights):
    nodes = "t = Transpose <perm=[0, 2, 1]> (x)  " * ("Det" in nodes) + nodes
    model = model_of(nodes, 21, **weights)
    assert_matches_peer(model, noise(2, 4, 5), noise(1, 4, 6), tolerance=1e-3)


def test_a_range_counts_down_to_a_free_size():
    nodes = "s = Shape <start=2> (x)  n = Squeeze (s)  y = Range (top, n, step)"
    model = model_of(nodes, 21, "int64[] y", top=9, step=-2)
    assert_matches_peer(model, noise(1, 4, 2), noise(1, 4, 3), noise(1, 4, 12))


def test_a_cast_through_bfloat16_rounds_to_even():
    model = parsed("(float[n] x) => (float[n] y) { b = Cast <to=16> (x)  y = Cast <to=1> (b) }")
    x = np.float32([1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, np.inf, np.nan])
    np.testing.assert_array_equal(converted(model)(x)[0], [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan])


def test_a_squeeze_without_axes_does_not_keep_a_free_axis_of_one():
    run = converted(parsed("(float[n, 1, 3] x) => (float[] y) { y = Squeeze (x) }"))
    assert run(noise(2, 1, 3))[0].shape == (2, 3)
    assert run(noise(1, 1, 3))[0].shape == (3,)
