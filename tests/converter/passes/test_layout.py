"""A channels-first network is transposed at its two ends alone."""

import pytest

from support.fusions import assert_fuses, model_of
from support.onnx_models import noise

WEIGHTS = {"w": noise(4, 4, 1, 1), "wide": noise(4, 8, 1, 1), "g": noise(4, 1, 1)}
BETWEEN = {
    "max_pool": "d = MaxPool <kernel_shape=[2, 2]> (c)",
    "prelu": "d = PRelu (c, g)",
    "reduce_mean multiply": "m = GlobalAveragePool (c)  d = Mul (c, m)",
    "pad": 'd = Pad <mode="reflect"> (c, [0, 0, 1, 2, 0, 0, 2, 1])',
    "strided_slice": "d = Slice (c, [1], [-1], [3], [2])",
    "softmax": "d = Softmax <axis=1> (c)",
    "layer_norm": """m = ReduceMean <axes=[1]> (c)  e = Sub (c, m)  s = Mul (e, e)
        v = ReduceMean <axes=[1]> (s)  u = Add (v, 0.001)  r = Sqrt (u)  d = Div (e, r)""",
    "matmul": """t = Transpose <perm=[0, 2, 3, 1]> (c)  s = Squeeze (w, [2, 3])  m = MatMul (t, s)
        d = Transpose <perm=[0, 3, 1, 2]> (m)""",
}


@pytest.mark.parametrize("kept", BETWEEN)
def test_a_step_between_convolutions_runs_channels_last(kept):
    model = model_of("n, 4, h, l", f"c = Conv (x, w)  {BETWEEN[kept]}  y = Conv (d, w)", **WEIGHTS)
    assert_fuses(model, f"transpose convolution {kept} convolution transpose")


def test_a_shuffle_of_channels_is_one_transpose():
    nodes = """c = Conv (x, w)  j = Concat <axis=1> (x, c)  r = Reshape (j, [-1, 2, 4, 5, 6])
        t = Transpose <perm=[0, 2, 1, 3, 4]> (r)  s = Reshape (t, [-1, 8, 5, 6])
        a = MaxPool <kernel_shape=[2, 2]> (s)  y = Conv (a, wide)"""
    expected = "transpose convolution concatenate transpose max_pool convolution transpose"
    assert_fuses(model_of("n, 4, 5, 6", nodes, **WEIGHTS), expected)


def test_a_dense_layer_after_a_flatten_has_its_rows_reordered():
    nodes = "c = Conv (x, w)  f = Flatten (c)  y = MatMul (f, dense)"
    model = model_of("n, 4, 3, 2", nodes, dense=noise(24, 5), **WEIGHTS)
    assert_fuses(model, "transpose convolution matmul")


def test_sizes_that_pytorch_works_out_by_division_do_not_stop_a_transpose():
    sizes = " ".join(
        f"""{n}0 = Shape <start={axis}, end={axis + 1}> (x)  {n}1 = Add ({n}0, -1)
        {n}2 = Div ({n}1, 2)  {n} = Add ({n}2, 1)"""
        for axis, n in ((2, "i"), (3, "j"))
    )
    nodes = f"""{sizes}  c = Conv <strides=[2, 2]> (x, w)  a = Mul (i, j)
        s = Concat <axis=0> ([1, 4], a)  r = Reshape <allowzero=1> (c, s)
        y = Transpose <perm=[0, 2, 1]> (r)"""
    assert_fuses(model_of("1, 4, h, l", nodes, **WEIGHTS), "transpose convolution")


@pytest.mark.parametrize(
    ("before", "fill", "kept"),
    [
        ("Relu", 0.0, "activation"),
        ("Tanh", 0.0, "activation pad"),
        ("Tanh", -1e9, "activation pad"),
    ],
)
def test_a_max_pool_takes_in_padding_only_where_that_cannot_win(before, fill, kept):
    nodes = f"""a = {before} (x)  p = Pad (a, [0, 0, 1, 1, 0, 0, 1, 1], {fill})
        y = MaxPool <kernel_shape=[2, 2]> (p)"""
    assert_fuses(model_of("n, 4, h, l", nodes), f"transpose {kept} max_pool transpose")
