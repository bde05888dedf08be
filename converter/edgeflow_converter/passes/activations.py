"""Recognising activation functions that an exporter wrote out as arithmetic."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    clamp_bounds,
    either_order,
    is_relu,
    near,
    scalar_of,
    scaled,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives import Activation

# A polynomial in x and in a gate, which is a function of x such as sigmoid(x). It maps (the power
# of x, the power of the gate) to a coefficient: {(1, 0): 0.5, (1, 1): 0.5} is 0.5x + 0.5x * gate.
Polynomial: TypeAlias = dict[tuple[int, int], float]
_ARITHMETIC = (p.add, p.subtract, p.multiply, p.divide, p.negate)
_DEEPEST_FORMULA = 6
_ONE, _X, _CUBE, _GATE, _GATED = (0, 0), (1, 0), (3, 0), (0, 1), (1, 1)
_TANH_SLOPE = math.sqrt(2 / math.pi)

RULES = Rules()


def _activation(x: Value, kind: Activation, alpha: float = 0.0, beta: float = 0.0) -> Value:
    return p.activation(x, activation=kind, alpha=alpha, beta=beta)


def _polynomial(
    value: Value, x: Value, gate: Value | None = None, depth: int = _DEEPEST_FORMULA
) -> Polynomial | None:
    if value is x or value is gate:
        return {_X if value is x else _GATE: 1.0}
    if (number := scalar_of(value)) is not None:
        return {_ONE: number}
    node = value.made_by(*_ARITHMETIC)
    if node is None or not depth:
        return None
    parts = []
    for operand in node.inputs:
        if (part := _polynomial(operand, x, gate, depth - 1)) is None:
            return None
        parts.append(part)
    first, second = parts[0], parts[-1]
    if node.primitive is p.negate:
        return {powers: -factor for powers, factor in first.items()}
    if node.primitive is p.divide:
        divisor = second.get(_ONE) if len(second) == 1 else None
        return {powers: factor / divisor for powers, factor in first.items()} if divisor else None
    total: Polynomial = {}
    if node.primitive is p.multiply:
        for ((i, j), a), ((k, m), b) in itertools.product(first.items(), second.items()):
            total[i + k, j + m] = total.get((i + k, j + m), 0) + a * b
        return total
    sign = 1 if node.primitive is p.add else -1
    return {key: first.get(key, 0) + sign * second.get(key, 0) for key in first | second}


def _equals(found: Polynomial | None, wanted: Polynomial) -> bool:
    if found is None or found.keys() != wanted.keys():
        return False
    return all(near(found[key], wanted[key]) for key in wanted)


def _below(value: Value, depth: int) -> Iterator[Value]:
    """The value, and those that it is made of by arithmetic, nearest first."""
    level = [value]
    for _ in range(depth + 1):
        yield from level
        nodes = [node for each in level if (node := each.made_by(*_ARITHMETIC))]
        level = list(dict.fromkeys(x for node in nodes for x in node.inputs if x.array is None))


def _gated_forms(gate: Node) -> Iterator[tuple[Activation, Polynomial, Polynomial]]:
    """The activations that have this gate: (kind, the gate's operand, the whole formula)."""
    kind = gate.attributes.get("activation")
    if gate.primitive is p.erf:
        for sign in 1, -1:
            yield Activation.GELU, {_X: sign * math.sqrt(0.5)}, {_X: 0.5, _GATED: sign * 0.5}
    elif kind == Activation.TANH:
        inner = {_X: _TANH_SLOPE, _CUBE: 0.044715 * _TANH_SLOPE}
        yield Activation.GELU_TANH, inner, {_X: 0.5, _GATED: 0.5}
    elif kind == Activation.SIGMOID:
        yield Activation.SWISH, {_X: 1}, {_GATED: 1}
    elif kind == Activation.HARD_SIGMOID:
        if near(gate.attributes["alpha"], 1 / 6) and near(gate.attributes["beta"], 0.5):
            yield Activation.HARD_SWISH, {_X: 1}, {_GATED: 1}
    elif clamp_bounds(gate.output) == (0, 6):
        yield Activation.HARD_SWISH, {_X: 1, _ONE: 3}, {_GATED: 1 / 6}


@RULES.on(p.multiply, p.divide, p.add)
def gated(node: Node, rewriter: Rewriter) -> Results:
    y = node.output
    if y.dtype != FLOAT32:
        return None
    for gate in _below(y, 4):
        if not gate.node or gate.node.primitive not in (p.erf, p.activation):
            continue
        operand = gate.node.operands.x
        for kind, inner, outer in _gated_forms(gate.node):
            for x in _below(operand, _DEEPEST_FORMULA if _CUBE in inner else 2):
                found = x.shape == y.shape and _equals(_polynomial(operand, x), inner)
                if found and _equals(_polynomial(y, x, gate), outer):
                    return _activation(x, kind)
    return None


@RULES.on(p.multiply)
def gated_by_function(node: Node, rewriter: Rewriter) -> Results:
    """Mish, and QuickGELU's x * sigmoid(a * x), whose factors then go into the products nearby."""
    for x, other in either_order(node):
        gate = rewriter.sole(other, p.activation)
        if gate is None or x.dtype != FLOAT32:
            continue
        kind, inner = gate.attributes["activation"], gate.operands.x.made_by(p.activation)
        before = inner.attributes["activation"] if inner and inner.operands.x is x else None
        if (before, kind) == (Activation.SOFTPLUS, Activation.TANH):
            return _activation(x, Activation.MISH)
        multiple = scaled(gate.operands.x) if kind == Activation.SIGMOID else None
        if multiple and multiple.x is x and 1 < multiple.factor < 2:
            return _activation(gate.operands.x, Activation.SWISH) / multiple.factor
    return None


def _as_line(value: Value, rewriter: Rewriter) -> tuple[Value, float, float]:
    """(x, a, b) where the value is a * x + b. x is the value itself if there is no other."""
    x, slope, offset = value, 1.0, 0.0
    while node := rewriter.sole(x, *_ARITHMETIC):
        variables = [operand for operand in node.inputs if scalar_of(operand) is None]
        line = len(variables) == 1 and _polynomial(x, variables[0])
        if not line or variables[0].shape != x.shape or not all(map(math.isfinite, line.values())):
            break
        x, slope, offset = variables[0], slope * line[_X], offset + slope * line.get(_ONE, 0)
    return x, slope, offset


@RULES.on(p.multiply, p.divide)
def scaled_clamp(node: Node, rewriter: Rewriter) -> Results:
    """relu6(x + 3) / 6, and other ways to write a hard sigmoid."""
    found = scaled(node.output)
    clamp = rewriter.sole(found.x, p.activation) if found else None
    bounds = clamp_bounds(clamp.output) if clamp else None
    if not found or not clamp or not bounds:
        return None
    low, high = bounds
    if low != 0 or not near(high * found.factor, 1):
        return None
    x, slope, offset = _as_line(clamp.operands.x, rewriter)
    return _activation(x, Activation.HARD_SIGMOID, slope * found.factor, offset * found.factor)


@RULES.on(p.activation)
def clamped(node: Node, rewriter: Rewriter) -> Results:
    x, outer = node.operands.x, clamp_bounds(node.output)
    if outer == (-math.inf, math.inf) or node.attributes["activation"] == Activation.NONE:
        return x
    inner = clamp_bounds(x)
    if outer and inner and x.node and not any(map(math.isnan, inner + outer)):
        low, high = (min(max(bound, outer[0]), outer[1]) for bound in inner)
        return _activation(x.node.operands.x, Activation.CLAMP, low, high)
    if outer == (0, 1) and x.dtype == FLOAT32:
        first, slope, offset = _as_line(x, rewriter)
        if first is not x:
            return _activation(first, Activation.HARD_SIGMOID, slope, offset)
    return None


@RULES.on(p.maximum, p.minimum)
def bounded(node: Node, rewriter: Rewriter) -> Results:
    for x, other in either_order(node):
        bound, multiple = scalar_of(other), scaled(other)
        if x.dtype != FLOAT32 or x.shape != node.output.shape:
            continue
        if bound is not None and not math.isnan(bound):
            bounds = (bound, math.inf) if node.primitive is p.maximum else (-math.inf, bound)
            return _activation(x, Activation.CLAMP, *bounds)
        if (
            node.primitive is p.maximum
            and multiple
            and multiple.x is x
            and 0 < multiple.factor <= 1
        ):
            return _activation(x, Activation.LEAKY_RELU, multiple.factor)
    return None


@RULES.on(p.select)
def chosen_slope(node: Node, rewriter: Rewriter) -> Results:
    """x where it is positive, and a multiple of it elsewhere."""
    test = node.operands.condition.made_by(p.less, p.less_equal)
    if test is None or node.output.dtype != FLOAT32:
        return None
    smaller, larger = test.operands.x, test.operands.y
    if_true, if_false = node.operands.x, node.operands.y
    # select(x < 0, slope * x, x), or select(0 < x, x, slope * x).
    forms = (smaller, larger, if_true, if_false), (larger, smaller, if_false, if_true)
    for x, zero, if_negative, if_positive in forms:
        product = if_negative.made_by(p.multiply)
        if scalar_of(zero) == 0 and zero.ndim <= x.ndim and product and if_positive is x:
            for same, slope in either_order(product):
                if same is x and slope.array is not None and math.isfinite(slope.array.sum()):
                    return p.prelu(x, slope)
    return None


@RULES.on(p.add)
def two_relus(node: Node, rewriter: Rewriter) -> Results:
    """Keras writes PReLU as relu(x) + -slope * relu(-x)."""
    for positive, other in either_order(node):
        product = other.made_by(p.multiply)
        if not product or not positive.node or not is_relu(positive):
            continue
        x = positive.node.operands.x
        for negative, slope in either_order(product):
            multiple = negative.node and is_relu(negative) and scaled(negative.node.operands.x)
            if multiple == (x, -1) and slope.array is not None and math.isfinite(slope.array.sum()):
                return p.prelu(x, -slope)
    return None


@RULES.on(p.prelu)
def single_slope(node: Node, rewriter: Rewriter) -> Results:
    x, slope = node.operands.x, scalar_of(node.operands.y)
    if slope is None or x.dtype != FLOAT32 or x.shape != node.output.shape:
        return None
    return _activation(x, Activation.LEAKY_RELU, slope)
