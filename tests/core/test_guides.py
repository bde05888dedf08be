"""What TensorFlow's guides to functions and random numbers use."""

import numpy as np
import pytest

import edgeflow as tf


def magnitude(x, scale=1):
    if x < 0:
        x = -x
    return x * scale


def test_to_code_shows_the_rewritten_branch():
    code = tf.autograph.to_code(magnitude)
    assert "if_stmt(" in code
    assert "if x < 0" not in code
    assert tf.autograph.to_code(tf.function(magnitude)) == code
    with pytest.raises(ValueError, match="is not rewritten"):
        tf.autograph.to_code(len)


def test_do_not_convert_keeps_a_function_from_being_rewritten():
    assert int(tf.function(lambda x: magnitude(x))(tf.constant(-2))) == 2
    plain = tf.autograph.experimental.do_not_convert(magnitude)
    assert plain(-2, scale=3) == 6
    with pytest.raises(TypeError):
        tf.function(plain)(tf.constant(-2))


def test_each_trace_has_a_printed_signature():
    function = tf.function(magnitude)
    function(tf.constant(1.0))
    function(-2, scale=3)
    assert function.pretty_printed_concrete_signatures().splitlines() == [
        f"magnitude(x={tf.TensorSpec([], tf.float32)!r})",
        "magnitude(x=-2, scale=3)",
    ]


@pytest.mark.parametrize("wrapper", [tf.py_function, tf.numpy_function])
def test_a_python_call_is_also_a_decorator(wrapper):
    @wrapper(Tout=tf.int64)
    def digits(x):
        return len(str(int(x)))

    mapped = tf.data.Dataset.from_tensor_slices([7, 42, 100]).map(lambda x: digits(x) * 2)
    assert list(mapped.as_numpy_iterator()) == [2, 4, 6]
    with pytest.raises(TypeError, match="Tout is needed"):
        wrapper(len, [[1]])


def test_split_generators_differ_and_follow_from_the_seed():
    def draws():
        parent = tf.random.Generator.from_seed(1)
        return [float(each.normal([])) for each in (*parent.split(2), *parent.split(), parent)]

    assert draws() == draws()
    assert len(np.unique(draws())) == 4


def test_a_trace_lists_its_operations(tmp_path):
    graph = tf.function(lambda x: x + x).get_concrete_function(tf.TensorSpec([2])).graph
    assert [node.op for node in graph.as_graph_def().node] == ["Placeholder", "add", "Identity"]
    with tf.summary.create_file_writer(tmp_path).as_default():
        assert tf.summary.graph(graph)


def test_verbosity_is_that_of_the_rewriter_and_the_logger(capsys):
    tf.autograph.set_verbosity(10, alsologtostdout=True)
    try:
        tf.autograph.to_code(lambda x: x and x + 1)
    finally:
        tf.autograph.set_verbosity(0)
    assert "x and x + 1" in capsys.readouterr().out
    before = tf.get_logger().level
    tf.compat.v1.logging.set_verbosity(tf.compat.v1.logging.ERROR)
    assert tf.get_logger().level == 40
    tf.get_logger().setLevel(before)


def test_one_hot_takes_an_array_of_whole_floats():
    assert tf.one_hot(np.array([1.0, 0.0]), 2).numpy().tolist() == [[0, 1], [1, 0]]
    with pytest.raises(TypeError, match="integers"):
        tf.one_hot(np.array([1.5]), 2)
