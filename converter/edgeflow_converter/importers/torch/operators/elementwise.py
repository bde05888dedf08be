"""Operators that work element by element, in the type that PyTorch promotes their operands to."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import math as functions
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import Number, as_type, is_number, promoted, scaled
from edgeflow_converter.ir import DType, Value

Unary: TypeAlias = Callable[[Value], Value]
Binary: TypeAlias = Callable[[Value, Value], Value]


def _on_floats(function: Unary) -> Unary:
    """A rounding, which leaves integers as they are."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


_UNARY: dict[str, Unary] = {
    "acos": functions.acos,
    "acosh": functions.acosh,
    "asin": functions.asin,
    "asinh": functions.asinh,
    "atan": p.atan,
    "atanh": functions.atanh,
    "bitwise_not": p.bitwise_not,
    "ceil": _on_floats(p.ceil),
    "cos": p.cos,
    "cosh": functions.cosh,
    "erf": p.erf,
    "erfc": lambda x: 1 - p.erf(x),
    "exp": p.exp,
    "exp2": lambda x: p.power(2, x),
    "expm1": functions.expm1,
    "floor": _on_floats(p.floor),
    "log": p.log,
    "log10": lambda x: p.log(x) / math.log(10),
    "log1p": functions.log1p,
    "log2": lambda x: p.log(x) / math.log(2),
    "logical_not": p.bitwise_not,
    "neg": p.negate,
    "reciprocal": lambda x: 1 / x,
    "round.default": _on_floats(p.round_even),
    "rsqrt": lambda x: 1 / p.sqrt(x),
    "sign": lambda x: x if x.dtype == np.bool_ else p.select(functions.is_nan(x), 0, p.sign(x)),
    "sin": p.sin,
    "sinh": functions.sinh,
    "sqrt": p.sqrt,
    "tan": functions.tan,
    "tanh": functions.tanh,
    "trunc": _on_floats(functions.truncate),
}


def _or_logical(function: Binary, logical: Binary) -> Binary:
    return lambda x, y: logical(x, y) if x.dtype == np.bool_ else function(x, y)


_add = _or_logical(p.add, p.bitwise_or)
_BINARY: dict[str, Binary] = {
    "__lshift__": p.shift_left,
    "__rshift__": p.shift_right,
    "atan2": functions.atan2,
    "bitwise_and": p.bitwise_and,
    "bitwise_left_shift": p.shift_left,
    "bitwise_or": p.bitwise_or,
    "bitwise_right_shift": p.shift_right,
    "bitwise_xor": p.bitwise_xor,
    "fmax": lambda x, y: p.select(functions.is_nan(y) | (x > y), x, y),
    "fmin": lambda x, y: p.select(functions.is_nan(y) | (x < y), x, y),
    "fmod": p.remainder,
    "hypot": lambda x, y: p.sqrt(x * x + y * y),
    "logical_and": p.bitwise_and,
    "logical_or": p.bitwise_or,
    "logical_xor": p.bitwise_xor,
    "maximum": _or_logical(p.maximum, p.bitwise_or),
    "minimum": _or_logical(p.minimum, p.bitwise_and),
    "mul": _or_logical(p.multiply, p.bitwise_and),
    "remainder": functions.floor_modulo,
}
COMPARISONS: dict[str, Binary] = {
    "eq": p.equal,
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "ne": functions.not_equal,
}


def _unary(function: Unary, x: Value, result: DType) -> Value:
    return function(as_type(x, result))


def _binary(function: Binary, x: Number, other: Number, result: DType) -> Value:
    return function(as_type(x, result), as_type(other, result))


def _compare(function: Binary, x: Number, other: Number) -> Value:
    x, other = promoted(x, other)
    if x.dtype == np.bool_:
        x, other = as_type(x, np.uint8), as_type(other, np.uint8)
    return function(x, other)


for _name, _function in _UNARY.items():
    handles(_name)(partial(_unary, _function))
for _handler, _table in (_binary, _BINARY), (_compare, COMPARISONS):
    for _name, _of_two in _table.items():
        handles(_name)(partial(_handler, _of_two))


@handles("abs")
def absolute(x: Value) -> Value:
    return abs(x)


@handles("add")
def add(x: Number, other: Number, alpha: Number, result: DType) -> Value:
    if is_number(other, 0) and result.kind == "i":
        return as_type(x, result)
    return _add(as_type(x, result), scaled(as_type(other, result), alpha))


@handles("sub")
def subtract(x: Number, other: Number, alpha: Number, result: DType) -> Value:
    return as_type(x, result) - scaled(as_type(other, result), alpha)


def _floored_quotient(x: Value, y: Value) -> Value:
    """Python's //. For floats it is not the floor of x / y, which may have been rounded up."""
    if x.dtype.kind != "f":
        return functions.floor_divide(x, y)
    whole = p.round_even((x - functions.floor_modulo(x, y)) / y)
    return p.select(p.equal(y, 0), x / y, whole)


@handles("div")
def divide(x: Number, other: Number, result: DType, rounding_mode: str | None = None) -> Value:
    x, other = as_type(x, result), as_type(other, result)
    if rounding_mode == "floor":
        return _floored_quotient(x, other)
    return _UNARY["trunc"](x / other) if rounding_mode == "trunc" else x / other


@handles("floor_divide")
def floor_divide(x: Number, other: Number, result: DType) -> Value:
    return divide(x, other, result, "floor")


@handles("pow")
def power(x: Number, exponent: Number, result: DType) -> Value:
    return as_type(x, result) ** as_type(exponent, result)


@handles("round.decimals")
def round_to_decimals(x: Value, decimals: int) -> Value:
    factor = 10.0 ** abs(decimals)
    return p.round_even(x / factor) * factor if decimals < 0 else p.round_even(x * factor) / factor


@handles("clamp")
def clamp(x: Value, min: Number | None, max: Number | None, result: DType) -> Value:
    def bound(given: Number | None) -> Number | None:
        is_attribute = result.kind == "f" and not isinstance(given, Value)
        return given if given is None or is_attribute else as_type(given, result)

    return functions.clip(as_type(x, result), bound(min), bound(max))


@handles("where.self")
def where(condition: Value, self: Number, other: Number, result: DType) -> Value:
    return p.select(as_type(condition, np.bool_), as_type(self, result), as_type(other, result))


@handles("isnan")
def is_nan(x: Value) -> Value:
    return functions.is_nan(x)


@handles("isinf")
def is_infinite(x: Value) -> Value:
    return functions.is_infinite(as_type(x, x.dtype if x.dtype.kind == "f" else np.float32))


@handles("signbit")
def sign_bit(x: Value) -> Value:
    bits = p.bitcast(x, dtype=np.dtype(f"int{8 * x.dtype.itemsize}")) if x.dtype.kind == "f" else x
    return as_type(bits, np.int64) < 0


@handles("copysign")
def copy_sign(x: Value, other: Number, result: DType) -> Value:
    size = abs(as_type(x, result))
    return p.select(sign_bit(as_type(other, result)), -size, size)


@handles("_to_copy")
def to_type(x: Value, result: DType) -> Value:
    return as_type(x, result)
