"""The runtime writes new values of variables over the old. No program may be able to tell."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow.core import scan

START = np.arange(1200, dtype=np.float32).reshape(30, 40) / 64


def exchange(a, b, x):
    first, second = a * 2 + 1, b * 3 - 1
    a.assign(second)
    b.assign(first)


def keep_the_old_value(a, b, x):
    old = a.read_value()
    a.assign(a * 0.5 + x)
    b.assign(old)
    return old


def give_a_view_of_the_old_value(a, b, x):
    old = ef.reshape(a, [-1])
    a.assign(a * 0.5 + x)
    return old, a.read_value()


def read_a_row_of_oneself(a, b, x):
    a.assign(a * 0.5 + a[:1])


def exchange_the_halves(a, b, x):
    a.assign(ef.concat([a[:, 20:] + 1, a[:, :20] * 2], 1))


def read_after_the_write(a, b, x):
    new = a * 0.5 + 1
    b.assign(new * b - a)
    a.assign(new)


def share_one_value(a, b, x):
    b.assign(a.assign(a * 0.5 + b))


def pass_through_a_branch(a, b, x):
    row = ef.cond(x[0, 0] < 99, lambda: a[:1], lambda: b[:1])
    a.assign(a * 0.5 + row)


def carry_and_emit(a, b, x):
    def step(first, second, row):
        new = first * 0.5 + row
        return new, first, new, second, new

    first, second, *rows = scan(step, [a[0], b[0]], [x])
    a.assign(rows[0] + rows[1] * first)
    b.assign(rows[2] * 0.5 - second)


@pytest.mark.parametrize(
    "step",
    [
        *(exchange, keep_the_old_value, give_a_view_of_the_old_value, read_a_row_of_oneself),
        *(exchange_the_halves, read_after_the_write, share_one_value, pass_through_a_branch),
        carry_and_emit,
    ],
)
def test_traced_updates_are_the_eager_ones(step):
    def history(function):
        a, b = ef.Variable(START), ef.Variable(-START)
        given = [ef.nest.flatten(function(a, b, ef.constant(START + n))) for n in range(3)]
        return [y.numpy() for y in ef.nest.flatten([given, a, b]) if y is not None]

    np.testing.assert_equal(history(ef.function(step)), history(step))


def test_an_argument_may_be_a_view_of_the_variable():
    a = ef.Variable(START)
    step = ef.function(lambda row: a.assign(a * 2 + row))
    step(a.fetch()[0])
    np.testing.assert_equal(a.numpy(), START * 2 + START[0])


def test_a_step_that_fails_changes_no_variable():
    a = ef.Variable(START)

    @ef.function
    def step(x, index):
        a.assign(a * 2 + 1)
        return ef.gather(x, index)

    step(START, np.array([1]))
    with pytest.raises(ValueError, match="99"):
        step(START, np.array([99]))
    np.testing.assert_equal(a.numpy(), START * 2 + 1)


def random_step(seed):
    """Reads, writes, views and loops in any order, with arithmetic that NumPy rounds alike."""

    def step(a, b, x):
        random, values = np.random.default_rng(seed), [a.read_value(), b.read_value(), x]

        def some(values=values):
            return values[random.integers(len(values))]

        def looped(first, second):
            picks = random.integers(5, size=4)

            def body(left, right, row):
                inner = [left, right, row, left * 0.5 + row, (right - row) * 0.25]
                return [inner[pick] for pick in picks]

            left, right, *rows = scan(body, [first[0], second[1]], [first], reverse=seed % 2 == 1)
            values.extend([*rows, ef.broadcast_to(left + right, first.shape)])
            return rows[0]

        actions = [
            *[lambda u, v: u * 0.5 + v * 0.25, lambda u, v: ef.where(u < v, u, v - 1)] * 2,
            lambda u, v: ef.reshape(ef.reshape(u, [-1]), v.shape),
            lambda u, v: u * 0.5 - v[2:3],
            lambda u, v: ef.concat([u[:, 20:] + 1, v[:, :20] * 0.5], 1),
            lambda u, v: some([a, b]).assign(u).read_value(),
            looped,
        ]
        for _ in range(random.integers(2, 9)):
            values.append(some(actions)(some(), some()))
        a.assign(values[-1])
        b.assign(some(values[-3:]))
        return some()

    return step


@pytest.mark.parametrize("seed", range(40))
def test_random_updates_are_the_eager_ones(seed):
    test_traced_updates_are_the_eager_ones(random_step(seed))
