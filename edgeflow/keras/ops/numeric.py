"""The further functions of `keras.ops` that have NumPy's names."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core import convert_to_tensor as _tensor
from edgeflow.core.types import Axes, DTypeLike, ShapeLike, TensorLike
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.operation import operation
from edgeflow.keras.ops import basic
from edgeflow.keras.ops.basic import as_float, binary, named, of_floats, promoted, reduction, unary
from edgeflow_converter.compose import arrays

__all__ = [
    "amax", "amin", "arccos", "arcsin", "arctan", "arctan2", "argsort", "array", "ceil", "cosh",
    "cumprod", "divide_no_nan", "dot", "erf", "expm1", "eye", "flip", "floor_divide", "full",
    "full_like", "is_tensor", "isfinite", "isinf", "isnan", "linspace", "log10", "log1p", "log2",
    "logsumexp", "meshgrid", "mod", "moveaxis", "ndim", "normalize", "outer", "prod", "ravel",
    "reciprocal", "round", "sinh", "size", "sort", "std", "swapaxes", "take_along_axis", "tan",
    "tensordot", "top_k", "tri", "tril", "triu", "true_divide", "unstack", "var",
]  # fmt: skip

tan, ceil = of_floats("Tan", ef.tan), of_floats("Ceil", ef.math.ceil)
sinh, cosh = of_floats("Sinh", ef.sinh), of_floats("Cosh", ef.cosh)
arcsin, arccos = of_floats("Arcsin", ef.asin), of_floats("Arccos", ef.acos)
arctan, erf = of_floats("Arctan", ef.atan), of_floats("Erf", ef.math.erf)
log1p, expm1 = of_floats("Log1p", ef.math.log1p), of_floats("Expm1", ef.math.expm1)
log2 = of_floats("Log2", lambda x: ef.math.log(x) / math.log(2))
log10 = of_floats("Log10", lambda x: ef.math.log(x) / math.log(10))
reciprocal = of_floats("Reciprocal", ef.math.reciprocal)
isnan, isinf = of_floats("Isnan", ef.math.is_nan), of_floats("Isinf", ef.math.is_inf)
isfinite = of_floats("Isfinite", ef.math.is_finite)
ravel = unary("Ravel", lambda x: ef.reshape(x, [-1]))

mod, floor_divide = binary("Mod", ef.math.floormod), binary("FloorDivide", ef.math.floordiv)
arctan2 = binary("Arctan2", ef.atan2)
divide_no_nan = binary("DivideNoNan", ef.math.divide_no_nan)
outer = binary("Outer", lambda a, b: ef.reshape(a, [-1, 1]) * ef.reshape(b, [1, -1]))
amax, amin, true_divide = basic.max, basic.min, basic.divide


def _on_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axis, keepdims: function(as_float(_tensor(x)), axis, keepdims=keepdims)


var = reduction("Var", _on_floats(ef.math.reduce_variance))
std = reduction("Std", _on_floats(ef.math.reduce_std))
logsumexp = reduction("Logsumexp", _on_floats(ef.reduce_logsumexp))

sort = named("Sort", lambda x, axis=-1: ef.sort(*_along(x, axis)))
argsort = named("Argsort", lambda x, axis=-1: ef.argsort(*_along(x, axis)))
unstack = named("Unstack", lambda x, num=None, axis=0: ef.unstack(x, num, axis))


def _along(x: TensorLike, axis: int | None) -> tuple[Tensor, int]:
    """Without an axis, NumPy works on the flattened array."""
    return (ef.reshape(x, [-1]), 0) if axis is None else (_tensor(x), axis)


@operation("Prod")
def prod(
    x: TensorLike, axis: Axes | None = None, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    x = basic.countable(x) if dtype is None else ef.cast(x, dtype)
    return ef.reduce_prod(x, axis, keepdims=keepdims)


@operation("Cumprod")
def cumprod(x: TensorLike, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    x = basic.countable(x) if dtype is None else ef.cast(x, dtype)
    return ef.math.cumprod(*_along(x, axis))


@operation("Tensordot")
def tensordot(x1: TensorLike, x2: TensorLike, axes: int | Sequence[Sequence[int]] = 2) -> Tensor:
    first, second = promoted(x1, x2)
    return ef.tensordot(first, second, axes)


@operation("Normalize")
def normalize(
    x: TensorLike, axis: int = -1, order: int = 2, epsilon: float | None = None
) -> Tensor:
    """Divided by its norm along the axis, or by `epsilon` where that is larger."""
    if not isinstance(order, int) or order < 1:
        raise ValueError(f"the order of a norm is a positive integer, not {order!r}")
    x, least = _tensor(as_float(x)), EPSILON if epsilon is None else epsilon
    # The floor comes before the root, whose slope at 0 is infinite.
    powers = ef.reduce_sum(abs(x) ** order, axis, keepdims=True)
    return ef.divide(x, ef.maximum(powers, least**order) ** (1 / order))


@operation("Round")
def round(x: TensorLike, decimals: int = 0) -> Tensor:
    x = _tensor(x)
    if decimals == 0 or (decimals > 0 and x.dtype.kind != "f"):
        return ef.round(x) if x.dtype.kind == "f" else x
    return ef.cast(ef.round(_tensor(as_float(x)) * 10.0**decimals) / 10.0**decimals, x.dtype)


@operation("Dot")
def dot(x1: TensorLike, x2: TensorLike) -> Tensor:
    """The sum over the last axis of `x1` and the last but one of `x2`, or its only one."""
    left, right = map(_tensor, promoted(x1, x2))
    if left.ndim == 0 or right.ndim == 0:
        return ef.multiply(left, right)
    return ef.tensordot(left, right, [[left.ndim - 1], [max(right.ndim - 2, 0)]])


@operation("Flip")
def flip(x: TensorLike, axis: Axes | None = None) -> Tensor:
    axes = list(range(_tensor(x).ndim)) if axis is None else ef.nest.flatten(axis)
    return ef.reverse(x, axes)


@operation("Swapaxes")
def swapaxes(x: TensorLike, axis1: int, axis2: int) -> Tensor:
    order = list(range(_tensor(x).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return ef.transpose(x, order)


@operation("Moveaxis")
def moveaxis(x: TensorLike, source: Axes, destination: Axes) -> Tensor:
    # NumPy moves the axes of an empty array whose sizes are the axes' numbers.
    numbered = np.empty(range(_tensor(x).ndim))
    return ef.transpose(x, np.moveaxis(numbered, source, destination).shape)


@operation("TakeAlongAxis")
def take_along_axis(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    x, axis = _along(x, axis)
    values, places = (arrays.move_axis(each, axis, -1) for each in (x, _tensor(indices)))
    # The other axes are broadcast together.
    rows = ef.zeros_like(values[..., :1], places.dtype) * ef.zeros_like(places[..., :1])
    values = ef.broadcast_to(values, ef.concat([ef.shape(rows)[:-1], ef.shape(values)[-1:]], 0))
    taken = ef.gather(values, places + rows, axis=x.ndim - 1, batch_dims=x.ndim - 1)
    return _tensor(arrays.move_axis(taken, -1, axis))


@operation("TopK")
def top_k(x: TensorLike, k: int, sorted: bool = True) -> tuple[Tensor, Tensor]:
    values, indices = ef.math.top_k(x, k, sorted)
    return values, indices


def _above_diagonal(rows: TensorLike, columns: TensorLike) -> Tensor:
    """How far each element of a matrix is to the right of the main diagonal."""
    return ef.subtract(ef.range(columns), ef.range(rows)[:, None])


def _triangle(kind: str, is_kept: Callable[[Tensor, int], Tensor]) -> Callable[..., Tensor]:
    def triangle(x: TensorLike, k: int = 0) -> Tensor:
        sizes = ef.shape(x)
        return ef.where(is_kept(_above_diagonal(sizes[-2], sizes[-1]), k), x, ef.zeros_like(x))

    return named(kind, triangle)


tril, triu = _triangle("Tril", ef.less_equal), _triangle("Triu", ef.greater_equal)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    return ef.cast(_above_diagonal(N, N if M is None else M) <= k, dtype or ef.float32)


def eye(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike | None = None) -> Tensor:
    return ef.cast(ef.equal(_above_diagonal(N, N if M is None else M), k), dtype or ef.float32)


def array(x: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    return ef.identity(basic.convert_to_tensor(x, dtype))


def full(shape: ShapeLike, fill_value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    return ef.broadcast_to(ef.cast(fill_value, dtype or ef.float32), shape)


@operation("FullLike")
def full_like(x: TensorLike, fill_value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    return full(ef.shape(x), fill_value, dtype or _tensor(x).dtype)


def linspace(
    start: TensorLike,
    stop: TensorLike,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Tensor:
    first, last = ef.cast(start, ef.float32), ef.cast(stop, ef.float32)
    points = ef.linspace(first, last, num if endpoint else num + 1)[:num]
    return ef.cast(arrays.move_axis(points, 0, axis), dtype or ef.float32)


def ndim(x: TensorLike) -> int:
    return int(x.ndim) if hasattr(x, "ndim") else _tensor(x).ndim


size = unary("Size", lambda x: ef.size(x, out_type=ef.int64))
meshgrid, is_tensor = ef.meshgrid, ef.is_tensor
