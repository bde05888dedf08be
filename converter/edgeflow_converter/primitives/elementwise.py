"""Primitives that work element by element, broadcasting as NumPy does. Opcodes 1 to 39.

Integers wrap around. Dividing one by zero gives 0, and so does its remainder.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.types import BOOL, Array, DType, TensorType, Typed
from edgeflow_converter.primitives.activations import error_function
from edgeflow_converter.primitives.checks import (
    ANY,
    BITS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    broadcast_shapes,
    common_dtype,
    on_contents,
    require,
)


def _each_dim(function: Callable[..., Dim | None], arity: int) -> Callable[..., Any]:
    def decided(*sizes: Dim) -> Dim:
        result = function(*sizes)
        return dims.unknown(signed=True) if result is None else result

    return on_contents(np.frompyfunc(decided, arity, 1))


def _unary(
    name: str,
    opcode: int,
    kinds: str,
    reference: Callable[..., Any],
    symbolic: Callable[..., Dim | None] | None = None,
) -> Primitive:
    def rule(x: Typed) -> TensorType:
        return TensorType(common_dtype(kinds, x), x.shape)

    return Primitive(
        name, opcode, rule, reference, symbolic and _each_dim(symbolic, 1), elementwise=True
    )


def _binary(
    name: str,
    opcode: int,
    kinds: str,
    reference: Callable[..., Any],
    symbolic: Callable[..., Dim | None] | None = None,
    result: DType | None = None,
) -> Primitive:
    def rule(x: Typed, y: Typed) -> TensorType:
        dtype = common_dtype(kinds, x, y)
        return TensorType(dtype if result is None else result, broadcast_shapes(x.shape, y.shape))

    return Primitive(
        name, opcode, rule, reference, symbolic and _each_dim(symbolic, 2), elementwise=True
    )


def _remainder(x: Array, y: Array) -> Any:
    """With the sign of x, as C's fmod and % have it."""
    if x.dtype.kind == "f":
        return np.fmod(x, y)
    trivial = (y == 0) | (y == -1) if x.dtype.kind == "i" else y == 0
    return np.fmod(x, np.where(trivial, np.ones_like(y), y))


def _divide(x: Array, y: Array) -> Any:
    """Integers are rounded toward zero."""
    return x / y if x.dtype.kind == "f" else (x - _remainder(x, y)) // y


def _divide_dims(x: Dim, y: Dim) -> Dim | None:
    if dims.never_negative(x) and dims.never_negative(y):
        return dims.floor_divide(x, y) if y != 0 else 0
    if isinstance(x, dims.Symbol) and isinstance(y, int) and y > 0:
        return dims.truncated_quotient(x, y)
    return dims.exact_quotient(x, y)


def _power(x: Array, y: Array) -> Any:
    """A negative integer power is 0, but for the bases 1 and -1."""
    if x.dtype.kind != "i":
        return np.power(x, y)
    whole = np.power(x, np.where(y < 0, y & 1, y))
    return np.where((y < 0) & (np.abs(x) != 1), np.zeros_like(whole), whole)


def _below(x: Dim, y: Dim) -> Dim | None:
    return 1 if dims.never_negative(y - x - 1) else 0 if dims.never_negative(x - y) else None


def _equal_dims(x: Dim, y: Dim) -> Dim | None:
    return 1 if x == y else None if dims.may_equal(x, y) else 0


absolute = _unary("absolute", 1, NUMBERS, np.abs, lambda x: x if dims.never_negative(x) else None)
negate = _unary("negate", 2, NUMBERS, np.negative, operator.neg)
sign = _unary("sign", 3, NUMBERS, np.sign)
floor = _unary("floor", 4, FLOATS, np.floor)
ceil = _unary("ceil", 5, FLOATS, np.ceil)
round_even = _unary("round_even", 6, FLOATS, np.rint)
sqrt = _unary("sqrt", 7, FLOATS, np.sqrt)
exp = _unary("exp", 8, FLOATS, np.exp)
log = _unary("log", 9, FLOATS, np.log)
erf = _unary("erf", 10, FLOATS, error_function)
sin = _unary("sin", 11, FLOATS, np.sin)
cos = _unary("cos", 12, FLOATS, np.cos)
atan = _unary("atan", 13, FLOATS, np.arctan)
bitwise_not = _unary("bitwise_not", 15, BITS, np.invert)

add = _binary("add", 16, NUMBERS, np.add, operator.add)
subtract = _binary("subtract", 17, NUMBERS, np.subtract, operator.sub)
multiply = _binary("multiply", 18, NUMBERS, np.multiply, operator.mul)
divide = _binary("divide", 19, NUMBERS, _divide, _divide_dims)
remainder = _binary("remainder", 20, NUMBERS, _remainder)
power = _binary("power", 21, NUMBERS, _power)
# NaN wins. Of equal operands (0 and -0) the runtime gives the second.
minimum = _binary("minimum", 22, NUMBERS, np.minimum, dims.minimum)
maximum = _binary("maximum", 23, NUMBERS, np.maximum, dims.maximum)
prelu = _binary("prelu", 24, FLOATS, lambda x, slope: np.where(x < 0, x * slope, x))
equal = _binary("equal", 25, ANY, np.equal, _equal_dims, BOOL)
less = _binary("less", 26, NUMBERS, np.less, _below, BOOL)
less_equal = _binary("less_equal", 27, NUMBERS, np.less_equal, lambda x, y: _below(x, y + 1), BOOL)
bitwise_and = _binary("bitwise_and", 28, BITS, np.bitwise_and)
bitwise_or = _binary("bitwise_or", 29, BITS, np.bitwise_or)
bitwise_xor = _binary("bitwise_xor", 30, BITS, np.bitwise_xor)
# A count that is negative or at least the width shifts every bit out.
shift_left = _binary("shift_left", 31, INTEGERS, np.left_shift)
shift_right = _binary("shift_right", 32, INTEGERS, np.right_shift)


def _select_rule(condition: Typed, x: Typed, y: Typed) -> TensorType:
    require(condition.dtype == BOOL, "the condition must be bool")
    return TensorType(common_dtype(ANY, x, y), broadcast_shapes(condition.shape, x.shape, y.shape))


def _select_dims(condition: Dim, x: Dim, y: Dim) -> Dim | None:
    return x if x == y or condition == 1 else y if condition == 0 else None


select = Primitive(
    "select", 33, _select_rule, np.where, _each_dim(_select_dims, 3), alike=(1, 2), elementwise=True
)


def _cast_rule(x: Typed, *, dtype: DType) -> TensorType:
    return TensorType(dtype, x.shape)


def _cast(x: Array, *, dtype: DType) -> Array:
    """A float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap."""
    if x.dtype.kind != "f" or dtype.kind not in INTEGERS:
        return x.astype(dtype)
    limits, wide = np.iinfo(dtype), x.astype(np.float64)
    low, high = wide <= limits.min, wide >= float(limits.max)
    inside = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
    return np.where(low, dtype.type(limits.min), np.where(high, dtype.type(limits.max), inside))


def _cast_dims(x: Typed, *, dtype: DType) -> Array | None:
    # A size is taken to fit int32, as the models that cast sizes assume.
    return None if dtype == BOOL else x.contents


def _bitcast_rule(x: Typed, *, dtype: DType) -> TensorType:
    require(dtype.itemsize == x.dtype.itemsize, "the types' widths differ")
    require(dtype != BOOL or x.dtype == BOOL, "not every byte is a bool")
    return TensorType(dtype, x.shape)


cast = Primitive("cast", 34, _cast_rule, _cast, _cast_dims, elementwise=True)
bitcast = Primitive(
    "bitcast", 35, _bitcast_rule, lambda x, *, dtype: x.view(dtype), elementwise=True
)
