"""Normalizations as exporters write them out."""

import pytest

from support.fusions import assert_fuses, model_of
from support.onnx_models import assert_matches_peer, noise

CENTERED = "m = ReduceMean <axes={axes}> (x)  c = Sub (x, m)"
VARIANCE = CENTERED + "  s = Mul (c, c)  v = ReduceMean <axes={axes}> (s)"
ROOT = "e = Add (v, 0.001)  d = Sqrt (e)"
FORMS = {
    "pytorch": f"{VARIANCE} {ROOT}  n = Div (c, d)  k = Mul (n, g)  y = Add (k, b)",
    "gain first": f"{VARIANCE} {ROOT}  k = Mul (g, c)  n = Div (k, d)  y = Add (n, b)",
    "tensorflow": f"""{VARIANCE} {ROOT}  r = Reciprocal (d)  k = Mul (r, g)  l = Mul (x, k)
        o = Mul (m, k)  q = Sub (b, o)  y = Add (l, q)""",
    "keras": f"""{CENTERED}  s = Mul (c, c)  t = ReduceMean <axes={{axes}}> (s)
        u = ReduceMean <axes={{axes}}> (c)  w = Mul (u, u)  z = Sub (t, w)  v = Relu (z) {ROOT}
        r = Reciprocal (d)  k = Mul (r, g)  n = Mul (c, k)  y = Add (n, b)""",
    "flax": f"""{CENTERED}  s = Mul (x, x)  t = ReduceMean <axes={{axes}}> (s)  w = Mul (m, m)
        z = Sub (t, w)  v = Max (0.0, z)  e = Add (v, 0.001)  r = Pow (e, -0.5)  k = Mul (r, g)
        n = Mul (c, k)  y = Add (n, b)""",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("shape", "axes", "vector", "primitive"),
    [
        ("n, 3, 8", [-1], [8], "layer_norm"),
        ("n, 3, 8", [1, 2], [3, 8], "layer_norm"),
        ("n, h, 5, 8", [1, 2], [8], "group_norm"),
        ("n, h, 2, 4", [1, 3], [2, 4], "group_norm"),
    ],
)
def test_a_norm_becomes_one_primitive(form, shape, axes, vector, primitive):
    vectors = {"g": noise(*vector), "b": noise(*vector, seed=1)}
    assert_fuses(model_of(shape, FORMS[form].format(axes=axes), **vectors), primitive)


@pytest.mark.parametrize(
    "mean", ["v = ReduceMean <axes=[-1]> (s)", "t = ReduceSum (s, [-1])  v = Div (t, 8.0)"]
)
def test_an_rms_norm(mean):
    nodes = f"s = Pow (x, 2.0) {mean} {ROOT}  r = Div (1.0, d)  n = Mul (x, r)  y = Mul (g, n)"
    assert_fuses(model_of("n, 8", nodes, g=noise(8)), "layer_norm")


@pytest.mark.parametrize(
    "nodes",
    [
        FORMS["pytorch"].replace("Div (c, d)", "Div (x, d)").format(axes=[-1]),
        FORMS["pytorch"].replace("{axes}", "[1]", 1).format(axes=[-1]),
        FORMS["pytorch"].format(axes=[0, 1]),
        FORMS["tensorflow"].replace("Sub (b, o)", "Add (b, o)").format(axes=[-1]),
        FORMS["tensorflow"].replace("Mul (m, k)", "Mul (m, r)").format(axes=[-1]),
    ],
)
def test_a_formula_that_is_nearly_a_norm_keeps_its_own_results(nodes):
    assert_matches_peer(model_of("n, 3, 8", nodes, g=noise(8), b=noise(8, seed=1)), noise(2, 3, 8))


@pytest.mark.parametrize(
    "norm",
    [
        "n = InstanceNormalization (c, g, b)",
        """r = Reshape (c, [0, 2, -1])  i = InstanceNormalization (r, [1.0, 1.0], [0.0, 0.0])
        s = Shape (c)  j = Reshape (i, s)  u = Unsqueeze (g, [1, 2])  k = Mul (j, u)
        v = Unsqueeze (b, [1, 2])  n = Add (k, v)""",
    ],
)
def test_a_norm_between_convolutions_stays_channels_last(norm):
    nodes = f"c = Conv (x, w)  {norm}  a = Relu (n)  y = Conv (a, w)"
    model = model_of("n, 6, h, l", nodes, w=noise(6, 6, 1, 1), g=noise(6), b=noise(6, seed=1))
    assert_fuses(model, "transpose convolution group_norm convolution transpose")


def test_a_group_norm_of_values_with_a_large_mean():
    nodes = FORMS["pytorch"].format(axes=[1])
    model = model_of("1, n, 3", nodes, g=noise(3), b=noise(3))
    assert_matches_peer(model, (noise(1, 1024, 3) * 4).round() + 4000, tolerance=1e-3)


def test_a_norm_over_several_computed_sizes():
    nodes = f"{VARIANCE} {ROOT}  y = Div (c, d)".format(axes=[1, 2]).replace("(x", "(p")
    assert_fuses(model_of("n, h, l", f"p = Pad (x, [0, 1, 1, 0, 1, 0]) {nodes}"), "pad layer_norm")


def test_a_softmax():
    nodes = """m = ReduceMax <axes=[-1]> (x)  c = Sub (x, m)  e = Exp (c)
        t = ReduceSum (e, [-1])  y = Div (e, t)"""
    assert_fuses(model_of("n, 8", nodes), "softmax")
