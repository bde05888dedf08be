"""Constants: computed at conversion and stored once, while the file stays small."""

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir import Graph, parameter
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Interpreter
from support.fusions import assert_fuses, fused_nodes, model_of
from support.onnx_models import assert_matches_peer, converted, noise, parsed


def test_a_chain_of_constants_and_fixed_sizes_is_computed_at_conversion():
    nodes = """s = Shape <start=1> (x)  f = Cast <to=1> (s)  r = Sqrt (f)  t = Transpose (w)
        e = Div (t, r)  y = MatMul (x, e)"""
    assert_fuses(model_of("n, 30", nodes, w=noise(20, 30)), "matmul")


def test_a_small_constant_is_not_stored_broadcast(tmp_path):
    nodes = "e = Expand (w, [500, 500])  t = Trilu (e)  y = MatMul (x, t)"
    model = model_of("n, 500", nodes, w=noise(500))
    assert convert(model, tmp_path / "model.eflow").size < 30_000
    assert_matches_peer(model, noise(2, 500))


def test_equal_steps_are_computed_once():
    assert_fuses(model_of("n", "a = Sin (x)  b = Sin (x)  y = Add (a, b)"), "sin add")


@pytest.mark.parametrize(
    ("nodes", "formula"),
    [
        ("y = Mul (x, 0.0)", lambda x: x * 0),
        ("y = Add (x, 0.0)", lambda x: x + 0),
        ("y = Sub (x, x)", lambda x: x - x),
        ("h = Cast <to=10> (x)  y = Cast <to=1> (h)", lambda x: x.astype("e").astype("f")),
    ],
)
def test_what_is_an_identity_only_of_real_numbers_stays(nodes, formula):
    x = np.float32([-0.0, np.inf, np.nan, 1 / 3])
    with np.errstate(invalid="ignore"):
        expected = formula(x)
    (y,) = converted(model_of("4", nodes))(x)
    np.testing.assert_array_equal(y, expected)
    assert np.signbit(y[0]) == np.signbit(expected[0])


@pytest.mark.parametrize("power", [-2.0, -1.0, -0.5, 0.5, 2.0, 3.0, 4.0])
def test_a_simple_power_is_computed_without_the_general_one(power):
    model = model_of("n", f"y = Pow (x, {power})")
    assert "power" not in [node.primitive.name for node in fused_nodes(model)]
    x = np.float32([0.0, -0.0, np.inf, -np.inf, np.nan, -2.5, 0.3, 1e15])
    with np.errstate(all="ignore"):
        expected = np.power(x, np.full_like(x, power))
    np.testing.assert_allclose(converted(model)(x)[0], expected, 3e-7)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint64])
@pytest.mark.parametrize("first", [0, (1 << 24) - 10, (1 << 24) - 9])
def test_indices_are_compared_with_classes_in_floats_only_where_that_is_exact(dtype, first):
    classes = np.arange(first, first + 10, dtype=dtype)
    limits = np.iinfo(dtype)
    indices = np.array([limits.min, *range(first, first + 14), limits.max], dtype)[:, None]
    port = parameter(dtype, indices.shape, "indices")
    file = compile_program(load_source(Graph((port,), (p.equal(port, classes),))))
    np.testing.assert_array_equal(Interpreter(file)(indices), indices == classes, strict=True)
    (graph,) = read_program(file).signatures.values()
    assert graph.nodes[-1].operands.x.dtype == (np.float32 if classes[-1] < 1 << 24 else dtype)


def test_a_branch_that_fixed_sizes_decide_is_inlined():
    text = """(float[2, 3] x) => (float[] y) <int64 limit = {5}> { s = Size (x)  c = Less (s, limit)
        y = If (c) <then_branch = a () => (float[] z) { z = Sin (x) },
                    else_branch = b () => (float[] z) { z = Cos (x) }> }"""
    assert [node.primitive.name for node in fused_nodes(parsed(text))] == ["cos"]


def test_a_tied_embedding_is_stored_once(tmp_path):
    table = noise(1000, 32)
    text = "(int64[n] x) => (float[] y) { e = Gather (table, x)  y = MatMul (e, head) }"
    model = parsed(text, table=table, head=np.ascontiguousarray(table.T))
    assert convert(model, tmp_path / "model.eflow").size < table.nbytes * 1.05
    assert_matches_peer(model, np.array([0, 999, -3]))
