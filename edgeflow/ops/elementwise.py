"""Functions of each element, broadcasting as NumPy does."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Sequence

from edgeflow.core.shapes import as_dtype
from edgeflow.core.tensor import Binary, Tensor, alike, operand, power, true_divide
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays
from edgeflow_converter.compose import math as composed
from edgeflow_converter.ir import Operand


def unary(function: Callable[[Tensor], Operand]) -> Callable[..., Tensor]:
    def apply(x: TensorLike, name: str | None = None) -> Tensor:
        return operand(function(operand(x)))

    return apply


def binary(function: Binary) -> Callable[..., Tensor]:
    def apply(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
        return operand(function(*alike(x, y)))

    return apply


def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """A float becomes an integer by truncating and saturating, and NaN gives 0."""
    target = as_dtype(dtype)
    exact = target.kind == "f" and not hasattr(x, "dtype")
    return operand(arrays.cast(operand(x, target if exact else None), target))


def _divide_no_nan(x: Tensor, y: Tensor) -> Tensor:
    zero = p.equal(y, 0)
    return p.select(zero, 0, true_divide(x, p.select(zero, 1, y)))


def _unless_zero(function: Callable[[Tensor], Operand]) -> Callable[..., Tensor]:
    """x * function(y), or 0 where x is 0."""
    return binary(lambda x, y: x * function(p.select(p.equal(x, 0), 1, y)))


abs = unary(p.absolute)
negative = unary(p.negate)
sign = unary(p.sign)
floor = unary(p.floor)
ceil = unary(p.ceil)
round = rint = unary(lambda x: p.round_even(x) if x.dtype.kind == "f" else x)
square = unary(lambda x: x * x)
sqrt = unary(p.sqrt)
rsqrt = unary(lambda x: 1 / p.sqrt(x))
reciprocal = unary(lambda x: p.divide(1, x))
exp = unary(p.exp)
expm1 = unary(composed.expm1)
log = unary(p.log)
log1p = unary(composed.log1p)
erf = unary(p.erf)
sin = unary(p.sin)
cos = unary(p.cos)
tan = unary(composed.tan)
asin = unary(composed.asin)
acos = unary(composed.acos)
atan = unary(p.atan)
sinh = unary(composed.sinh)
cosh = unary(composed.cosh)
tanh = unary(composed.tanh)
asinh = unary(composed.asinh)
acosh = unary(composed.acosh)
atanh = unary(composed.atanh)
sigmoid = unary(activations.sigmoid)
softplus = unary(activations.softplus)
log_sigmoid = unary(lambda x: -activations.softplus(-x))
is_nan = unary(composed.is_nan)
is_inf = unary(composed.is_infinite)
is_finite = unary(lambda x: builtins.abs(x) < math.inf)
logical_not = unary(p.bitwise_not)

add = binary(p.add)
subtract = binary(p.subtract)
multiply = scalar_mul = binary(p.multiply)
divide = truediv = binary(true_divide)
divide_no_nan = binary(_divide_no_nan)
multiply_no_nan = binary(lambda x, y: p.select(p.equal(y, 0), 0, x) * y)
floordiv = binary(composed.floor_divide)
floormod = mod = binary(composed.floor_modulo)
pow = binary(power)
minimum = binary(p.minimum)
maximum = binary(p.maximum)
squared_difference = binary(lambda x, y: square(x - y))
atan2 = binary(composed.atan2)
xlogy = _unless_zero(p.log)
equal = binary(p.equal)
not_equal = binary(composed.not_equal)
less = binary(p.less)
less_equal = binary(p.less_equal)
greater = binary(lambda x, y: p.less(y, x))
greater_equal = binary(lambda x, y: p.less_equal(y, x))
logical_and = binary(p.bitwise_and)
logical_or = binary(p.bitwise_or)
logical_xor = binary(p.bitwise_xor)


def add_n(inputs: Sequence[TensorLike], name: str | None = None) -> Tensor:
    if not len(inputs):
        raise ValueError("add_n needs at least one tensor")
    return functools.reduce(add, alike(*inputs))


def clip_by_value(
    t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, name: str | None = None
) -> Tensor:
    """The gradient passes at the bounds themselves, as in TensorFlow."""
    return maximum(minimum(t, clip_value_max), clip_value_min)
