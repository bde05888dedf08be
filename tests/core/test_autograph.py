"""Python's control flow on traced tensors gives what it gives when the function runs eagerly."""

import numpy as np
import pytest

import edgeflow as ef

TOTAL = ef.Variable(0.0)


def branches(x):
    if ef.reduce_sum(x) > 4 and not x[0] > 2:
        y = x * 2
    elif x[0] < 0 or x[1] < 0:
        y = -x
    else:
        y = x + 1
    return y if y[0] > 0 else y - 10


def early_return(x):
    if x[0] > 1:
        return x * 3
    return helper(x)


def helper(x):
    while ef.reduce_sum(ef.abs(x)) < 50:
        x = x * 2
    return x


def loop_with_jumps(x):
    total, count = 0.0, 0
    for value in x:
        if value < 0:
            continue
        if value > 2:
            break
        total += value
        count += 1
    return total, count


def python_loop_with_a_traced_break(x):
    for scale in (2.0, 3.0, 5.0):
        if x[0] > 3:
            break
        x = x * scale
    return x


def traced_range(x):
    total = 0
    for i in range(len(x) - 1, 0, -2):
        total += i
    return total


def running_sums(x):
    sums, total = ef.TensorArray(ef.float32, size=0, dynamic_size=True), ef.zeros([2])
    for i in ef.range(ef.shape(x)[0]):
        total += x[i]
        sums = sums.write(i, total)
    return sums.stack()


def assigns_a_variable(x):
    TOTAL.assign(0.0)
    for value in x:
        if value > 0:
            TOTAL.assign_add(value)
    return TOTAL + 0.0


@pytest.mark.parametrize(
    "function",
    [
        branches,
        early_return,
        loop_with_jumps,
        python_loop_with_a_traced_break,
        traced_range,
        running_sums,
        assigns_a_variable,
    ],
)
def test_one_trace_serves_every_way_through(function):
    traced = ef.function(function, input_signature=[ef.TensorSpec([None])])
    for values in [1, 2, 3], [-1, 0.5, 1, 4, 1], [3, 3], [0.5, 1]:
        x = ef.constant(values, "float32")
        np.testing.assert_allclose(np.array(traced(x)), np.array(function(x)))
    assert traced.experimental_get_tracing_count() == 1


class Clipped(ef.keras.layers.Dense):
    def call(self, inputs):
        y = super().call(inputs)
        if ef.reduce_max(y) > 1:
            y = y / ef.reduce_max(y)
        return y


def test_a_layer_that_branches_trains_and_converts(tmp_path):
    ef.keras.utils.set_random_seed(0)
    model = ef.keras.Sequential([ef.keras.Input((3,)), Clipped(2)])
    x = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32) * 3
    model.compile("sgd", "mse")
    losses = model.fit(x, x[:, :2] / 9, epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    ef.convert(model, tmp_path / "model.eflow")
    assert ef.verify(model, tmp_path / "model.eflow", [x, x / 100]).passed


def test_a_tensor_array_goes_through_while_loop():
    def squares(count):
        def body(i, found):
            return i + 1, found.write(i, i * i)

        initial = (0, ef.TensorArray(ef.int32, size=count))
        return ef.while_loop(lambda i, _: i < count, body, initial)[1].stack()

    for function in squares, ef.function(squares):
        assert function(ef.constant(4)).numpy().tolist() == [0, 1, 4, 9]


def one_sided(x):
    if x > 0:
        y = x
    return y


def grows_a_list(x):
    items = []
    while x < 3:
        x, items = x + 1, [*items, x]
    return items


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (one_sided, "`y` must have a value in both branches"),
        (grows_a_list, "`items` must be tensors of one structure"),
    ],
)
def test_what_no_graph_can_do_is_named(function, message):
    with pytest.raises(TypeError, match=message):
        ef.function(function)(ef.constant(1))


def appends(x):
    seen = []
    for value in x:
        if value > 0:
            seen.append(1)
    return len(seen)


def test_changing_a_list_in_a_traced_branch_is_refused():
    with pytest.raises(TypeError, match="cannot append to a list"):
        ef.function(appends)(ef.constant([1, -1, 1]))


def test_printing_in_a_branch_runs_eagerly(capsys):
    @ef.function
    def report(x):
        if x > 0:
            ef.print("positive")

    with pytest.warns(UserWarning, match="runs eagerly"):
        report(ef.constant(1))
    report(ef.constant(-1))
    assert capsys.readouterr().err == "positive\n"
