"""Picking and placing elements. A negative index counts from the end."""

from __future__ import annotations

import builtins
from collections.abc import Callable

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.subscripts import as_indices, masked
from edgeflow.core.tensor import Tensor, alike, as_size, operand
from edgeflow.core.types import DTypeLike, ShapeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.shaping import as_sizes, count_to, ensure_shape, zeros
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.arrays import END
from edgeflow_converter.ir.types import INT64


def _indices(value: TensorLike) -> Tensor:
    return as_indices(operand(value))


def slice(input_: TensorLike, begin: ShapeLike, size: ShapeLike, name: str | None = None) -> Tensor:
    x, starts, lengths = operand(input_), as_sizes(begin), as_sizes(size)
    rest = [isinstance(length, int) and length == -1 for length in lengths]
    ends = [END if r else start + n for r, start, n in zip(rest, starts, lengths, strict=True)]
    y = x[tuple(map(builtins.slice, starts, ends))]
    return ensure_shape(y, [n if isinstance(n, int) and n >= 0 else None for n in lengths])


def strided_slice(
    input_: TensorLike,
    begin: ShapeLike,
    end: ShapeLike,
    strides: ShapeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Without TensorFlow's masks: index the tensor for what they say."""
    bounds = [as_sizes(each) for each in (begin, end, strides) if each is not None]
    return operand(input_)[tuple(map(builtins.slice, *bounds))]


def _batch_coordinates(indices: Tensor, count: int) -> list[Tensor]:
    """For each of the first axes, every element's own place on it."""
    sizes = arrays.sizes(indices)
    return [
        arrays.broadcast(arrays.expand_dims(count_to(sizes[a]), *range(1, len(sizes) - a)), sizes)
        for a in range(count)
    ]


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,
    axis: int | None = None,
    batch_dims: int = 0,
    name: str | None = None,
) -> Tensor:
    x, places = operand(params), _indices(indices)
    batch = batch_dims + places.ndim if batch_dims < 0 else batch_dims
    axis = batch if axis is None else arrays.axis_of(int(axis), x.ndim)
    if not batch:
        return operand(arrays.take(x, places, axis))
    if axis < batch:
        raise ValueError(located(f"axis {axis} is one of the {batch} batch axes"))
    y = gather_nd(arrays.move_axis(x, axis, batch), arrays.expand_dims(places, -1), batch)
    between = range(places.ndim, places.ndim + axis - batch)
    order = [*range(batch), *between, *range(batch, places.ndim), *range(between.stop, y.ndim)]
    return operand(arrays.transpose(y, order))


def gather_nd(
    params: TensorLike, indices: TensorLike, batch_dims: int = 0, name: str | None = None
) -> Tensor:
    places = _indices(indices)
    if batch_dims:
        leading = _batch_coordinates(arrays.slice_axis(places, -1, 0, 1), batch_dims)
        places = arrays.concatenate([*leading, cast(places, INT64)], -1)
    return operand(p.gather_nd(operand(params), places))


def _scatter(combine: p.Combine) -> Callable[..., Tensor]:
    def scatter(
        tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        x, values = alike(tensor, updates)
        return operand(p.scatter_nd(x, _indices(indices), values, combine=combine))

    return scatter


tensor_scatter_nd_update = _scatter(p.Combine.REPLACE)
tensor_scatter_nd_add = _scatter(p.Combine.ADD)
tensor_scatter_nd_min = _scatter(p.Combine.MINIMUM)
tensor_scatter_nd_max = _scatter(p.Combine.MAXIMUM)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    x, values = alike(tensor, updates)
    return tensor_scatter_nd_add(x, indices, -values)


def scatter_nd(
    indices: TensorLike, updates: TensorLike, shape: ShapeLike, name: str | None = None
) -> Tensor:
    values = operand(updates)
    return operand(tensor_scatter_nd_add(zeros(shape, values.dtype), indices, values))


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: SizeLike, name: str | None = None
) -> Tensor:
    """Rows whose id is negative are dropped."""
    x, ids = operand(data), _indices(segment_ids)
    kept = p.select(arrays.expand_dims(ids >= 0, *range(ids.ndim, x.ndim)), x, 0)
    sizes = [as_size(num_segments), *arrays.sizes(x)[ids.ndim :]]
    return scatter_nd(arrays.expand_dims(p.maximum(ids, 0), -1), kept, sizes)


def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: str | None = None,
) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("where takes both x and y, or neither")
    if x is None or y is None:
        return operand(selection.nonzero(operand(condition)))
    return operand(p.select(operand(condition), *alike(x, y)))


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, axis: int | None = None, name: str | None = None
) -> Tensor:
    return masked(operand(tensor), operand(mask), axis or 0)


def one_hot(
    indices: TensorLike,
    depth: SizeLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    # TensorFlow takes NumPy's floats too. Labels are often kept so.
    if isinstance(indices, np.ndarray) and indices.dtype.kind == "f" and not (indices % 1).any():
        indices = indices.astype(np.int64)
    mask = selection.one_hot(_indices(indices), as_size(depth), -1 if axis is None else axis)
    if on_value is None and off_value is None:
        return cast(mask, np.float32 if dtype is None else dtype)
    values = alike(1 if on_value is None else on_value, 0 if off_value is None else off_value)
    on, off = (x if dtype is None else cast(x, dtype) for x in values)
    return where(mask, on, off)


def sequence_mask(
    lengths: TensorLike,
    maxlen: SizeLike | None = None,
    dtype: DTypeLike = np.bool_,
    name: str | None = None,
) -> Tensor:
    ends = cast(lengths, INT64)
    longest = p.maximum(arrays.reduce(p.reduce_max, ends), 0) if maxlen is None else as_size(maxlen)
    return cast(count_to(longest) < arrays.expand_dims(ends, -1), dtype)
