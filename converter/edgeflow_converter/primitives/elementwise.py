"""Primitives that work element by element, broadcasting as NumPy does. Opcodes 1 to 39.

Integers wrap around. Dividing one by zero gives 0, and so does its remainder.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.types import BOOL, Array, DType, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    ANY,
    BITS,
    FLOATS,
    INTEGERS,
    NUMBERS,
    broadcast_shapes,
    common_dtype,
    dtypes_of,
    on_contents,
    require,
)

__all__ = [
    "absolute", "add", "atan", "bitcast", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "cast", "ceil", "cos", "divide", "equal", "erf", "exp", "floor", "less", "less_equal", "log",
    "maximum", "minimum", "multiply", "negate", "power", "prelu", "remainder", "round_even",
    "select", "shift_left", "shift_right", "sign", "sin", "sqrt", "subtract",
]  # fmt: skip


def _each_dim(function: Callable[..., Dim | None], arity: int) -> Callable[..., Any]:
    def decided(*sizes: Dim) -> Dim:
        result = function(*sizes)
        return dims.unknown(signed=True) if result is None else result

    return on_contents(np.frompyfunc(decided, arity, 1))


_ERF_SATURATES = 6.0
_ERF_STEPS = 64
_ERF_KNOTS = np.array(
    [math.erf(i / _ERF_STEPS) for i in range(int(_ERF_SATURATES) * _ERF_STEPS + 1)]
)


def error_function(x: Array) -> Array:
    """erf, which NumPy lacks: libm's value at the nearest knot, plus a Taylor series from there."""
    size = np.minimum(np.abs(x.astype(np.float64)), _ERF_SATURATES)
    index = np.rint(np.nan_to_num(size) * _ERF_STEPS).astype(np.intp)
    knot = index / _ERF_STEPS
    step = size - knot
    # The derivatives of exp(-x²) are itself times Hermite polynomials.
    before, hermite, power, series = 0.0, np.ones_like(knot), step, step
    for n in range(1, 7 if x.dtype == np.float64 else 4):
        before, hermite = hermite, -2 * knot * hermite - 2 * (n - 1) * before  # type: ignore[assignment]
        power = power * step / (n + 1)
        series = series + hermite * power
    value = _ERF_KNOTS[index] + 2 / math.sqrt(math.pi) * np.exp(-knot * knot) * series
    return np.asarray(np.copysign(value, x), x.dtype)


def _unary(
    name: str,
    opcode: int,
    kinds: str,
    reference: Callable[..., Any],
    symbolic: Callable[..., Dim | None] | None = None,
    *,
    numpy_exact: bool,
    fusible: bool,
) -> Primitive:
    def rule(x: Typed) -> TensorType:
        return TensorType(common_dtype(kinds, x), x.shape)

    return Primitive(
        name,
        opcode,
        rule,
        reference,
        kind=Kind.ELEMENTWISE,
        axes=axes.keeps_all,
        native_dtypes=dtypes_of(kinds),
        numpy_exact=numpy_exact,
        integer_form=IntegerForm.NONE,
        layouts={},
        in_place=("x",),
        symbolic=symbolic and _each_dim(symbolic, 1),
        fusible=fusible,
    )


def _binary(
    name: str,
    opcode: int,
    kinds: str,
    reference: Callable[..., Any],
    symbolic: Callable[..., Dim | None] | None = None,
    *,
    numpy_exact: bool,
    fusible: bool,
    result: DType | None = None,
    integer_form: IntegerForm = IntegerForm.NONE,
) -> Primitive:
    def rule(x: Typed, y: Typed) -> TensorType:
        dtype = common_dtype(kinds, x, y)
        return TensorType(dtype if result is None else result, broadcast_shapes(x.shape, y.shape))

    return Primitive(
        name,
        opcode,
        rule,
        reference,
        kind=Kind.ELEMENTWISE,
        axes=axes.broadcasts,
        native_dtypes=dtypes_of(kinds),
        numpy_exact=numpy_exact,
        integer_form=integer_form,
        layouts={},
        in_place=("x", "y"),
        symbolic=symbolic and _each_dim(symbolic, 2),
        fusible=fusible,
    )


def _remainder(x: Array, y: Array) -> Array:
    """With the sign of x, as C's fmod and % have it."""
    if x.dtype.kind == "f":
        return np.fmod(x, y)
    trivial = (y == 0) | (y == -1) if x.dtype.kind == "i" else y == 0
    return np.fmod(x, np.where(trivial, np.ones_like(y), y))


def _divide(x: Array, y: Array) -> Array:
    """Integers are rounded toward zero."""
    return x / y if x.dtype.kind == "f" else (x - _remainder(x, y)) // y


def _divide_dims(x: Dim, y: Dim) -> Dim | None:
    if dims.never_negative(x) and dims.never_negative(y):
        return dims.floor_divide(x, y) if y != 0 else 0
    if isinstance(x, dims.Symbol) and isinstance(y, int) and y > 0:
        return dims.truncated_quotient(x, y)
    return dims.exact_quotient(x, y)


def _power(x: Array, y: Array) -> Array:
    """A negative integer power is 0, but for the bases 1 and -1."""
    if x.dtype.kind != "i":
        return np.power(x, y)
    whole = np.power(x, np.where(y < 0, y & 1, y))
    return np.where((y < 0) & (np.abs(x) != 1), np.zeros_like(whole), whole)


def _below(x: Dim, y: Dim) -> Dim | None:
    return 1 if dims.never_negative(y - x - 1) else 0 if dims.never_negative(x - y) else None


def _equal_dims(x: Dim, y: Dim) -> Dim | None:
    return 1 if x == y else None if dims.may_equal(x, y) else 0


absolute = _unary(
    "absolute",
    1,
    NUMBERS,
    np.abs,
    lambda x: x if dims.never_negative(x) else None,
    numpy_exact=True,
    fusible=True,
)
negate = _unary("negate", 2, NUMBERS, np.negative, operator.neg, numpy_exact=True, fusible=True)
sign = _unary("sign", 3, NUMBERS, np.sign, numpy_exact=True, fusible=True)
floor = _unary("floor", 4, FLOATS, np.floor, numpy_exact=True, fusible=True)
ceil = _unary("ceil", 5, FLOATS, np.ceil, numpy_exact=True, fusible=True)
round_even = _unary("round_even", 6, FLOATS, np.rint, numpy_exact=True, fusible=True)
sqrt = _unary("sqrt", 7, FLOATS, np.sqrt, numpy_exact=True, fusible=True)
exp = _unary("exp", 8, FLOATS, np.exp, numpy_exact=False, fusible=True)
log = _unary("log", 9, FLOATS, np.log, numpy_exact=False, fusible=True)
erf = _unary("erf", 10, FLOATS, error_function, numpy_exact=False, fusible=True)
sin = _unary("sin", 11, FLOATS, np.sin, numpy_exact=False, fusible=True)
cos = _unary("cos", 12, FLOATS, np.cos, numpy_exact=False, fusible=True)
atan = _unary("atan", 13, FLOATS, np.arctan, numpy_exact=False, fusible=False)
bitwise_not = _unary("bitwise_not", 15, BITS, np.invert, numpy_exact=True, fusible=False)

add = _binary(
    "add",
    16,
    NUMBERS,
    np.add,
    operator.add,
    numpy_exact=True,
    fusible=True,
    integer_form=IntegerForm.RESCALED,
)
subtract = _binary(
    "subtract",
    17,
    NUMBERS,
    np.subtract,
    operator.sub,
    numpy_exact=True,
    fusible=True,
    integer_form=IntegerForm.RESCALED,
)
multiply = _binary(
    "multiply",
    18,
    NUMBERS,
    np.multiply,
    operator.mul,
    numpy_exact=True,
    fusible=True,
    integer_form=IntegerForm.RESCALED,
)
divide = _binary("divide", 19, NUMBERS, _divide, _divide_dims, numpy_exact=True, fusible=True)
remainder = _binary("remainder", 20, NUMBERS, _remainder, numpy_exact=True, fusible=False)
power = _binary("power", 21, NUMBERS, _power, numpy_exact=False, fusible=False)
# NaN wins. Of equal operands (0 and -0) the runtime gives the second.
minimum = _binary("minimum", 22, NUMBERS, np.minimum, dims.minimum, numpy_exact=True, fusible=True)
maximum = _binary("maximum", 23, NUMBERS, np.maximum, dims.maximum, numpy_exact=True, fusible=True)
prelu = _binary(
    "prelu",
    24,
    FLOATS,
    lambda x, slope: np.where(x < 0, x * slope, x),
    numpy_exact=True,
    fusible=True,
)
equal = _binary(
    "equal", 25, ANY, np.equal, _equal_dims, result=BOOL, numpy_exact=True, fusible=True
)
less = _binary("less", 26, NUMBERS, np.less, _below, result=BOOL, numpy_exact=True, fusible=True)
less_equal = _binary(
    "less_equal",
    27,
    NUMBERS,
    np.less_equal,
    lambda x, y: _below(x, y + 1),
    result=BOOL,
    numpy_exact=True,
    fusible=True,
)
bitwise_and = _binary("bitwise_and", 28, BITS, np.bitwise_and, numpy_exact=True, fusible=False)
bitwise_or = _binary("bitwise_or", 29, BITS, np.bitwise_or, numpy_exact=True, fusible=False)
bitwise_xor = _binary("bitwise_xor", 30, BITS, np.bitwise_xor, numpy_exact=True, fusible=False)
# A count that is negative or at least the width shifts every bit out.
shift_left = _binary("shift_left", 31, INTEGERS, np.left_shift, numpy_exact=True, fusible=False)
shift_right = _binary("shift_right", 32, INTEGERS, np.right_shift, numpy_exact=True, fusible=False)


def _select_rule(condition: Typed, x: Typed, y: Typed) -> TensorType:
    require(condition.dtype == BOOL, "the condition must be bool")
    return TensorType(common_dtype(ANY, x, y), broadcast_shapes(condition.shape, x.shape, y.shape))


def _select_dims(condition: Dim, x: Dim, y: Dim) -> Dim | None:
    return x if x == y or condition == 1 else y if condition == 0 else None


select = Primitive(
    "select",
    33,
    _select_rule,
    np.where,
    kind=Kind.ELEMENTWISE,
    axes=axes.broadcasts,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=("condition", "x", "y"),
    fusible=True,
    symbolic=_each_dim(_select_dims, 3),
    alike=(1, 2),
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


cast = Primitive(
    "cast",
    34,
    _cast_rule,
    _cast,
    kind=Kind.CAST,
    axes=axes.keeps_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    fusible=True,
    symbolic=_cast_dims,
)
bitcast = Primitive(
    "bitcast",
    35,
    _bitcast_rule,
    lambda x, *, dtype: x.view(dtype),
    kind=Kind.CAST,
    axes=axes.keeps_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
)
