import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.core import mark, observing, trace_program
from edgeflow_converter.conversion import compile_program


def test_it_retraces_for_new_shapes_types_python_values_and_variables():
    scale = ef.function(lambda x, by=2: x * by)
    first, second = ef.Variable(3.0), ef.Variable(4.0)
    calls = [
        (lambda: scale(ef.ones([2])), 2, 1),
        (lambda: scale(np.full(2, 5, np.float32)), 10, 1),
        (lambda: scale(ef.ones([3])), 2, 2),
        (lambda: scale(ef.ones([3], ef.int32)), 2, 3),
        (lambda: scale(ef.ones([3]), 7), 7, 4),
        (lambda: scale(by=7, x=ef.ones([3])), 7, 4),
        (lambda: scale(ef.ones([3]), first), 3, 5),
        (lambda: scale(ef.ones([3]), first.assign(6)), 6, 5),
        (lambda: scale(ef.ones([3]), second), 4, 6),
    ]
    for call, value, traces in calls:
        assert (call()[0], scale.experimental_get_tracing_count()) == (value, traces)


def test_a_signature_traces_once_and_refuses_what_does_not_fit():
    @ef.function(input_signature=[ef.TensorSpec([None, 2])])
    def flat(x):
        assert x.shape == (None, 2)
        return {"flat": ef.reshape(x, [x.shape[0] * 2]), "rest": (None, x.shape[0] + 1)}

    for rows in 3, 0, 1:
        result = flat(np.ones((rows, 2)))
        assert (result["flat"].shape, result["rest"]) == ((rows * 2,), (None, rows + 1))
    assert flat.experimental_get_tracing_count() == 1
    with pytest.raises(TypeError, match=r"float32\[3\] does not fit"):
        flat([1, 2, 3])


def test_variables_are_shared_between_functions_and_eager_code():
    a, b = ef.Variable([1.0]), ef.Variable([2.0])

    @ef.function
    def swap():
        before = a.read_value()
        a.assign(b)
        b.assign(before)

    total = ef.function(lambda: a * 10 + b)
    held = a.read_value()
    swap()
    assert (float(total()), float(a + 0), float(held)) == (21, 2, 1)
    b.assign([5])
    assert float(total()) == 25


def test_each_instance_has_its_own_traces_and_may_make_variables_once():
    class Lazy(ef.Module):
        weights = None

        @ef.function
        def __call__(self, x):
            if self.weights is None:
                self.weights = ef.Variable(ef.random.normal(x.shape))
            return x * self.weights

    first, second = Lazy(), Lazy()
    results = [model(ef.ones([4])).numpy() for model in (first, second, first)]
    assert results[0].tolist() == results[2].tolist() == first.weights.numpy().tolist()
    assert not np.any(results[0] == results[1])
    with pytest.raises(ValueError, match="new variable on every call"):
        ef.function(lambda: ef.Variable(1.0) + 1)()
    with pytest.raises(ValueError, match="traced argument"):
        ef.function(lambda x: ef.Variable(x))(ef.ones([1]))


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (lambda x: bool(x[0] > 0), "ef.cond"),
        (lambda x: [1 for _ in range(x[0])], "ef.while_loop"),
        (lambda x: x.numpy(), "return it"),
        (lambda x: list(x), "free length"),
    ],
)
def test_python_cannot_look_into_a_traced_tensor(body, advice):
    with pytest.raises(TypeError, match=f"(?s){advice}.*test_function.py"):
        ef.function(body, [ef.TensorSpec([None], ef.int32)])([1])


def test_a_shape_error_points_at_the_users_line():
    def faulty(x):
        return ef.nn.softmax(x @ ef.ones([4, 2]))

    line = sys._getframe().f_lineno - 2
    for run in faulty, ef.function(faulty):
        with pytest.raises(ValueError, match=rf"(?s)3 against 4.*test_function.py:{line}: return"):
            run(ef.ones([1, 3]))
    with pytest.raises(Exception, match=rf"test_function.py:{line}"):
        ef.function(faulty, [ef.TensorSpec([1, None])])(ef.ones([1, 3]))


def test_a_leaked_tensor_is_refused():
    leaked = []
    ef.function(lambda x: leaked.append(x + 1))(ef.ones([1]))
    with pytest.raises(TypeError, match="used outside"):
        leaked[0] * 2


def test_branches_and_loops_assign_variables():
    odd, steps = ef.Variable(0), ef.Variable(0)

    @ef.function
    def collatz(n):
        def step(n):
            steps.assign_add(1)
            return ef.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + odd.assign_add(1) * 0 + 1)

        return ef.while_loop(lambda n: n > 1, step, [n])

    assert collatz(ef.constant(27)) == [1]
    assert (int(steps), int(odd)) == (111, 41)


def test_a_loop_may_grow_a_tensor_and_stops_at_its_limit():
    def doubled(x, most):
        return ef.while_loop(
            lambda x: True, lambda x: ef.concat([x, x], 0), [x], maximum_iterations=most
        )

    for run in doubled, ef.function(doubled):
        assert run(ef.ones([3]), ef.constant(4))[0].shape == (48,)


def test_threads_share_a_function_and_lose_no_update():
    count = ef.Variable(0)
    bump = ef.function(lambda x: count.assign_add(1) * 0 + x)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: int(bump(np.int32(i))), range(200)))
    assert (results, int(count)) == (list(range(200)), 200)


def test_exported_signatures_share_what_one_assigns_and_freeze_the_rest():
    weight, offset = ef.Variable(2.0, name="weight"), ef.Variable(1.0)

    def train(x, y):
        with ef.GradientTape() as tape:
            loss = ef.reduce_sum((x * weight + offset - y) ** 2)
        weight.assign_sub(0.25 * tape.gradient(loss, weight))
        return {"loss": loss, "count": ef.size(x)}

    spec = ef.TensorSpec(["batch"])
    signatures = {"infer": (lambda x: x * weight + offset, [spec]), "train": (train, [spec, spec])}
    interpreter = ef.Interpreter(compile_program(trace_program(signatures)))
    one = np.ones(1, np.float32)
    results = interpreter.run({"x": one, "y": one * 7}, signature="train")
    assert list(results.items()) == [("loss", 16), ("count", 1)]
    assert (interpreter(one), interpreter.get_state(), float(weight)) == (5, {"weight": 4}, 2)


def test_marks_have_the_same_names_eagerly_and_in_a_graph():
    def twice(x):
        return mark("square", mark("square", x * x) ** 2)

    seen = {}
    with observing(seen.__setitem__):
        twice(ef.constant(3.0))
    assert seen == {"square": 9, "square:1": 81}
    graph = trace_program({"main": (twice, [ef.TensorSpec([])])}).signatures["main"]
    assert [node.output.label.name for node in graph.nodes] == list(seen)


def test_print_shows_the_values_of_every_run_in_order(capsys):
    total = ef.Variable(0)

    @ef.function
    def step(x):
        ef.print("before", total)
        total.assign_add(ef.reduce_sum(x))
        ef.print("after", total, x * 2, sep=": ")
        return x + total

    assert [step(ef.range(n, n + 2)).numpy().tolist() for n in (0, 1)] == [[1, 2], [5, 6]]
    assert capsys.readouterr().err == "before 0\nafter: 1: [0 2]\nbefore 1\nafter: 4: [2 4]\n"


def test_a_name_scope_is_named_in_errors():
    with ef.device("/CPU:0"), ef.name_scope("block"), ef.name_scope("head"):  # noqa: SIM117
        with pytest.raises(ValueError, match='in "block/head"'):
            ef.ones([2]) + ef.ones([3])


@pytest.mark.parametrize("wrap", [ef.function, lambda step: step])
def test_parts_of_a_variable_are_assigned_as_in_numpy(wrap):
    variable, array = ef.Variable(np.zeros((3, 4), np.float32)), np.zeros((3, 4), np.float32)

    def step(row):
        variable[row].assign([1, 2, 3, 4])
        variable[::2, -1].assign(7)
        variable.scatter_nd_add([[0, 0], [0, 0]], [1, 2]).scatter_nd_update([[2, 1]], [9])

    wrap(step)(ef.constant(1))
    array[1], array[::2, -1], array[0, 0], array[2, 1] = [1, 2, 3, 4], 7, 3, 9
    np.testing.assert_equal(variable.numpy(), array)


@pytest.mark.skipif(sys.platform != "linux", reason="counts the threads in /proc")
def test_traces_that_are_not_in_use_hold_no_threads(monkeypatch):
    monkeypatch.setattr(ef.core.native._Settings, "threads", 2)
    weights, calls = ef.Variable(np.ones((512, 512), "float32")), ef.Variable(0)
    step = ef.function(lambda x: (ef.reduce_max(x @ weights), calls.assign_add(1)))
    before = len(os.listdir("/proc/self/task"))
    for rows in [*range(8, 20), 8]:
        assert step(np.ones((rows, 512), "float32"))[0] == 512
    assert len(os.listdir("/proc/self/task")) - before <= 4
    assert (calls, step.experimental_get_tracing_count()) == (13, 12)


def test_a_generator_is_reset_on_each_call():
    generator = ef.random.Generator.from_seed(1)
    draw = ef.function(lambda: generator.reset_from_seed(2) or generator.uniform([]))
    with pytest.warns(UserWarning, match="resetting a Generator"):
        assert draw() == draw() == ef.random.Generator.from_seed(2).uniform([])


@pytest.mark.parametrize("shape", [[], None])
def test_a_trace_keeps_the_python_value_that_it_was_made_for(shape):
    power = ef.function(lambda base, exponent: base**exponent)
    square, ten = power.get_concrete_function(ef.TensorSpec(shape), exponent=2), ef.constant(10.0)
    assert float(square(ten)) == float(square(base=ten)) == float(square(ten, 2)) == 100
    with pytest.raises(TypeError, match="this trace is for the value 2, not 3"):
        square(ten, exponent=3)
