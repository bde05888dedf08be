"""Steps before and after a product that go into it."""

import numpy as np
import pytest

from support.fusions import assert_fuses, fused_nodes, model_of
from support.onnx_models import assert_matches_peer, noise

NORM = {"g": noise(4), "b": noise(4, seed=1), "m": noise(4, seed=2), "v": abs(noise(4, seed=3))}


def channels_last(nodes, rank):
    """Between the two transposes of a model from TensorFlow, as `f` to `e`."""
    first, last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
    return f"f = Transpose <perm={first}> (x)  {nodes}  y = Transpose <perm={last}> (e)"


@pytest.mark.parametrize(("shape", "window"), [("n, h, l, 4", [3, 3]), ("n, l, 4", [3])])
def test_padding_batch_norm_residual_and_activation_go_into_a_convolution(shape, window):
    nodes = f"""p = Pad (f, {[0, 0, *[1] * len(window)] * 2})  c = Conv (p, w, b)
        n = BatchNormalization (c, g, b, m, v)  r = Add (f, n)  e = Relu (r)"""
    nodes = channels_last(nodes, len(window) + 2)
    assert_fuses(model_of(shape, nodes, w=noise(4, 4, *window), **NORM), "convolution")


def test_the_padding_of_a_channels_first_input_goes_into_a_convolution():
    nodes = "p = Pad (x, [0, 0, 0, 0, 0, 0, 1, 1])  y = Conv (p, w)"
    model = model_of("n, 4, h, l", nodes, w=noise(4, 4, 3, 3))
    assert_fuses(model, "transpose convolution transpose")


@pytest.mark.parametrize(
    ("size", "expected"), [(2, "matmul fold"), (3, "matmul fold add multiply add activation")]
)
def test_a_transposed_convolution_takes_the_steps_after_it_unless_its_windows_overlap(
    size, expected
):
    nodes = """c = ConvTranspose <strides=[2, 2]> (f, w, b)
        n = BatchNormalization (c, g, b, m, v)  e = Relu (n)"""
    model = model_of("n, h, l, 3", channels_last(nodes, 4), w=noise(3, 4, size, size), **NORM)
    assert_fuses(model, expected)


def test_scales_on_both_sides_and_two_biases_go_into_a_dense_layer():
    nodes = "s = Div (x, 3.0)  p = Gemm <alpha=0.5> (s, w, b)  q = Sub (p, m)  y = Tanh (q)"
    assert_fuses(model_of("n, 4", nodes, w=noise(4, 4), **NORM), "matmul")


def test_a_convolution_with_two_users_behind_a_reshape_is_computed_once():
    nodes = "c = Conv (f, w)  r = Add (c, f)  a = LeakyRelu (r)  d = Conv (a, w)  e = Add (d, r)"
    model = model_of("n, l, 4", channels_last(nodes, 3), w=noise(4, 4, 1))
    assert_fuses(model, "convolution activation convolution")


def test_weights_with_a_second_user_are_neither_scaled_nor_stored_twice():
    nodes = "p = MatMul (x, w)  s = Mul (p, g)  y = MatMul (s, w)"
    assert_fuses(model := model_of("n, 4", nodes, w=noise(4, 4), **NORM), "matmul multiply matmul")
    first, _, second = fused_nodes(model)
    assert first.inputs[1] is second.inputs[1]


def test_nothing_goes_in_after_an_activation():
    nodes = "p = MatMul (x, w)  r = Relu (p)  s = Mul (r, g)  y = Add (s, b)"
    assert_fuses(model_of("n, 4", nodes, w=noise(4, 4), **NORM), "matmul multiply add")


def test_a_scale_that_would_overflow_the_weights_stays_outside():
    model = model_of("1, 4", "p = MatMul (x, w)  y = Mul (p, 1e20)", w=noise(4, 4) * 1e20)
    assert_matches_peer(model, noise(1, 4) * np.float32(1e-30))
