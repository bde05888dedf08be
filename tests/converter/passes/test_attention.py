"""Attention as exporters write it out: one primitive, with no transposes around it."""

import numpy as np
import pytest

from support.fusions import assert_fuses, model_of
from support.onnx_models import noise

WEIGHTS = {f"w{name}": noise(8, 8, seed=i) / 3 for i, name in enumerate("qkv")}
CAUSAL = np.tri(5, dtype=bool)
MASKS = {"causal": CAUSAL, "bias": np.where(CAUSAL, 0, -1e4).astype(np.float32)}
HEADS = " ".join(
    f"""{n}0 = MatMul (x, w{n})  {n}1 = Reshape ({n}0, [0, 0, 2, 4])
    {n} = Transpose <perm=[0, 2, 1, 3]> ({n}1)"""
    for n in "qkv"
)
SCORES = "t = Transpose <perm=[0, 1, 3, 2]> (k)  s = MatMul (q, t)"
JOINED = "j = Transpose <perm=[0, 2, 1, 3]> (o)  y = Reshape (j, [0, 0, 8])"
FORMS = {
    "added mask": f"""{SCORES}  d = Div (s, 2.0)  m = Add (d, bias)  p = Softmax (m)
        o = MatMul (p, v)""",
    "chosen mask": f"""{SCORES}  m = Where (causal, s, -3e38)  p = Softmax (m)
        o = MatMul (p, v)""",
    "scaled_dot_product_attention": """f = Reshape (k, [-1, 5, 4])
        g = Transpose <perm=[0, 2, 1]> (f)  t = Reshape (g, [-1, 2, 4, 5])  a = Mul (q, 0.7)
        b = Mul (t, 0.7)  s = MatMul (a, b)  m = Add (s, bias)  p = Softmax (m)  n = IsNaN (p)
        r = Where (n, 0.0, p)  o = MatMul (r, v)""",
    "heads in the batch": """a = Reshape (q, [-1, 5, 4])  b = Reshape (k, [-1, 5, 4])
        c = Reshape (v, [-1, 5, 4])  t = Transpose <perm=[0, 2, 1]> (b)  s = MatMul (a, t)
        e = Reshape (s, [-1, 2, 5, 5])  m = Add (e, bias)  f = Reshape (m, [-1, 5, 5])
        p = Softmax (f)  r = MatMul (p, c)  o = Reshape (r, [-1, 2, 5, 4])""",
    "einsum": """s = Einsum <equation="bhqd,bhkd->bhqk"> (q, k)  p = Softmax (s)
        o = Einsum <equation="bhqk,bhkd->bhqd"> (p, v)""",
}


@pytest.mark.parametrize("batch", [1, "n"])
@pytest.mark.parametrize("form", FORMS)
def test_attention_becomes_one_primitive(form, batch):
    model = model_of(f"{batch}, 5, 8", f"{HEADS} {FORMS[form]} {JOINED}", **WEIGHTS, **MASKS)
    assert_fuses(model, "matmul matmul matmul attention")


def test_shared_keys_and_values_are_not_copied_for_each_head():
    nodes = f"""q0 = MatMul (x, wq)  q1 = Reshape (q0, [0, 0, 4, 2])
        q = Transpose <perm=[0, 2, 1, 3]> (q1)  k0 = MatMul (x, wk)  k1 = Reshape (k0, [0, 0, 2, 2])
        k2 = Transpose <perm=[0, 2, 1, 3]> (k1)  k3 = Unsqueeze (k2, [2])
        k4 = Expand (k3, [1, 1, 2, 1, 1])  k = Reshape (k4, [-1, 4, 5, 2])  {SCORES}
        p = Softmax (s)  o = MatMul (p, k)  {JOINED}"""
    model = model_of("n, 5, 8", nodes, wq=WEIGHTS["wq"], wk=noise(8, 4))
    assert_fuses(model, "matmul matmul attention")


def test_a_packed_product_with_the_sequence_before_the_batch():
    parts = " ".join(
        f"""{n}0 = Gather <axis=2> (r, {i})  {n}1 = Reshape ({n}0, [5, -1, 2, 64])
        {n} = Transpose <perm=[1, 2, 0, 3]> ({n}1)"""
        for i, n in enumerate("qkv")
    )
    nodes = f"""f = Transpose <perm=[1, 0, 2]> (x)  h = MatMul (f, w)
        r = Reshape (h, [5, -1, 3, 128])  {parts} {SCORES}  p = Softmax (s)  o = MatMul (p, v)
        j = Transpose <perm=[2, 0, 1, 3]> (o)  l = Reshape (j, [-1, 128])  g = Gemm (l, u, b)
        e = Reshape (g, [5, -1, 8])  y = Transpose <perm=[1, 0, 2]> (e)"""
    model = model_of("n, 5, 8", nodes, w=noise(8, 384) / 8, u=noise(128, 8), b=noise(8))
    assert_fuses(model, "matmul matmul matmul attention matmul")
