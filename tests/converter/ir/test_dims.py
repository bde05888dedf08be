"""Symbolic sizes, against the same arithmetic on numbers."""

import itertools
import operator
import random

import pytest

from edgeflow_converter.ir import dims

N, M = dims.symbol("n"), dims.symbol("m")
SIZES = list(itertools.product([0, 1, 2, 3, 5, 8, 13], repeat=2))
# Each operation on dimensions, and on numbers. Those with a divisor take a positive number.
BINARY = [
    *[(function, function) for function in (operator.add, operator.sub, operator.mul)] * 2,
    (dims.minimum, min),
    (dims.maximum, max),
]
DIVIDING = [
    (dims.floor_divide, operator.floordiv),
    (dims.ceil_divide, lambda a, b: -(-a // b)),
    (dims.truncated_quotient, lambda a, b: int(a / b)),
]


def random_formulas(count):
    """Dimensions, each with its value for every pair of sizes."""
    rng = random.Random(0)
    leaves = [(N, [n for n, _ in SIZES]), (M, [m for _, m in SIZES])] * 3
    leaves += [(number, [number] * len(SIZES)) for number in (-3, -1, 0, 1, 2, 4)]

    def formula(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(leaves)
        a, values = formula(depth - 1)
        if rng.random() < 0.3:
            (symbolic, numeric), b = rng.choice(DIVIDING), rng.randint(1, 4)
            result = symbolic(a, b)
            return (a, values) if result is None else (result, [numeric(x, b) for x in values])
        (symbolic, numeric), (b, others) = rng.choice(BINARY), formula(depth - 1)
        return symbolic(a, b), list(map(numeric, values, others))

    return [formula(3) for _ in range(count)]


def test_what_is_known_of_a_dimension_holds_for_every_size():
    formulas, seen = random_formulas(3000), {}
    for dim, values in formulas:
        assert seen.setdefault(dim, values) == values, dim
        assert not isinstance(dim, int) or set(values) == {dim}
        assert not dims.never_negative(dim) or min(values) >= 0, dim
    assert 500 < len(seen) < len(formulas)
    for (a, left), (b, right) in itertools.pairwise(formulas):
        assert dims.may_equal(a, b) or not any(map(operator.eq, left, right)), (a, b)
        if (quotient := dims.exact_quotient(a, b)) is not None:
            assert quotient * b == a


def test_polynomials_cancel_and_divide():
    assert (N + 1) * (N - 1) - N * N == -1
    assert dims.floor_divide(N * M * 12 + N * 4, N * 4) == M * 3 + 1
    assert dims.exact_quotient(N + 1, 2) is None


def test_the_length_of_a_strided_window_as_pytorch_writes_it_is_a_size():
    assert dims.never_negative(dims.truncated_quotient(N - 3, 2) + 1)
    assert not dims.never_negative(dims.truncated_quotient(N - 3, 2))


@pytest.mark.parametrize(
    ("sizes", "expected"), [((1, N), N), ((N, 3, M), 3), ((2, 3), None), ((0, 1), 0), ((), 1)]
)
def test_broadcasting(sizes, expected):
    assert dims.broadcast(sizes) == expected


def test_two_free_sizes_broadcast_to_one_that_is_neither():
    both = dims.broadcast((N, M))
    assert both not in (N, M)
    assert dims.broadcast((M, both)) == dims.broadcast((M, N)) == both


def test_a_name_that_looks_like_a_formula_is_not_that_formula():
    half = dims.floor_divide(N, 2)
    assert dims.symbol(repr(half)) != half
    assert dims.unknown() != dims.unknown()
