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
