"""What is at a limit runs, and what is past it is refused. Nesting never multiplies the work."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import edgeflow as ef
from edgeflow_converter import ConversionError
from edgeflow_converter.analysis import limits
from edgeflow_converter.ir.value import next_serial
from support.onnx_models import parsed


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.eflow"


def assert_refused(source, output, message):
    with pytest.raises(ConversionError, match=message):
        ef.convert(source, output)
    assert not list(output.parent.iterdir())


def pool(attributes, length="n"):
    return parsed(f"(float[1, 1, {length}] x) => (float[] y) {{ y = MaxPool <{attributes}> (x) }}")


def test_a_stride_at_the_limit_runs(output):
    ef.convert(pool(f"kernel_shape=[2], strides=[{limits.LONGEST_WINDOW}]"), output)
    assert ef.Interpreter(output)([[[1, 2, 3]]]).tolist() == [[[2]]]


@pytest.mark.parametrize(
    ("attributes", "what"),
    [
        ("kernel_shape=[4194305]", "window"),
        ("kernel_shape=[3], dilations=[2000000]", "window"),
        ("kernel_shape=[2], strides=[4194305]", "stride"),
        ("kernel_shape=[2], strides=[5000000000]", "stride"),
    ],
)
def test_a_window_past_the_limit_is_refused(output, attributes, what):
    assert_refused(pool(attributes), output, f"a {what} of .* is over the limit")


def test_the_runtime_itself_is_asked_about_fixed_shapes(output, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_WINDOW", 2**30)
    assert_refused(pool("kernel_shape=[2], strides=[4194305]", 3), output, "runtime would refuse")


def test_a_loop_that_never_ends_on_zeros_is_not_tried(output):
    def doubled(x):
        return ef.while_loop(lambda y: y < 10, lambda y: [y * 2], [x])[0]

    ef.convert(ef.function(doubled, input_signature=[ef.TensorSpec([])]), output)
    assert ef.Interpreter(output)(3) == 12


def test_a_tensor_past_the_limit_is_refused(output):
    text = "(float[n, 1, 1] x) => (float[] y) { y = Expand (x, shape) }"
    assert_refused(parsed(text, shape=[2**17, 2**17 + 1]), output, "64 GiB")


def traced_branches(depth):
    def nested(level, x):
        return ef.cond(x[0] > level, lambda: nested(level - 1, x + 1), lambda: -x) if level else x

    return ef.function(lambda x: nested(depth, x), input_signature=[ef.TensorSpec([1])])


def test_branches_nest_as_deep_as_the_limit(output):
    ef.convert(traced_branches(limits.MOST_NESTED_GRAPHS), output)
    assert ef.Interpreter(output)([100]).tolist() == [132]


@pytest.mark.parametrize("depth", [33, 60])
def test_deeper_branches_are_refused(output, depth):
    assert_refused(traced_branches(depth), output, "nested more than 32 deep")


def nested_model(depth, wrap):
    """`wrap` gives the nodes of one level around the graph text of the next. Each makes "y"."""
    nodes = "y0 = Mul (x, w)"
    for level in range(1, depth + 1):
        nodes = wrap(level, nodes)
    return parsed(
        f"(float[n] x, bool c, int64 count) => (float[] y{depth}) {{ {nodes} }}", w=np.float32([2])
    )


def branch(level, inner):
    return f"""d{level} = Or (c, c)  y{level} = If (d{level}) <
        then_branch = a () => (float[] y{level - 1}) {{ {inner} }},
        else_branch = b () => (float[] e{level}) {{ e{level} = Neg (x) }}>"""


def growing_loop(level, inner):
    return f"""y{level} = Loop (count, "", x) <
        body = b (int64 i{level}, bool c{level}, float[] old{level}) => (bool c, float[] new{level})
            {{ {inner}  new{level} = Concat <axis=0> (old{level}, y{level - 1}) }}>"""


def list_loop(level, inner):
    return f"""empty{level} = SequenceEmpty ()
        list{level} = Loop (count, "", empty{level}) <
        body = b (int64 i{level}, bool c{level}, seq(float[]) old{level})
            => (bool c, seq(float[]) new{level})
            {{ {inner}  new{level} = SequenceInsert (old{level}, y{level - 1}) }}>
        y{level} = ConcatFromSequence <axis=0> (list{level})"""


@pytest.mark.parametrize(
    ("wrap", "result"), [(branch, [6]), (growing_loop, [3] * 8 + [6]), (list_loop, [6])]
)
def test_twice_the_depth_takes_a_bounded_multiple_of_the_work(output, wrap, result):
    values_made = []
    for depth in 4, 8:
        start = next_serial()
        ef.convert(nested_model(depth, wrap), output)
        values_made.append(next_serial() - start)
    # Work that doubled with each level would give 16.
    assert values_made[1] < 8 * values_made[0]
    assert ef.Interpreter(output)([3], True, 1).tolist() == result


def test_loops_that_each_need_their_first_step_apart_are_given_up(output):
    def total(level, inner):
        return f"""zero{level} = Constant <value=float {{0}}> ()
            y{level} = Loop (count, "", zero{level}) <
            body = b (int64 i{level}, bool c{level}, float[] old{level})
                => (bool c, float[] new{level})
                {{ {inner}  new{level} = Add (old{level}, y{level - 1}) }}>"""

    assert_refused(nested_model(12, total), output, "nested branches and loops")


def test_a_file_of_deeper_branches_is_refused_by_that_name(output):
    model = nested_model(1, branch)
    graph = model.graph
    for _ in range(40):
        node = graph.node[-1]
        inner = next(each.g for each in node.attribute if each.name == "then_branch")
        other = next(each for each in node.attribute if each.name == "else_branch")
        added = inner.node.add(op_type="If", input=["c"], output=["r"])
        inner.output[0].name = "r"
        added.attribute.append(other)
        then = added.attribute.add(name="then_branch", type=other.type)
        then.g.output.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, None))
        graph = inner
    for source in model, model.SerializeToString():
        assert_refused(source, output, "nested more than 32 deep")


def called(depth, calls):
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    functions = [f"{header} F0 (x) => (y) {{ y = Neg (x) }}"]
    for level in range(1, depth + 1):
        body = calls.replace("F", f"local.F{level - 1}")
        functions.append(f"{header} F{level} (x) => (y) {{ {body} }}")
    text = f"(float[1] x) => (float[1] y) {{ y = local.F{depth} (x) }}"
    return parsed(text, functions="\n".join(functions))


def test_functions_nest_as_deep_as_the_limit(output):
    assert_refused(called(48, "y = F (x)"), output, "nested more than 48 deep")
    ef.convert(called(47, "y = F (x)"), output)
    assert ef.Interpreter(output)([1]).tolist() == [-1]


def test_functions_that_double_the_model_at_each_level_are_refused(output):
    assert_refused(called(40, "z = F (x)  y = F (z)"), output, "inline to .* nodes")
