"""Recognising layer and RMS normalization, and softmax, where they are written out."""

from __future__ import annotations

from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Primitive, Value, dims, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    either_order,
    integers_of,
    lies_along_last_axis,
    scalar_of,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape

RULES = Rules()


def _reduced(value: Value, reduction: Primitive) -> tuple[Value, int] | None:
    """(x, first) where the value reduces all of x's axes from `first` on."""
    node = value.made_by(reduction)
    axes = node and integers_of(node.inputs[1])
    if not node or not axes or value.dtype != FLOAT32:
        return None
    x = node.inputs[0]
    listed = {axis % x.ndim for axis in axes}
    trailing = all(a in listed or x.shape[a] == 1 for a in range(min(listed), x.ndim))
    return (x, min(listed)) if trailing else None


def _root_of(value: Value, exponent: float) -> Value | None:
    """x, where the value is x to the power of 0.5 or -0.5."""
    node = value.node
    if node and node.primitive is p.power and scalar_of(node.inputs[1]) == exponent:
        return node.inputs[0]
    if node and node.primitive is p.sqrt and exponent > 0:
        return node.inputs[0]
    if node and node.primitive is p.divide and scalar_of(node.inputs[0]) == 1 and exponent < 0:
        return _root_of(node.inputs[1], 0.5)
    return None


def _mean_square(value: Value | None) -> tuple[Value, int, float] | None:
    """(x, first axis, epsilon) where the value is mean(x * x) + epsilon."""
    node = None if value is None else value.made_by(p.add)
    for mean, other in either_order(node) if node else ():
        found, epsilon = _reduced(mean, p.reduce_mean), scalar_of(other)
        square = found and found[0].made_by(p.multiply)
        if found and square and epsilon is not None and square.inputs[0] is square.inputs[1]:
            return square.inputs[0], found[1], epsilon
    return None


def _uncentered(value: Value, first: int) -> tuple[Value, Value] | None:
    """(x, mean) where the value is x less its mean."""
    node = value.made_by(p.subtract)
    if node and _reduced(node.inputs[1], p.reduce_mean) == (node.inputs[0], first):
        return node.inputs[0], node.inputs[1]
    return None


def _along_rows(primitive: Primitive, x: Value, first: int, **attributes: Any) -> Value:
    """A primitive of the last axis, over all the axes from `first` on."""
    rows = with_shape(x, (*x.shape[:first], dims.product(x.shape[first:])))
    y = primitive(rows, **attributes)
    return y if rows is x else p.reshape(y, p.shape_of(x))


@RULES.on(p.divide, p.multiply)
def divided_by_deviation(node: Node, rewriter: Rewriter) -> Results:
    dividing = node.primitive is p.divide
    for x, other in [node.inputs] if dividing else either_order(node):
        found = _mean_square(_root_of(other, 0.5 if dividing else -0.5))
        if found and found[0] is x and x.shape == node.output.shape:
            _, first, epsilon = found
            centered = _uncentered(x, first)
            source = centered[0] if centered else x
            return _along_rows(p.layer_norm, source, first, epsilon=epsilon, center=bool(centered))
    return None


def _factors(value: Value, depth: int = 3) -> tuple[list[Value], int]:
    """The values whose product this is, and its sign."""
    node = value.made_by(p.multiply, p.negate) if depth else None
    if node is None:
        return [value], 1
    found: list[Value] = []
    sign = -1 if node.primitive is p.negate else 1
    for operand in node.inputs:
        more, turn = _factors(operand, depth - 1)
        found, sign = found + more, sign * turn
    return found, sign


def _terms(value: Value, depth: int = 2) -> list[tuple[Value, int]]:
    node = value.made_by(p.add, p.subtract) if depth else None
    if node is None:
        return [(value, 1)]
    sign = 1 if node.primitive is p.add else -1
    first, second = (_terms(x, depth - 1) for x in node.inputs)
    return first + [(x, sign * turn) for x, turn in second]


@RULES.on(p.add, p.subtract)
def scaled_and_shifted(node: Node, rewriter: Rewriter) -> Results:
    """TensorFlow's form: x * s + (bias - mean * s), where s is gain / deviation."""
    for product, rest in either_order(node) if node.primitive is p.add else [node.inputs]:
        step = product.made_by(p.multiply)
        for x, scale in either_order(step) if step else ():
            factors, sign = _factors(scale, 1)
            roots = [(f, found) for f in factors if (found := _mean_square(_root_of(f, -0.5)))]
            if len(roots) != 1 or sign < 0 or x.shape != node.output.shape:
                continue
            root, (centered, first, epsilon) = roots[0]
            source = _uncentered(centered, first)
            if not source or source[0] is not x:
                continue
            outer = 1 if node.primitive is p.add else -1
            terms = [(term, turn * outer) for term, turn in _terms(rest, 1)]
            wanted = sorted(map(id, [source[1], *factors]))
            for place, (term, turn) in enumerate(terms):
                parts, flipped = _factors(term)
                if sorted(map(id, parts)) == wanted and turn * flipped < 0:
                    y: Any = _along_rows(p.layer_norm, x, first, epsilon=epsilon)
                    for gain in factors:
                        y = y if gain is root else y * gain
                    for bias, direction in terms[:place] + terms[place + 1 :]:
                        y = y + bias if direction > 0 else y - bias
                    return y
    return None


@RULES.on(p.multiply, p.add)
def gain_and_bias(node: Node, rewriter: Rewriter) -> Results:
    place = 1 if node.primitive is p.multiply else 2
    for x, vector in either_order(node):
        norm = rewriter.sole(x, p.layer_norm)
        if not norm or any(operand is not None for operand in norm.inputs[place:]):
            continue
        if lies_along_last_axis(vector, x.shape) and vector.shape[-1:] == x.shape[-1:]:
            operands = list(norm.inputs)
            operands[place] = with_shape(vector, x.shape[-1:])
            with layer(norm.layer):
                return apply(norm, operands)
    return None


@RULES.on(p.divide)
def written_out_softmax(node: Node, rewriter: Rewriter) -> Results:
    """exp(x - max(x)) / sum(exp(x - max(x)))"""
    powers, total = node.inputs
    found, exponential = _reduced(total, p.reduce_sum), powers.made_by(p.exp)
    shifted = exponential and exponential.inputs[0].made_by(p.subtract)
    if not found or not shifted or found[0] is not powers:
        return None
    x, largest = shifted.inputs
    return (
        _along_rows(p.softmax, x, found[1])
        if _reduced(largest, p.reduce_max) == (x, found[1])
        else None
    )
