"""NumPy's matmul and einsum."""

from __future__ import annotations

import re
from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import AnyOperand, Operand


def matmul(a: AnyOperand, b: Operand) -> AnyOperand:
    """A vector counts as a row on the left and as a column on the right."""
    y = p.matmul(
        arrays.expand_dims(a, 0) if a.ndim == 1 else a,
        arrays.expand_dims(b, 1) if b.ndim == 1 else b,
    )
    added_axes = [axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1]
    return arrays.squeeze(y, *added_axes)


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """One character for each axis. Those under an ellipsis get digits, counted from the last."""
    text, term = "".join(equation.split()), r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
    left, arrow, right = text.partition("->")
    terms = left.split(",")
    if not all(re.fullmatch(term, each) for each in (*terms, right)) or len(terms) != len(ranks):
        raise OperandError(f'"{equation}" is not an equation of {len(ranks)} operands')
    spans = [rank - len(t) + 3 if "..." in t else 0 for t, rank in zip(terms, ranks, strict=True)]

    def spelled(term: str, span: int) -> str:
        return term.replace("...", "".join(map(str, reversed(range(span)))))

    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    inputs, output = list(map(spelled, terms, spans)), spelled(right, max(spans))
    if [len(each) for each in inputs] != list(ranks):
        raise OperandError(f'"{equation}" does not fit operands of {list(ranks)} axes')
    if len(set(output)) < len(output) or not set(output) <= set("".join(inputs)):
        raise OperandError(f'the result of "{equation}" repeats a letter or has a new one')
    return inputs, output


def _ordered(x: AnyOperand, term: str, order: str) -> AnyOperand:
    return arrays.transpose(x, [term.index(letter) for letter in order])


def _simplified(x: AnyOperand, term: str, needed: str) -> tuple[AnyOperand, str]:
    """With the diagonal of repeated letters taken, and what is not `needed` summed."""
    while letter := next((c for c in term if term.count(c) > 1), None):
        first = term.index(letter)
        pair = [first, term.index(letter, first + 1)]
        rest = [axis for axis in range(len(term)) if axis not in pair]
        places = p.iota(arrays.size(x, first))
        x = p.gather_nd(arrays.transpose(x, pair + rest), arrays.stack([places, places], 1))
        term = letter + "".join(term[axis] for axis in rest)
    if summed := [axis for axis, c in enumerate(term) if c not in needed]:
        x = arrays.reduce(p.reduce_sum, x, summed)
    return x, "".join(c for c in term if c in needed)


def _contract(
    a: AnyOperand, left: str, b: AnyOperand, right: str, needed: str
) -> tuple[AnyOperand, str]:
    # A summed axis of size 1 broadcasts, so the other operand is summed over it alone.
    single = {
        c for x, t in ((a, left), (b, right)) for c, s in zip(t, x.shape, strict=True) if s == 1
    }
    shared = "".join(c for c in left if c in right and c not in single)
    (a, left), (b, right) = (_simplified(x, t, needed + shared) for x, t in ((a, left), (b, right)))
    batch = "".join(c for c in left if c in right and c in needed)
    inner = "".join(c for c in shared if c not in needed)
    rows, columns = ("".join(c for c in t if c not in batch + inner) for t in (left, right))

    def sizes(x: Operand, term: str, letters: str) -> Sequence[Size]:
        return [arrays.size(x, term.index(letter)) for letter in letters]

    def matrices(x: AnyOperand, term: str, first: str, second: str) -> AnyOperand:
        sides = (arrays.size_product(sizes(x, term, letters)) for letters in (first, second))
        ordered = _ordered(x, term, batch + first + second)
        return arrays.reshape(ordered, [*sizes(x, term, batch), *sides])

    y = matrices(a, left, rows, inner) @ matrices(b, right, inner, columns)
    shape = [*arrays.sizes(y)[:-2], *sizes(a, left, rows), *sizes(b, right, columns)]
    return arrays.reshape(y, shape), batch + rows + columns


def einsum(equation: str, *operands: AnyOperand) -> AnyOperand:
    """Operands are contracted from left to right, each pair by one matrix product."""
    terms, output = _parse(equation, [x.ndim for x in operands])
    y, term = _simplified(operands[0], terms[0], output + "".join(terms[1:]))
    for place in range(1, len(operands)):
        needed = output + "".join(terms[place + 1 :])
        y, term = _contract(
            y, term, *_simplified(operands[place], terms[place], needed + term), needed
        )
    return _ordered(y, term, output)
