"""Branches, loops, sequences, optionals, functions and random operators."""

import numpy as np
import pytest

from edgeflow_converter import ConversionError
from support.onnx_models import assert_matches_peer, converted, noise, parsed


def test_branches_read_outer_names_and_differ_in_size():
    model = parsed(
        """(float[n] x, bool c) => (float[] y) {
            s = Sin (x)
            y = If (c) <
                then_branch = a () => (float[] r) { r = Concat <axis=0> (x, s) },
                else_branch = b () => (float[] r) <float k = {3}> { r = Mul (s, k) }>
        }"""
    )
    assert_matches_peer(model, (noise(3), True), (noise(4), False))


def test_a_branch_that_does_not_fit_the_shapes_fails_only_when_taken():
    model = parsed(
        """(float[2, 3] x, bool c) => (float[] y) {
            y = If (c) <
                then_branch = a () => (float[] r) { r = MatMul (x, x) },
                else_branch = b () => (float[] r) { r = Neg (x) }>
        }"""
    )
    run, x = converted(model), noise(2, 3)
    np.testing.assert_array_equal(run(x, np.array(False))[0], -x)
    with pytest.raises(Exception, match="inner sizes differ"):
        run(x, np.array(True))


def test_an_unsupported_type_in_a_branch_is_refused_at_conversion():
    model = parsed(
        """(float[2] x, bool c) => (float[] y) {
            y = If (c) <
                then_branch = a () => (float[] r) { t = Cast <to=8> (x)  r = Cast <to=1> (t) },
                else_branch = b () => (float[] r) { r = Neg (x) }>
        }"""
    )
    with pytest.raises(ConversionError, match="string"):
        converted(model)


def test_a_loop_grows_its_value_and_stops_on_its_condition():
    model = parsed(
        """(float[n] x, int64 most) => (float[] grown, float[] totals)
        <bool yes = {1}, int64 enough = {9}> {
            grown, totals = Loop (most, yes, x) <
                body = b (int64 i, bool c, float[m] v) => (bool again, float[] more, float total) {
                    step = Cast <to=1> (i)
                    part = Mul (x, step)
                    more = Concat <axis=0> (v, part)
                    total = ReduceSum <keepdims=0> (more)
                    size = Size (more)
                    again = Less (size, enough)
                }>
        }"""
    )
    assert_matches_peer(model, (noise(2), 100), (noise(1), 3), (noise(3), 0))


def test_a_scan_runs_along_any_axis_in_either_direction():
    model = parsed(
        """(float[2] start, float[2, t] x) => (float[] last, float[] y) {
            last, y = Scan (start, x, x) <num_scan_inputs=2, scan_input_axes=[1, -1],
                scan_input_directions=[0, 1], scan_output_axes=[1], scan_output_directions=[1],
                body = b (float[2] s, float[2] p, float[2] q) => (float[2] next, float[2] out)
                    { next = Add (s, p)  out = Mul (next, q) }>
        }"""
    )
    assert_matches_peer(model, (noise(2), noise(2, 5)), (noise(2), noise(2, 1)))


def test_the_batched_scan_of_opset_8_stops_each_row_at_its_length():
    model = parsed(
        """(int64[2] lengths, float[2, 1] start, float[2, 3, 1] x) => (float[] last, float[] y) {
            last, y = Scan (lengths, start, x) <num_scan_inputs=1, directions=[1],
                body = b (float[1] s, float[1] p) => (float[1] next, float[1] out)
                    { next = Add (s, p)  out = Neg (next) }>
        }""",
        opset=8,
    )
    assert_matches_peer(model, ([3, 2], noise(2, 1), noise(2, 3, 1)))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_list_built_in_a_loop_joins_along_any_axis(axis):
    model = parsed(
        f"""(float[3, 4, 5] x, int64 count) => (float[] y, int64 length, float[] second)
        <bool yes = {{1}}, int64[1] zero = {{0}}, int64[1] axis = {{{axis}}}, int64 one = {{1}}> {{
            empty = SequenceEmpty ()
            list = Loop (count, yes, empty) <
                body = b (int64 i, bool c, seq(float[]) old) => (bool again, seq(float[]) new) {{
                    end = Unsqueeze (i, zero)
                    part = Slice (x, zero, end, axis)
                    new = SequenceInsert (old, part)
                    again = Identity (c)
                }}>
            y = ConcatFromSequence <axis={axis}> (list)
            length = SequenceLength (list)
            second = SequenceAt (list, one)
        }}"""
    )
    assert_matches_peer(model, (noise(3, 4, 5), 4), (noise(3, 4, 5), 2))


@pytest.mark.parametrize("length", ["5", "n"])
@pytest.mark.parametrize(
    ("splitting", "joining"),
    [("<axis=1, keepdims=0> (x)", "<axis=-1, new_axis=1>"), ("<axis=1> (x, two)", "<axis=1>")],
)
def test_a_split_sequence_is_edited_at_places_known_at_run_time(length, splitting, joining):
    model = parsed(
        f"""(float[2, {length}, 3] x, int64 i) => (float[] y, float[] item) <int64 two = {{2}}> {{
            parts = SplitToSequence {splitting}
            item = SequenceAt (parts, i)
            fewer = SequenceErase (parts)
            more = SequenceInsert (fewer, item, i)
            mapped = SequenceMap (more) <body = b (float[] p) => (float[] q) {{ q = Sin (p) }}>
            y = ConcatFromSequence {joining} (mapped)
        }}"""
    )
    assert_matches_peer(model, (noise(2, 5, 3), 1), (noise(2, 5, 3), -1))


def test_an_optional_that_one_branch_fills():
    model = parsed(
        """(float[n] x, bool c) => (float[] y) {
            maybe = If (c) <
                then_branch = a () => (optional(float[m]) r) { s = Sin (x)  r = Optional (s) },
                else_branch = b () => (optional(float[m]) r) { r = Optional <type=float[m]> () }>
            present = OptionalHasElement (maybe)
            y = If (present) <
                then_branch = d () => (float[] t) { t = OptionalGetElement (maybe) },
                else_branch = e () => (float[] t) { t = Neg (x) }>
        }"""
    )
    assert_matches_peer(model, (noise(3), True), (noise(3), False))


FUNCTIONS = """
<domain: "local", opset_import: ["" : 21]>
Leak <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
<domain: "local", opset_import: ["" : 21, "local" : 1]>
Twice <slope> (x) => (y) { z = local.Leak <slope: float = @slope> (x)  y = local.Leak (z) }
"""


def test_local_functions_pass_attributes_on_and_have_defaults():
    text = "(float[2] x) => (float[2] y) { y = local.Twice <slope=0.5> (x) }"
    (y,) = converted(parsed(text, functions=FUNCTIONS))(np.float32([-8, 3]))
    assert y.tolist() == [-1, 3]


def test_a_function_that_calls_itself_is_refused():
    function = '<domain: "local", opset_import: ["local" : 1]> F (x) => (y) { y = local.F (x) }'
    with pytest.raises(ConversionError, match="calls itself"):
        converted(parsed("(float[2] x) => (float[2] y) { y = local.F (x) }", functions=function))


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomUniformLike <low=1.0, high=4.0> (x)", 2.5, 3 / 12**0.5),
        ("RandomNormalLike <mean=2.0, scale=3.0> (x)", 2, 3),
        ("Bernoulli (x)", 0.2, 0.4),
        ("Dropout (x, half, yes)", 0.2, 0.2),
    ],
)
def test_random_operators_have_their_moments_and_draw_anew(node, mean, deviation):
    model = parsed(f"(float[n] x) => (float[n] y) {{ y = {node} }}", half=np.float32(0.5), yes=True)
    run, x = converted(model), np.full(20000, 0.2, np.float32)
    (first,), (second,) = run(x), run(x)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=deviation / 25)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
    np.testing.assert_array_equal(converted(model)(x)[0], first)


def test_multinomial_draws_each_class_by_its_chance():
    model = parsed("(float[1, 4] x) => (int32[] y) { y = Multinomial <sample_size=9000> (x) }")
    (y,) = converted(model)(np.float32([[np.log(2), -np.inf, np.log(7), 0]]))
    np.testing.assert_allclose(np.bincount(y[0]) / 9000, [0.2, 0, 0.7, 0.1], atol=0.02)


def test_each_step_of_a_loop_and_each_node_draws_its_own_numbers():
    model = parsed(
        """(int64 count) => (float[] a, float[] b) {
            a, b = Loop (count, "") <body = g (int64 i, bool c)
                => (bool d, float[4] u, float[4] v) {
                d = Identity (c)  u = RandomUniform <shape=[4]> ()  v = RandomUniform <shape=[4]> ()
            }>
        }"""
    )
    assert len(np.unique(converted(model)(np.array(3)))) == 24
