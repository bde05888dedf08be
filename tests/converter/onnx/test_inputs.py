"""Inputs with defaults, axes that share a name, and inputs that become state."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import edgeflow as ef
from edgeflow_runtime import InputError
from support.onnx_models import assert_matches_peer, noise, parsed, peer_outputs


@pytest.fixture
def interpreter(tmp_path):
    def convert(source, **options):
        ef.convert(source, tmp_path / "model.eflow", **options)
        return ef.Interpreter(tmp_path / "model.eflow")

    return convert


def shifted(by=(10,)):
    text = "(float[n] shift, float[2] x) => (float[2] y) { y = Add (x, shift) }"
    return parsed(text, shift=np.float32(by))


def test_an_input_with_a_default_may_be_fed_for_one_run(interpreter):
    model = interpreter(shifted())
    assert [spec.name for spec in model.inputs] == ["x"]
    assert model.run({"x": [1, 2], "shift": [3, 4]})["y"].tolist() == [4, 6]
    assert model.run({"x": [1, 2]})["y"].tolist() == model([1, 2]).tolist() == [11, 12]


def test_a_failed_run_leaves_the_default(interpreter):
    model = interpreter(shifted())
    for feeds, message in [
        ({"x": [1, 2], "shift": [1, 2, 3]}, "broadcast"),
        ({"x": [1, 2], "shift": [[1]]}, 'input "shift" must be'),
        ({"x": [1, 2], "shif": [1]}, 'Did you mean "shift"'),
        ({"shift": [1]}, 'missing input "x"'),
    ]:
        with pytest.raises(InputError, match=message):
            model.run(feeds)
    assert model([1, 2]).tolist() == [11, 12]


def test_a_default_is_set_as_a_state_in_any_binding(interpreter):
    model = interpreter(shifted())
    model.set_state({"shift": [1]})
    assert model([1, 2]).tolist() == model([1, 2]).tolist() == [2, 3]
    model.reset_state()
    assert model([1, 2]).tolist() == [11, 12]


def test_threads_do_not_see_each_others_values(interpreter):
    model = interpreter(shifted())

    def shift_seen(i):
        return model.run({"x": [0, 0], "shift": [i]})["y"][0] if i % 2 else model([0, 0])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shift_seen, range(400))) == [i if i % 2 else 10 for i in range(400)]


def test_signatures_keep_their_own_defaults(interpreter):
    model = interpreter({"a": shifted([1]), "b": shifted([2])})
    assert [model([0, 0], signature=name)[0] for name in "ab"] == [1, 2]


def test_state_starts_from_an_inputs_default(interpreter):
    text = """(float[1] x, float[1] before) => (float[1] y, float[1] after) {
        after = Add (before, x)  y = Neg (after) }"""
    model = interpreter(parsed(text, before=np.float32([5])), state={"before": "after"})
    assert [model([1])[0], model([1])[0]] == [-6, -7]


def test_a_default_stays_one_in_written_onnx(tmp_path):
    ef.convert(shifted(), tmp_path / "again.onnx")
    graph = onnx.load(tmp_path / "again.onnx").graph
    assert [x.name for x in (*graph.input, *graph.output)] == ["x", "shift", "y"]
    assert peer_outputs(tmp_path / "again.onnx", np.float32([1, 2]))[0].tolist() == [11, 12]


def test_listed_weights_are_fed_only_if_their_shape_is_given(interpreter):
    text = "(float[1, 5] x, float[5, 5] w, float[5] b) => (float[] y) { y = Gemm (x, w, b) }"
    source, x = parsed(text, w=noise(5, 5), b=np.zeros(5, np.float32)), noise(1, 5)
    assert not interpreter(source).model.states
    model = interpreter(source, input_shapes={"w": [5, 5]})
    np.testing.assert_array_equal(model.run({"x": x, "w": np.eye(5)})["y"], x)


def test_a_default_that_an_operator_needs_fixed_is_a_constant():
    text = "(float[6] x, int64[n] shape) => (float[] y) { y = Reshape (x, shape) }"
    assert_matches_peer(parsed(text, shape=[2, 3]), noise(6))


CROSS_ATTENTION = """(float[batch, length, 4] q, float[batch, length, 4] kv,
    float[batch, 1, length] mask) => (float[] y) {
    keys = Transpose <perm=[0, 2, 1]> (kv)  scores = MatMul (q, keys)  masked = Add (scores, mask)
    weights = Softmax (masked)  y = MatMul (weights, kv) }"""


def test_axes_share_a_name_only_where_the_graph_lays_them_together(interpreter):
    assert [spec.shape for spec in interpreter(parsed(CROSS_ATTENTION)).inputs] == [
        ("batch", "length", 4),
        ("batch", "length_2", 4),
        ("batch", 1, "length_2"),
    ]
    assert_matches_peer(parsed(CROSS_ATTENTION), (noise(2, 1, 4), noise(2, 6, 4), noise(2, 1, 6)))


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("(float[n, n] a) => (int64[] y) { y = Shape (a) }", [(2, 3)]),
        ("(float[n] a, float[n] b) => (float[] y) { y = Concat <axis=0> (a, b) }", [(2,), (3,)]),
        (
            """(float[past] old, float[n] new, float[n] mask) => (float[] y) {
                all = Concat <axis=0> (old, new)  y = Mul (all, mask) }""",
            [(3,), (1,), (4,)],
        ),
        (
            """(float[1, 2, n, 4] q, float[1, 2, n, 4] k, float[1, 2, n, 4] v) => (float[] y) {
                y = Attention (q, k, v) }""",
            [(1, 2, 3, 4), (1, 2, 5, 4), (1, 2, 5, 4)],
        ),
    ],
)
def test_unrelated_axes_of_one_name_may_differ(text, shapes):
    feed = tuple(noise(*shape, seed=i) for i, shape in enumerate(shapes))
    assert_matches_peer(parsed(text, opset=23), feed)


def test_input_shapes_part_axes_of_one_name(interpreter):
    source = parsed("(float[n] a, float[n] b) => (float[] y) { y = Add (a, b) }")
    with pytest.raises(InputError, match='the size "n"'):
        interpreter(source)([1, 2], [1])
    for shapes in {"a": [2], "b": [1]}, {"a": ["n"], "b": ["m"]}:
        assert interpreter(source, input_shapes=shapes)([1, 2], [1]).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("before", "after", "start"),
    [
        ("[1, past, head]", "Concat <axis=1> (before, x)", (1, 0, 4)),
        ("[rows, past, head]", "Concat <axis=1> (x, before)", (1, 0, 4)),
        ("[1, 1, width]", "Add (before, x)", (1, 1, 4)),
        ("[rows, 1, 4]", "Add (before, x)", (1, 1, 4)),
    ],
)
def test_only_the_axis_of_a_state_that_grows_starts_empty(interpreter, before, after, start):
    text = f"""(float[batch, 1, 4] x, float{before} before) => (float[] y, float[] after) {{
        after = {after}  y = ReduceSum <keepdims=0> (after) }}"""
    model = interpreter(parsed(text), state={"before": "after"})
    assert model.get_state()["before"].shape == start
    assert [model(np.ones((1, 1, 4))) for _ in range(2)] == [4, 8]
