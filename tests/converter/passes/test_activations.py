"""Activations as exporters write them out."""

import pytest

from support.fusions import assert_fuses, fused_nodes, model_of
from support.onnx_models import assert_matches_peer, noise

ERF = "a = Div (x, 1.4142135)  e = Erf (a)  g = Add (e, 1.0)"
FORMS = [
    ("GELU", f"{ERF}  m = Mul (x, g)  y = Mul (m, 0.5)"),
    ("GELU", f"{ERF}  h = Mul (0.5, x)  y = Mul (g, h)"),
    (
        "GELU_TANH",
        """c = Pow (x, 3.0)  d = Mul (c, 0.044715)  s = Add (x, d)  u = Mul (s, 0.7978846)
        t = Tanh (u)  g = Add (t, 1.0)  h = Mul (x, 0.5)  y = Mul (h, g)""",
    ),
    ("SWISH", "s = Sigmoid (x)  y = Mul (s, x)"),
    ("MISH", "s = Softplus (x)  t = Tanh (s)  y = Mul (x, t)"),
    ("HARD_SWISH", "a = Add (x, 3.0)  c = Clip (a, 0.0, 6.0)  m = Mul (x, c)  y = Div (m, 6.0)"),
    ("HARD_SWISH", "s = HardSigmoid <alpha=0.16666667> (x)  y = Mul (x, s)"),
    ("HARD_SIGMOID", "a = Add (x, 3.0)  c = Clip (a, 0.0, 6.0)  y = Mul (c, 0.16666667)"),
    ("CLAMP", "r = Relu (x)  y = Min (r, 0.5)"),
    ("LEAKY_RELU", "m = Mul (x, 0.2)  y = Max (x, m)"),
]


@pytest.mark.parametrize(("kind", "nodes"), FORMS)
def test_a_formula_becomes_one_activation(kind, nodes):
    assert_fuses(model := model_of("n, 9", nodes), "activation")
    assert fused_nodes(model)[0].attributes["activation"].name == kind


@pytest.mark.parametrize(
    "nodes",
    [
        f"{ERF}  m = Mul (x, g)  y = Mul (m, 0.51)",
        "a = Add (x, 2.9)  c = Clip (a, 0.0, 6.0)  m = Mul (x, c)  y = Div (m, 6.0)",
        "m = Mul (x, 1.5)  y = Max (x, m)",
        "n = Neg (x)  s = Softplus (n)  t = Tanh (s)  y = Mul (x, t)",
    ],
)
def test_a_formula_that_is_nearly_an_activation_keeps_its_own_results(nodes):
    assert_matches_peer(model_of("n, 9", nodes), noise(40, 9) * 3)


def test_the_factors_of_a_quick_gelu_go_into_the_products_around_it():
    nodes = """h = MatMul (x, w)  m = Mul (h, 1.702)  s = Sigmoid (m)  g = Mul (h, s)
        y = MatMul (g, v)"""
    assert_fuses(model_of("n, 4", nodes, w=noise(4, 8), v=noise(8, 4)), "matmul matmul")


def test_the_gelu_of_keras_through_tf2onnx():
    nodes = "n = Neg (x)  a = Mul (n, 0.70710678)  e = Erfc (a)  h = Mul (0.5, x)  y = Mul (h, e)"
    (node,) = fused_nodes(model_of("9", nodes))
    assert node.attributes["activation"].name == "GELU"
