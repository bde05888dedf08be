"""Elementwise functions beyond the primitives."""

from __future__ import annotations

import math
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.arrays import OperandLike, cast
from edgeflow_converter.ir import AnyOperand, Operand

Bound: TypeAlias = Operand | float | None


def clip(x: AnyOperand, low: Bound = None, high: Bound = None) -> AnyOperand:
    """`high` wins where the bounds cross."""
    # A file holds attributes as float32, which would round a float64 bound.
    fits_attributes = x.dtype.kind == "f" and x.dtype.itemsize < 8
    if fits_attributes and not isinstance(low, Operand) and not isinstance(high, Operand):
        alpha = -math.inf if low is None else float(low)
        beta = math.inf if high is None else float(high)
        return p.activation(x, activation=p.Activation.CLAMP, alpha=alpha, beta=beta)
    y = x if low is None else p.maximum(x, low)
    return y if high is None else p.minimum(y, high)


def not_equal(x: AnyOperand, y: OperandLike) -> AnyOperand:
    return ~p.equal(x, y)


def is_nan(x: AnyOperand) -> AnyOperand:
    return not_equal(x, x)


def is_infinite(x: AnyOperand) -> AnyOperand:
    return p.equal(p.absolute(x), math.inf)


def _signs_differ(rest: AnyOperand, divisor: OperandLike) -> AnyOperand:
    return not_equal(rest, 0) & (p.less(rest, 0) ^ p.less(divisor, 0))


def floor_divide(x: AnyOperand, y: OperandLike) -> AnyOperand:
    """Python's //."""
    quotient = p.divide(x, y)
    if quotient.dtype.kind != "i":
        return p.floor(quotient) if quotient.dtype.kind == "f" else quotient
    return quotient - cast(_signs_differ(p.remainder(x, y), y), quotient.dtype)


def floor_modulo(x: AnyOperand, y: OperandLike) -> AnyOperand:
    """Python's %: the result has the sign of y."""
    rest = p.remainder(x, y)
    return rest if rest.dtype.kind == "u" else p.select(_signs_differ(rest, y), rest + y, rest)


def truncate(x: AnyOperand) -> AnyOperand:
    return p.select(x < 0, p.ceil(x), p.floor(x))


def round_away(x: AnyOperand) -> AnyOperand:
    """To the nearest integer, and halves away from zero."""
    whole = truncate(x)
    return p.select(p.absolute(x - whole) >= 0.5, whole + p.sign(x), whole)


def tanh(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.TANH)


def log1p(x: AnyOperand) -> AnyOperand:
    """log(1 + x), corrected for the rounding of 1 + x. Outside [-0.5, 1] the correction is 0."""
    near = clip(x, -0.5, 1)
    rounded = near + 1
    return p.log(x + 1) - (rounded - 1 - near) / rounded


def expm1(x: AnyOperand) -> AnyOperand:
    return tanh(x * 0.5) * (p.exp(x) + 1)


def tan(x: AnyOperand) -> AnyOperand:
    return p.sin(x) / p.cos(x)


def asin(x: AnyOperand) -> AnyOperand:
    return p.atan(x / p.sqrt((1 - x) * (1 + x)))


def acos(x: AnyOperand) -> AnyOperand:
    return 2 * p.atan(p.sqrt((1 - x) / (1 + x)))


def _is_negative(x: AnyOperand) -> AnyOperand:
    """True of -0 as well."""
    return (x < 0) | (1 / x < 0)


def atan2(y: AnyOperand, x: AnyOperand) -> AnyOperand:
    angle = p.atan(y / p.select(p.equal(x, 0) & p.equal(y, 0), 1, x))
    turned = p.select(_is_negative(y), angle - math.pi, angle + math.pi)
    return p.select(x < 0, turned, p.select(p.equal(x, 0) & _is_negative(x), -angle, angle))


def sinh(x: AnyOperand) -> AnyOperand:
    return tanh(x) * cosh(x)


def cosh(x: AnyOperand) -> AnyOperand:
    # By halves, since exp(x) overflows before its half does.
    rising, falling = p.exp(x * 0.5), p.exp(x * -0.5)
    return rising * 0.5 * rising + falling * 0.5 * falling


def asinh(x: AnyOperand) -> AnyOperand:
    size = p.select(x < 0, -x, x)
    # From the bound on, size² / (1 + sqrt(1 + size²)) is size - 1 to within rounding.
    near = p.minimum(size, 100.0 if x.dtype.itemsize == 2 else 1e9)
    y = log1p(size + (size - near) + near * near / (1 + p.sqrt(1 + near * near)))
    return p.select(x < 0, -y, y)


def acosh(x: AnyOperand) -> AnyOperand:
    return log1p(x - 1 + p.sqrt(x - 1) * p.sqrt(x + 1))


def atanh(x: AnyOperand) -> AnyOperand:
    return (log1p(x) - log1p(-x)) * 0.5
