"""Python's arithmetic on sizes, and on other numbers that are known only at run time."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of
from edgeflow_converter.importers.torch.handlers import Item, Site, handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
)
from edgeflow_converter.importers.torch.operators.elementwise import COMPARISONS
from edgeflow_converter.ir import Value, constant, dims


def _value(x: Number) -> Value:
    """Python's bool, int and float are bool, int64 and float64."""
    return x if isinstance(x, Value) else constant(np.array(x))


def _alike(x: Number, y: Number) -> tuple[Value, Value]:
    dtype = np.result_type(_value(x).dtype, _value(y).dtype, np.int64)
    return as_type(x, dtype), as_type(y, dtype)


def _are_sizes(*numbers: Value) -> bool:
    """Whether none can be negative, so that C's division is Python's."""
    return all(x.dtype.kind == "i" and dims.never_negative(dim_of(x)) for x in numbers)


def _floor_divide(x: Value, y: Value) -> Value:
    return x / y if _are_sizes(x, y) else functions.floor_divide(x, y)


def _modulo(x: Value, y: Value) -> Value:
    return x % y if _are_sizes(x, y) else functions.floor_modulo(x, y)


def _real(x: Number) -> Value:
    return as_type(x, np.float64)


def _rounded(rounding: Callable[[Value], Value], x: Number) -> Value:
    x = _value(x)
    return as_type(rounding(x) if x.dtype.kind == "f" else x, np.int64)


def _arithmetic(function: Callable[[Value, Value], Value], x: Number, y: Number) -> Value:
    return function(*_alike(x, y))


def _bitwise(function: Callable[[Value, Value], Value], x: Number, y: Number) -> Value:
    return function(_value(x), _value(y))


_ARITHMETIC: dict[Callable[..., object], Callable[[Value, Value], Value]] = {
    operator.add: p.add,
    operator.floordiv: _floor_divide,
    operator.lshift: p.shift_left,
    operator.mod: _modulo,
    operator.mul: p.multiply,
    operator.pow: p.power,
    operator.rshift: p.shift_right,
    operator.sub: p.subtract,
    operator.truediv: lambda x, y: _real(x) / _real(y),
    torch.sym_max: p.maximum,
    torch.sym_min: p.minimum,
    **{getattr(operator, name): function for name, function in COMPARISONS.items()},
}
# For each function that an FX graph may call on numbers, the same function of graph values.
ON_NUMBERS: dict[Callable[..., object], Callable[..., Value]] = {
    **{target: partial(_arithmetic, function) for target, function in _ARITHMETIC.items()},
    abs: lambda x: abs(_value(x)),
    math.ceil: partial(_rounded, p.ceil),
    math.floor: partial(_rounded, p.floor),
    math.trunc: partial(_rounded, functions.truncate),
    operator.abs: lambda x: abs(_value(x)),
    operator.and_: partial(_bitwise, p.bitwise_and),
    operator.neg: lambda x: -_value(x),
    operator.or_: partial(_bitwise, p.bitwise_or),
    operator.pos: _value,
    round: partial(_rounded, p.round_even),
    torch._sym_sqrt: lambda x: p.sqrt(_real(x)),  # type: ignore[attr-defined]
    torch.sym_float: _real,
    torch.sym_int: partial(_rounded, functions.truncate),
    torch.sym_ite: lambda flag, x, y: p.select(_value(flag), *_alike(x, y)),
    torch.sym_not: lambda x: ~_value(x),
    torch.sym_sum: lambda terms: sum(map(_value, terms), _value(0)),
}
for _target, _function in ON_NUMBERS.items():
    handles(_target)(_function)


@handles(operator.getitem)
def one_result(results: Sequence[Item], place: int) -> Item:
    return results[place]


@handles("sym_size.int")
def size(x: Value, dim: int) -> ValueSize:
    return arrays.size(x, dim)


@handles("sym_numel")
def element_count(x: Value) -> ValueSize:
    return arrays.size_product(arrays.sizes(x))


@handles("_local_scalar_dense")
def item(x: Value) -> Value:
    python_types = {"b": np.bool_, "f": np.float64}
    return as_type(arrays.reshape(x, []), python_types.get(x.dtype.kind, np.int64))


@handles("_assert_scalar", "_assert_async")
def require(flag: Value | bool, site: Site, assert_msg: str = "an assertion failed") -> None:
    site.require(arrays.reshape(as_type(flag, np.bool_), []), assert_msg)
