"""Tensors whose rank depends on a size or a branch, against ONNX Runtime."""

import contextlib
import itertools
from random import Random

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import edgeflow as ef
from edgeflow_converter import ConversionError
from edgeflow_runtime import InputError
from support.onnx_models import (
    assert_matches_peer,
    assert_same,
    converted,
    noise,
    parsed,
    peer_outputs,
)

SQUEEZE_IF_SINGLE = """size = Shape <start=1> (x)  single = Equal (size, one)
    s = If (single) <
        then_branch = a () => (float[] r) { r = Squeeze (x, one) },
        else_branch = b () => (float[] r) { r = Identity (x) }>"""


@pytest.mark.parametrize(
    "rest",
    [
        "y = Sin (s)",
        "t = Transpose (s)  y = Flatten <axis=0> (t)",
        "dims = Shape (s)  y = Cast <to=1> (dims)",
        "dims = Shape (s)  ones = ConstantOfShape <value=float[1] {1}> (dims)  y = Add (s, ones)",
        "t = Squeeze (s)  u = Squeeze (x)  y = Mul (t, u)",
    ],
)
def test_a_squeeze_without_axes_drops_whichever_sizes_are_1(rest):
    model = parsed(f"(float[a, b, 3, c] x) => (float[] y) {{ s = Squeeze (x)  {rest} }}")
    sizes = itertools.product((1, 2), (1, 4), [3], (1, 5))
    assert_matches_peer(model, *(noise(*shape) for shape in sizes))


def test_many_squeezes_of_one_batch_are_one_branch():
    heads = " ".join(f"s{i} = Squeeze (x)" for i in range(12))
    names = ", ".join(f"s{i}" for i in range(12))
    model = parsed(f"(float[n, 1] x) => (float[] y) {{ {heads}  y = Sum ({names}) }}")
    assert_matches_peer(model, noise(1, 1), noise(3, 1))


def test_squeezes_of_unrelated_sizes_combine():
    model = parsed(
        """(float[m, 2] a, float[n, 2] b) => (float[] y, float[] z) {
            s = Squeeze (a)  t = Squeeze (b)  u = Transpose (t)  y = MatMul (s, u)  z = Neg (s)
        }"""
    )
    assert_matches_peer(model, *((noise(m, 2), noise(n, 2)) for m in (1, 3) for n in (1, 4)))


def test_an_output_has_the_rank_of_the_branch_that_was_taken(tmp_path):
    text = f"(float[2, n] x) => (float[] y) {{ {SQUEEZE_IF_SINGLE}  y = Neg (s) }}"
    model = parsed(text, one=[1])
    assert_matches_peer(model, noise(2, 1), noise(2, 3))
    ef.convert(model, tmp_path / "again.onnx")
    for x in noise(2, 1), noise(2, 3):
        assert_same(peer_outputs(tmp_path / "again.onnx", x), peer_outputs(model, x))


def test_a_side_that_later_nodes_cannot_take_is_an_error_only_when_taken():
    text = f"""(float[2, n] x) => (float[] y) {{
        {SQUEEZE_IF_SINGLE}  y = Transpose <perm=[1, 0]> (s) }}"""
    model = parsed(text, one=[1])
    assert_matches_peer(model, noise(2, 3))
    with pytest.raises(InputError, match="not an order of 1 axes"):
        converted(model)(noise(2, 1))


def test_a_rank_leaves_the_branch_and_the_function_that_made_it():
    model = parsed(
        """(float[n, 2] x, bool c) => (float[] y) {
            s = If (c) <
                then_branch = a () => (float[] r) { r = local.Drop (x) },
                else_branch = b () => (float[] r) { r = ReduceSum <keepdims=0> (x) }>
            y = Cos (s)
        }""",
        functions='<domain: "local", opset_import: ["" : 21]> Drop (x) => (y) { y = Squeeze (x) }',
    )
    assert_matches_peer(model, *((noise(n, 2), c) for n in (1, 3) for c in (True, False)))


def test_a_loop_reads_and_makes_tensors_of_varying_rank():
    model = parsed(
        """(float[n, 2] x, int64 count) => (float[] y) <float zero = {0}> {
            s = Squeeze (x)
            y = Loop (count, "", zero) <body = b (int64 i, bool c, float old)
                => (bool d, float new) {
                d = Identity (c)  t = Squeeze (x)  u = Mul (s, t)
                total = ReduceSum <keepdims=0> (u)  new = Add (old, total)
            }>
        }"""
    )
    assert_matches_peer(model, (noise(1, 2), 2), (noise(3, 2), 3))


def test_carried_values_take_their_ranks_over_the_first_steps():
    model = parsed(
        """(float[2] x, int64 count) => (float[] a, float[] b, float[] sums) <float zero = {0}> {
            a, b, sums = Loop (count, "", zero, zero) <
                body = g (int64 i, bool c, float[] p, float[] q)
                    => (bool d, float[] r, float[] s, float sum) {
                    d = Identity (c)  r = Add (p, x)  s = Add (q, p)
                    sum = ReduceSum <keepdims=0> (s)
                }>
        }"""
    )
    assert_matches_peer(model, *((noise(2), count) for count in range(5)))


def test_a_carried_value_that_gains_an_axis_at_every_step_is_refused():
    model = parsed(
        """(float[2] x, int64 count) => (float[] y) <int64[1] zero = {0}> {
            y = Loop (count, "", x) <body = g (int64 i, bool c, float[] p) => (bool d, float[] q) {
                d = Identity (c)  q = Unsqueeze (p, zero)
            }>
        }"""
    )
    with pytest.raises(ConversionError, match="keeps changing its rank"):
        converted(model)


def test_a_body_may_take_its_step_as_a_vector():
    model = parsed(
        """(int64[1] count) => (int64[] y) {
            y = Loop (count, "") <body = g (int64[1] i, bool c) => (bool d, int64[2] both) {
                d = Identity (c)  both = Concat <axis=0> (i, i)
            }>
        }"""
    )
    assert_matches_peer(model, np.int64([3]))


@pytest.mark.parametrize("shapes", [{}, {"x": [1, 1, 16]}])
def test_a_branch_for_another_sample_rate_does_not_stop_conversion(shapes):
    def branch(stride):
        return f"""rate{stride} () => (float[] out) {{
            frames = Conv <strides=[{stride}]> (x, w{stride})
            count = Shape <start=2> (frames)  single = Equal (count, one)
            s = If (single) <
                then_branch = a () => (float[] r) {{ r = Squeeze (frames, last) }},
                else_branch = b () => (float[] r) {{ r = Identity (frames) }}>
            steps = Unsqueeze (s, zero)
            all, out = LSTM <hidden_size=3> (steps, w, u) }}"""

    model = parsed(
        f"""(float[n, 1, t] x, bool fast) => (float[] y) {{
            y = If (fast) <then_branch = {branch(16)}, else_branch = {branch(8)}> }}""",
        **{"one": [1], "last": [-1], "zero": [0], "w16": noise(4, 1, 16), "w8": noise(4, 1, 8)},
        **{"w": noise(1, 12, 4), "u": noise(1, 12, 3)},
    )
    run = converted(model, input_shapes=shapes)
    feeds = [(noise(1, 1, 16), True), *([] if shapes else [(noise(2, 1, 8), False)])]
    for feed in feeds:
        assert_same(run(*feed), peer_outputs(model, *feed))
    with pytest.raises(InputError):
        run(noise(1, 1, 16), False)


@pytest.mark.parametrize("keepdims", [0, 1])
def test_the_mean_of_an_empty_selection_is_zero(keepdims):
    model = parsed(
        f"""(float[n, 2] x, bool[n] wanted) => (float[] y) <int64[1] zero = {{0}}> {{
            rows = Compress <axis=0> (x, wanted)  y = ReduceMean <keepdims={keepdims}> (rows, zero)
        }}"""
    )
    assert_matches_peer(model, (noise(2, 2), [False, False]), (noise(2, 2), [True, True]))


STEPS = [
    "{y} = Squeeze ({a})",
    "{y} = Sin ({a})",
    "{y} = Add ({a}, {b})",
    "{y} = MatMul ({a}, {b})",
    "{y} = Transpose ({a})",
    "{y} = Transpose <perm=[1, 0]> ({a})",
    "{y} = Unsqueeze ({a}, zero)",
    "{y} = Reshape ({a}, rest)",
    "{y} = ReduceSum <keepdims=0> ({a})",
    "{y}s = Shape ({a})  {y} = Expand ({b}, {y}s)",
    "{y}s = Shape ({a})  {y}r = Size ({y}s)  {y}c = Equal ({y}r, two)  {y} = If ({y}c) {branches}",
    "{y}s = Size ({a})  {y}c = Equal ({y}s, two)  {y} = If ({y}c) {branches}",
    "{y}s = ReduceSum <keepdims=0> ({a})  {y}c = Less ({y}s, half)  {y} = If ({y}c) {branches}",
]


def random_nodes(random, names, prefix, count):
    """Text in which each node reads earlier ones, and the names that it adds."""
    names, lines = list(names), []
    for y in (f"{prefix}_{i}" for i in range(count)):
        step, branches = random.choice(STEPS if count > 2 else STEPS[:10]), []
        for side in ("then", "else") if "If" in step else ():
            text, made = random_nodes(random, names, y + side, random.randint(1, 3))
            branches.append(f"{side}_branch = g () => (float[] {made[-1]}) {{ {text} }}")
        a, b = random.choice(names[-2:]), random.choice(names)
        lines.append(step.format(y=y, a=a, b=b, branches=f"<{', '.join(branches)}>"))
        names.append(y)
    return "\n".join(lines), names


def agrees_where_the_peer_runs(seed):
    """False if it runs this model at none of the sizes."""
    text, names = random_nodes(Random(seed), ["s", "t"], "v", 6)
    model = parsed(
        f"""(float[m, 2] x, float[n, 2] z) => (float[] {names[-1]}, float[] {names[-3]}) {{
            s = Squeeze (x)  t = Squeeze (z)  {text} }}""",
        **{"zero": [0], "rest": [-1], "two": 2, "half": np.float32(0.5)},
    )
    runs = []
    for m, n in itertools.product((1, 2, 3), (1, 2)):
        feed = noise(m, 2, seed=seed), noise(n, 2, seed=seed + 1)
        with contextlib.suppress(Fail, InvalidArgument, RuntimeException):
            runs.append((feed, peer_outputs(model, *feed)))
    if not runs:
        return False
    run = converted(model)
    for feed, expected in runs:
        assert_same(run(*feed), expected)
    return True


def test_random_models_agree_with_the_peer_wherever_it_runs():
    compared = list(map(agrees_where_the_peer_runs, range(30)))
    assert sum(compared) >= 15
