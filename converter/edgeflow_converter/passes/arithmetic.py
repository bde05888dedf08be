"""Identities of arithmetic. Each holds for every operand, infinities and NaN included."""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    either_order,
    operand_orders,
    parameters_of,
    scalar_of,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

# float32 holds every integer up to this one.
_EXACT_IN_FLOAT32 = 1 << 24
# With fewer, the cast of the indices would cost much of what the faster comparison saves.
_MANY_CLASSES = 8

RULES = Rules()


def _is_neutral(node: Node, value: Value) -> bool:
    number = scalar_of(value)
    if number is None:
        return False
    if node.primitive in (p.multiply, p.divide, p.power):
        return number == 1
    if node.primitive is p.bitwise_and:
        return number is True
    # -0 + 0 is 0, so of the two zeros only one is neutral for floats.
    wanted = -1 if node.primitive is p.add and value.dtype.kind == "f" else 1
    return number == 0 and math.copysign(1, number) == wanted


@RULES.on(p.add, p.subtract, p.multiply, p.divide, p.power, p.bitwise_and, p.bitwise_or)
def neutral_operand(node: Node, rewriter: Rewriter) -> Results:
    for x, other in operand_orders(node):
        if _is_neutral(node, other) and x.shape == node.output.shape:
            return x
    return None


@RULES.on(p.power)
def small_power(node: Node, rewriter: Rewriter) -> Results:
    x, exponent = node.operands.x, node.operands.y
    if x.shape != node.output.shape:
        return None
    power = scalar_of(exponent)
    if power == 2:
        return x * x
    return x * x * x if power == 3 else None


@RULES.on(p.negate, p.bitwise_not)
def twice_inverted(node: Node, rewriter: Rewriter) -> Results:
    inner = node.operands.x.made_by(node.primitive)
    return inner.operands.x if inner else None


@RULES.on(p.add)
def add_negated(node: Node, rewriter: Rewriter) -> Results:
    for x, other in either_order(node):
        if inner := other.made_by(p.negate):
            return p.subtract(x, inner.operands.x)
    return None


@RULES.on(p.select)
def known_choice(node: Node, rewriter: Rewriter) -> Results:
    condition, if_true, if_false = node.operands.condition, node.operands.x, node.operands.y
    if inner := condition.made_by(p.bitwise_not):
        return p.select(inner.operands.x, if_false, if_true)
    flags = condition.array
    if if_true is if_false or (flags is not None and flags.all()):
        chosen = if_true
    elif flags is not None and not flags.any():
        chosen = if_false
    else:
        return None
    return chosen if chosen.shape == node.output.shape else None


def _holds_every_value(narrow: np.dtype, wide: np.dtype) -> bool:
    # NumPy calls the cast from 64-bit integers to float64 safe, though it rounds.
    return np.can_cast(narrow, wide) and (narrow.itemsize < 8 or narrow == wide)


@RULES.on(p.cast, p.bitcast)
def needless_cast(node: Node, rewriter: Rewriter) -> Results:
    x, dtype = node.operands.x, node.output.dtype
    if x.dtype == dtype:
        return x
    if node.primitive is p.cast and (inner := x.made_by(p.cast)):
        first = inner.operands.x
        # From a float, a cast saturates; from an integer, it wraps.
        same_way = (first.dtype.kind == "f") == (x.dtype.kind == "f") or dtype.kind in "fb"
        if _holds_every_value(first.dtype, x.dtype) and (same_way or first.dtype == dtype):
            return p.cast(first, dtype=dtype)
    return None


@RULES.on(p.quantize)
def quantized_again(node: Node, rewriter: Rewriter) -> Results:
    inner = node.operands.x.made_by(p.dequantize)
    if not inner or parameters_of(inner) != parameters_of(node):
        return None
    if inner.attributes != node.attributes:
        return None
    scale = node.operands.scale.array
    exact = scale is not None and np.all((abs(scale) > 1e-30) & (abs(scale) < 1e30))
    return inner.operands.x if exact and node.output.dtype.itemsize <= 2 else None


# These wait until norms and activations are recognised, since those patterns look for powers.
AFTER_RECOGNITION = Rules()


@AFTER_RECOGNITION.on(p.power)
def root_or_reciprocal(node: Node, rewriter: Rewriter) -> Results:
    """Roots, products and quotients have vector kernels, and `power` has none."""
    x, exponent = node.operands.x, node.operands.y
    power = scalar_of(exponent)
    if x.dtype != FLOAT32 or x.shape != node.output.shape or power not in (-2, -1, -0.5, 0.5, 4):
        return None
    if power in (0.5, -0.5):
        # Unlike a square root, the power of -inf is inf, and that of -0 is 0.
        y = p.select(p.equal(x, -math.inf), math.inf, p.sqrt(x + 0.0))
    elif power == -1:
        y = x
    elif power == -2:
        y = x * x
    else:
        y = (x * x) * (x * x)
    return y if power > 0 else 1 / y


@AFTER_RECOGNITION.on(p.equal)
def one_hot_in_floats(node: Node, rewriter: Rewriter) -> Results:
    """Comparing each index with every class is much work, and only floats have a vector kernel.

    An index that float32 must round is larger than every class, both before and after.
    """
    for indices, classes in either_order(node):
        if classes.array is None or classes.dtype.kind not in "iu" or classes.ndim == 0:
            continue
        exact = np.all(abs(classes.array.astype(np.float64)) < _EXACT_IN_FLOAT32)
        if exact and classes.array.size >= _MANY_CLASSES and indices.shape != node.output.shape:
            return p.equal(p.cast(indices, dtype=FLOAT32), classes.array.astype(FLOAT32))
    return None
