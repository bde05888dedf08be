import numpy as np
import pytest

import edgeflow as ef
from edgeflow.core import scan
from edgeflow_converter import primitives as p

both_ways = pytest.mark.parametrize("wrap", [lambda f: f, ef.function], ids=["eager", "traced"])


def derivative(function):
    def differentiated(x):
        with ef.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return differentiated


def fourth_power_by_scan(x):
    return scan(lambda y, _: [y * x], [x], [ef.range(3)])[0]


def fourth_power_by_while(x):
    return ef.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (0, x))[1]


def fourth_power_by_cond(x):
    return ef.cond(x > 0, lambda: x**4, lambda: -x)


def fourth_power_by_nested_scans(x):
    return scan(lambda y, _: scan(lambda z, _: [z * x], [y], [ef.range(2)]), [1.0], [ef.range(2)])[
        0
    ]


@both_ways
@pytest.mark.parametrize(
    "function",
    [
        fourth_power_by_scan,
        fourth_power_by_while,
        fourth_power_by_cond,
        fourth_power_by_nested_scans,
    ],
)
def test_nested_tapes_give_higher_derivatives(wrap, function):
    for expected in 32, 48, 48:
        function = derivative(function)
        assert float(wrap(function)(ef.constant(2.0))) == pytest.approx(expected)


@both_ways
def test_only_trainable_and_watched_sources_have_gradients(wrap):
    used, unused, frozen = ef.Variable(3.0), ef.Variable([1.0]), ef.Variable(2.0, trainable=False)

    def gradients(x):
        with ef.GradientTape(persistent=True) as tape:
            y = used * used * frozen * x
        sources = {"used": used, "others": [unused, frozen, x]}
        return tape.gradient(y, sources), tape.gradient(y, unused, unconnected_gradients="zero")

    found, zero = wrap(gradients)(ef.constant(5.0))
    assert (found["used"], found["others"], zero.numpy().tolist()) == (60, [None] * 3, [0])


@both_ways
def test_a_gradient_uses_the_value_that_was_read(wrap):
    variable = ef.Variable(3.0)

    def gradient():
        with ef.GradientTape() as tape:
            y = variable * variable
            variable.assign(y)
            y = y + variable * variable
        return tape.gradient(y, variable)

    assert wrap(gradient)() == 2 * 3 + 2 * 9


def test_a_tape_is_spent_unless_persistent_and_sees_into_functions():
    x = ef.Variable(3.0)
    with ef.GradientTape() as tape:
        y = ef.function(ef.square)(x)
        with tape.stop_recording():
            unseen = x * 100
        y = y + unseen
    assert tape.gradient(y, x) == 6
    with pytest.raises(RuntimeError, match="persistent"):
        tape.gradient(y, x)


@ef.custom_gradient
def rounded(x):
    return ef.round(x), lambda upstream: upstream * x


@both_ways
@pytest.mark.parametrize(
    ("function", "expected"),
    [(lambda x: x * ef.stop_gradient(x), 1.25), (lambda x: rounded(x * 2), 5)],
)
def test_stopped_and_custom_gradients_hold_within_loops_too(wrap, function, expected):
    x = ef.constant([1.25, 1.25])
    for each in function, lambda x: ef.map_fn(function, x):
        assert wrap(derivative(each))(x).numpy().tolist() == [expected] * 2


@both_ways
def test_a_custom_gradient_gives_those_of_its_variables(wrap):
    weight = ef.Variable(2.0)

    @ef.custom_gradient
    def scaled(x):
        return x * weight, lambda upstream, variables: (upstream * 10, [upstream * x * 100])

    def gradients(x):
        with ef.GradientTape() as tape:
            tape.watch(x)
            y = scaled(x)
        return tape.gradient(y, [x, weight])

    assert wrap(gradients)(ef.constant(3.0)) == [10, 300]


@both_ways
def test_jacobian(wrap):
    def jacobian(x):
        with ef.GradientTape() as tape:
            tape.watch(x)
            y = ef.cumsum(x * x)
        return tape.jacobian(y, x)

    assert wrap(jacobian)(ef.constant([1.0, 2.0])).numpy().tolist() == [[2, 0], [2, 4]]


@both_ways
def test_ties_go_as_in_tensorflow(wrap):
    def gradient(function, x):
        return wrap(derivative(function))(ef.constant(x, ef.float32)).numpy().ravel().tolist()

    assert gradient(ef.reduce_max, [1, 3, 3]) == [0, 0.5, 0.5]
    assert gradient(ef.nn.relu, [-1, 0, 1]) == [0, 0, 1]
    assert gradient(lambda x: ef.nn.max_pool2d(x, 2, 2, "SAME"), np.zeros((1, 1, 3, 1))) == [
        1,
        0,
        1,
    ]


def test_a_recurrence_runs_once_each_way_with_its_weight_gradient_outside():
    weights = ef.Variable(np.eye(4, dtype=np.float32))

    @ef.function
    def step(items):
        with ef.GradientTape() as tape:
            (last,) = scan(lambda h, x: [ef.tanh(x + h @ weights)], [items[0]], [items])
        return last, tape.gradient(last, weights)

    graph = step.get_concrete_function(ef.TensorSpec([None, None, 4])).recording.graph
    bodies = [node.attributes["body"] for node in graph.nodes if node.primitive is p.scan]
    assert [sum(node.primitive is p.matmul for node in body.nodes) for body in bodies] == [1, 1]


@pytest.mark.parametrize("wrap", [ef.function, lambda step: step])
def test_batch_jacobian_has_each_rows_derivatives(wrap):
    x, weights = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)

    def derivatives(x):
        with ef.GradientTape() as tape:
            tape.watch(x)
            y = (x * x) @ weights
        return tape.batch_jacobian(y, x)

    np.testing.assert_allclose(wrap(derivatives)(ef.constant(x)), 2 * x[:, None] * weights.T)
