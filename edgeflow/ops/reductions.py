"""Functions that combine or rank the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np

from edgeflow.core.markers import stop_gradient
from edgeflow.core.tensor import Tensor, as_size, operand
from edgeflow.core.types import Axes, DTypeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import add_n, cast, maximum, rsqrt, sqrt, square
from edgeflow.ops.indexing import scatter_nd, where
from edgeflow.ops.shaping import as_axes, ones_like, stack
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions
from edgeflow_converter.compose.selection import flatten


def _reduction(function: Callable[[Any, Any], Any]) -> Callable[..., Tensor]:
    """From a function of a tensor and a vector of axes, which it keeps."""

    def reduce(
        input_tensor: TensorLike,
        axis: Axes | None = None,
        keepdims: bool = False,
        name: str | None = None,
    ) -> Tensor:
        axes = None if axis is None else as_axes(axis)
        return operand(arrays.reduce(function, operand(input_tensor), axes, keepdims=keepdims))  # type: ignore[arg-type]

    return reduce


def _mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    if x.dtype.kind == "f":
        return p.reduce_mean(x, axes)
    count = arrays.size_product([arrays.size(x, axis) for axis in axes])
    return cast(p.divide(p.reduce_sum(cast(x, np.int64), axes), count), x.dtype)


def _variance(x: Tensor, axes: Sequence[int]) -> Tensor:
    return p.reduce_mean(square(x - p.reduce_mean(x, axes)), axes)


def _log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    peak = stop_gradient(p.reduce_max(x, axes))
    peak = p.select(abs(peak) < math.inf, peak, 0)
    return peak + p.log(p.reduce_sum(p.exp(x - peak), axes))


reduce_sum = _reduction(p.reduce_sum)
reduce_mean = _reduction(_mean)
reduce_prod = _reduction(p.reduce_product)
reduce_min = _reduction(p.reduce_min)
reduce_max = _reduction(p.reduce_max)
reduce_all = _reduction(lambda x, axes: p.reduce_min(cast(x, np.bool_), axes))
reduce_any = _reduction(lambda x, axes: p.reduce_max(cast(x, np.bool_), axes))
reduce_variance = _reduction(_variance)
reduce_std = _reduction(lambda x, axes: p.sqrt(_variance(x, axes)))
reduce_logsumexp = _reduction(_log_sum_exp)


def count_nonzero(
    input: TensorLike,
    axis: Axes | None = None,
    keepdims: bool = False,
    dtype: DTypeLike = np.int64,
    name: str | None = None,
) -> Tensor:
    return reduce_sum(cast(cast(input, np.bool_), dtype), axis, keepdims)


def argmax(
    input: TensorLike,
    axis: SupportsIndex | None = None,
    output_type: DTypeLike = np.int64,
    name: str | None = None,
) -> Tensor:
    """Along axis 0 by default, as in TensorFlow. Of equal elements, the first."""
    return cast(reductions.argmax(operand(input), int(axis or 0)), output_type)


def argmin(
    input: TensorLike,
    axis: SupportsIndex | None = None,
    output_type: DTypeLike = np.int64,
    name: str | None = None,
) -> Tensor:
    return cast(reductions.argmin(operand(input), int(axis or 0)), output_type)


def _running(product: bool) -> Callable[..., Tensor]:
    def cumulate(
        x: TensorLike,
        axis: int = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor:
        options = {"product": product, "exclusive": exclusive, "reverse": reverse}
        return operand(reductions.cumulate(operand(x), axis, **options))

    return cumulate


cumsum = _running(product=False)
cumprod = _running(product=True)


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(input: TensorLike, k: SizeLike = 1, sorted: bool = True, name: str | None = None) -> TopK:
    values, indices = reductions.top_k(operand(input), as_size(k))
    return TopK(values, cast(indices, np.int32))


def _sorted(values: TensorLike, axis: int, direction: str) -> tuple[Tensor, Tensor]:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f'the direction is "ASCENDING" or "DESCENDING", not {direction!r}')
    x = operand(values)
    return reductions.top_k(x, arrays.size(x, axis), axis, largest=direction == "DESCENDING")


def sort(
    values: TensorLike, axis: int = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    return operand(_sorted(values, axis, direction)[0])


def argsort(
    values: TensorLike,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """It is always stable."""
    return cast(_sorted(values, axis, direction)[1], np.int32)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: SizeLike | None = None,
    weights: TensorLike | None = None,
    dtype: DTypeLike = np.int32,
    name: str | None = None,
) -> Tensor:
    pairs = stack([flatten(cast(x, np.int64)) for x in (labels, predictions)], 1)
    pairs = p.check(pairs, reduce_all(pairs >= 0), message="a class is negative")
    count = reduce_max(pairs) + 1 if num_classes is None else num_classes
    counted = ones_like(pairs[:, 0], dtype) if weights is None else flatten(cast(weights, dtype))
    return scatter_nd(pairs, counted, [count, count])


def norm(
    tensor: TensorLike,
    ord: str | float = "euclidean",
    axis: Axes | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """A vector norm; over two axes, the Frobenius norm alone."""
    x = operand(tensor)
    if axis is not None and len(as_axes(axis)) > 1 and ord not in ("euclidean", "fro"):
        raise ValueError('the norm of a matrix is "fro" or "euclidean"')
    if ord in ("euclidean", "fro", 2):
        return sqrt(reduce_sum(x * x, axis, keepdims))
    if isinstance(ord, str) or ord <= 0:
        raise ValueError(f"{ord!r} is not the order of a norm")
    if ord in (1, math.inf):
        return (reduce_sum if ord == 1 else reduce_max)(abs(x), axis, keepdims)
    return operand(reduce_sum(abs(x) ** ord, axis, keepdims) ** (1 / ord))


def l2_normalize(
    x: TensorLike, axis: Axes | None = None, epsilon: float = 1e-12, name: str | None = None
) -> Tensor:
    return operand(operand(x) * rsqrt(maximum(reduce_sum(square(x), axis, True), epsilon)))


def global_norm(t_list: Sequence[TensorLike | None], name: str | None = None) -> Tensor:
    return sqrt(add_n([reduce_sum(square(t)) for t in t_list if t is not None]))


def clip_by_norm(
    t: TensorLike, clip_norm: TensorLike, axes: Axes | None = None, name: str | None = None
) -> Tensor:
    x = operand(t)
    squares = reduce_sum(x * x, axes, keepdims=True)
    # The root's gradient at 0 would be infinite.
    length = where(squares > 0, sqrt(where(squares > 0, squares, 1)), 0)
    return operand(x * clip_norm / maximum(length, clip_norm))


def clip_by_global_norm(
    t_list: Sequence[TensorLike | None],
    clip_norm: TensorLike,
    use_norm: TensorLike | None = None,
    name: str | None = None,
) -> tuple[list[Any], Tensor]:
    """An infinite norm makes everything NaN, as in TensorFlow, so that the fault shows."""
    length = global_norm(t_list) if use_norm is None else operand(use_norm)
    scale = clip_norm / maximum(length, clip_norm) + (length - length)
    return [None if t is None else operand(t) * scale for t in t_list], length
