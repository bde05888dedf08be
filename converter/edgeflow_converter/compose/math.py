"""Elementwise functions beyond the primitives."""

from __future__ import annotations

import math
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.arrays import cast
from edgeflow_converter.ir import Operand


def clip(x: Operand, low: Any = None, high: Any = None) -> Any:
    """Bounds are numbers, operands or None. `high` wins where they cross."""
    if x.dtype.kind == "f" and not any(isinstance(bound, Operand) for bound in (low, high)):
        alpha = -math.inf if low is None else float(low)
        beta = math.inf if high is None else float(high)
        # A file holds attributes as float32, which would round a float64 bound.
        if x.dtype.itemsize < 8:
            return p.activation(x, activation=p.Activation.CLAMP, alpha=alpha, beta=beta)
    y = x if low is None else p.maximum(x, low)
    return y if high is None else p.minimum(y, high)


def not_equal(x: Any, y: Any) -> Any:
    return ~p.equal(x, y)


def is_nan(x: Operand) -> Any:
    return not_equal(x, x)


def is_infinite(x: Operand) -> Any:
    return p.equal(abs(x), math.inf)


def _signs_differ(rest: Any, divisor: Any) -> Any:
    return not_equal(rest, 0) & (p.less(rest, 0) ^ p.less(divisor, 0))


def floor_divide(x: Any, y: Any) -> Any:
    """Python's //."""
    quotient = p.divide(x, y)
    if quotient.dtype.kind != "i":
        return p.floor(quotient) if quotient.dtype.kind == "f" else quotient
    return quotient - cast(_signs_differ(p.remainder(x, y), y), quotient.dtype)


def floor_modulo(x: Any, y: Any) -> Any:
    """Python's %: the result has the sign of y."""
    rest = p.remainder(x, y)
    return rest if rest.dtype.kind == "u" else p.select(_signs_differ(rest, y), rest + y, rest)


def truncate(x: Operand) -> Any:
    return p.select(x < 0, p.ceil(x), p.floor(x))


def round_away(x: Operand) -> Any:
    """To the nearest integer, and halves away from zero."""
    whole = truncate(x)
    return p.select(abs(x - whole) >= 0.5, whole + p.sign(x), whole)


def tanh(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.TANH)


def log1p(x: Operand) -> Any:
    """log(1 + x), less what rounding that sum added. It adds nothing at the bounds of `near`."""
    near = clip(x, -0.5, 1)
    rounded = near + 1
    return p.log(x + 1) - (rounded - 1 - near) / rounded


def expm1(x: Operand) -> Any:
    return tanh(x * 0.5) * (p.exp(x) + 1)


def tan(x: Operand) -> Any:
    return p.sin(x) / p.cos(x)


def asin(x: Operand) -> Any:
    return p.atan(x / p.sqrt((1 - x) * (1 + x)))


def acos(x: Operand) -> Any:
    return 2 * p.atan(p.sqrt((1 - x) / (1 + x)))


def _is_negative(x: Operand) -> Any:
    """True of -0 as well."""
    return (x < 0) | (1 / x < 0)


def atan2(y: Operand, x: Operand) -> Any:
    angle = p.atan(y / p.select(p.equal(x, 0) & p.equal(y, 0), 1, x))
    turned = p.select(_is_negative(y), angle - math.pi, angle + math.pi)
    return p.select(x < 0, turned, p.select(p.equal(x, 0) & _is_negative(x), -angle, angle))


def sinh(x: Operand) -> Any:
    return tanh(x) * cosh(x)


def cosh(x: Operand) -> Any:
    # By halves, since exp(x) overflows before its half does.
    rising, falling = p.exp(x * 0.5), p.exp(x * -0.5)
    return rising * 0.5 * rising + falling * 0.5 * falling


def asinh(x: Operand) -> Any:
    size = p.select(x < 0, -x, x)
    # From the bound on, size² / (1 + sqrt(1 + size²)) is size - 1 to within rounding.
    near = p.minimum(size, 100.0 if x.dtype.itemsize == 2 else 1e9)
    y = log1p(size + (size - near) + near * near / (1 + p.sqrt(1 + near * near)))
    return p.select(x < 0, -y, y)


def acosh(x: Operand) -> Any:
    return log1p(x - 1 + p.sqrt(x - 1) * p.sqrt(x + 1))


def atanh(x: Operand) -> Any:
    return (log1p(x) - log1p(-x)) * 0.5
