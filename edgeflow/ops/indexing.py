"""Picking and placing elements. A negative index counts from the end."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, alike, operand
from edgeflow.ops.elementwise import cast
from edgeflow.ops.shaping import as_size, as_sizes, count_to, ensure_shape, zeros
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.arrays import END
from edgeflow_converter.ir.types import INT64


def _indices(value: Any) -> Tensor:
    indices = operand(value)
    if indices.dtype.kind not in "iu" and indices.shape.num_elements() != 0:
        raise TypeError(located(f"indices are integers, not {indices.dtype.name}: use ef.cast"))
    return indices if indices.dtype == np.int32 else cast(indices, INT64)


def _bounds(item: builtins.slice) -> tuple[Any, Any, Any]:
    step = 1 if item.step is None else as_size(item.step)
    if isinstance(step, int):
        first, last = (0, END) if step > 0 else (-1, -END)
    else:
        first, last = (p.select(step > 0, np.int64(a), b) for a, b in ((0, -1), (END, -END)))
    start, end = (
        d if b is None else as_size(b) for b, d in ((item.start, first), (item.stop, last))
    )
    return start, end, step


def subscript(x: Tensor, index: Any) -> Tensor:
    """x[index], with NumPy's meaning. One entry may be an array of integers or a mask."""
    items: list[Any] = [
        item if item is None or item is ... or isinstance(item, builtins.slice) else operand(item)
        for item in (index if isinstance(index, tuple) else (index,))
    ]
    masks = [isinstance(item, Tensor) and item.dtype == np.bool_ for item in items]
    spans = [
        0 if item is None or item is ... else item.ndim if mask else 1
        for item, mask in zip(items, masks, strict=True)
    ]
    if sum(spans) > x.ndim or sum(item is ... for item in items) > 1:
        raise IndexError(located(f"too many indices for a tensor of shape {x.shape}"))
    picks = [i for i, item in enumerate(items) if isinstance(item, Tensor)]
    many = sum(bool(items[i].ndim) for i in picks)
    # NumPy would pair such indices up, or move their axes to the front.
    if many > 1 or (many and picks[-1] - picks[0] >= len(picks)):
        raise IndexError(located("this index is beyond [...]: use ef.gather or ef.gather_nd"))
    spans = [
        x.ndim - sum(spans) if item is ... else n for item, n in zip(items, spans, strict=True)
    ]
    placed = [(sum(spans[:i]), item) for i, item in enumerate(items)]
    bounds = {axis: _bounds(item) for axis, item in placed if isinstance(item, builtins.slice)}
    if any(
        not isinstance(b, int) or b != w
        for s in bounds.values()
        for b, w in zip(s, (0, END, 1), strict=True)
    ):
        columns = zip(*(bounds.get(axis, (0, END, 1)) for axis in range(x.ndim)), strict=True)
        x = p.strided_slice(x, *map(arrays.size_vector, columns))
    for axis, item in reversed(placed):
        if item is None:
            x = arrays.expand_dims(x, axis)
        elif isinstance(item, Tensor) and item.dtype == np.bool_:
            x = boolean_mask(x, item, axis)
        elif isinstance(item, Tensor):
            size, known = x.shape[axis], item.graph_value.array
            if (
                isinstance(size, int)
                and known is not None
                and np.any((known >= size) | (known < -size))
            ):
                raise IndexError(located(f"the index {known} is outside an axis of {size}"))
            x = p.gather(x, _indices(item), axis=axis)
    return x


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    x, starts, lengths = operand(input_), as_sizes(begin), as_sizes(size)
    rest = [isinstance(length, int) and length == -1 for length in lengths]
    ends = [END if r else start + n for r, start, n in zip(rest, starts, lengths, strict=True)]
    y = subscript(x, tuple(map(builtins.slice, starts, ends)))
    return ensure_shape(y, [n if isinstance(n, int) and n >= 0 else None for n in lengths])


def strided_slice(
    input_: Any, begin: Any, end: Any, strides: Any = None, name: str | None = None
) -> Tensor:
    """Without TensorFlow's masks: index the tensor for what they say."""
    bounds = [as_sizes(each) for each in (begin, end, strides) if each is not None]
    return subscript(operand(input_), tuple(map(builtins.slice, *bounds)))


def _batch_coordinates(indices: Tensor, count: int) -> list[Any]:
    """For each of the first axes, every element's own place on it."""
    sizes = arrays.sizes(indices)
    return [
        arrays.broadcast(arrays.expand_dims(count_to(sizes[a]), *range(1, len(sizes) - a)), sizes)
        for a in range(count)
    ]


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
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


def gather_nd(params: Any, indices: Any, batch_dims: int = 0, name: str | None = None) -> Tensor:
    places = _indices(indices)
    if batch_dims:
        leading = _batch_coordinates(arrays.slice_axis(places, -1, 0, 1), batch_dims)
        places = arrays.concatenate([*leading, cast(places, INT64)], -1)
    return operand(p.gather_nd(operand(params), places))


def _scatter(combine: p.Combine) -> Any:
    def scatter(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        x, values = alike(tensor, updates)
        return operand(p.scatter_nd(x, _indices(indices), values, combine=combine))

    return scatter


tensor_scatter_nd_update = _scatter(p.Combine.REPLACE)
tensor_scatter_nd_add = _scatter(p.Combine.ADD)
tensor_scatter_nd_min = _scatter(p.Combine.MINIMUM)
tensor_scatter_nd_max = _scatter(p.Combine.MAXIMUM)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    values = operand(updates)
    return operand(tensor_scatter_nd_add(zeros(shape, values.dtype), indices, values))


def unsorted_segment_sum(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """Rows whose id is negative are dropped."""
    x, ids = operand(data), _indices(segment_ids)
    kept = p.select(arrays.expand_dims(ids >= 0, *range(ids.ndim, x.ndim)), x, 0)
    sizes = [as_size(num_segments), *arrays.sizes(x)[ids.ndim :]]
    return scatter_nd(arrays.expand_dims(p.maximum(ids, 0), -1), kept, sizes)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("where takes both x and y, or neither")
    if x is None:
        return operand(selection.nonzero(operand(condition)))
    return operand(p.select(operand(condition), *alike(x, y)))


def boolean_mask(
    tensor: Any, mask: Any, axis: int | None = None, name: str | None = None
) -> Tensor:
    x, flags = operand(tensor), operand(mask)
    first, sizes = arrays.axis_of(axis or 0, x.ndim), arrays.sizes(x)
    last = first + flags.ndim
    if not flags.ndim or not flags.shape.is_compatible_with(x.shape[first:last]):
        raise ValueError(located(f"a mask of {flags.shape} does not fit {x.shape} at axis {first}"))
    rows = arrays.reshape(
        x, [*sizes[:first], arrays.size_product(arrays.sizes(flags)), *sizes[last:]]
    )
    return operand(p.gather(rows, selection.true_indices(flags), axis=first))


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    mask = selection.one_hot(_indices(indices), as_size(depth), -1 if axis is None else axis)
    if on_value is None and off_value is None:
        return cast(mask, np.float32 if dtype is None else dtype)
    values = alike(1 if on_value is None else on_value, 0 if off_value is None else off_value)
    on, off = (x if dtype is None else cast(x, dtype) for x in values)
    return where(mask, on, off)


def sequence_mask(
    lengths: Any, maxlen: Any = None, dtype: Any = np.bool_, name: str | None = None
) -> Tensor:
    ends = cast(lengths, INT64)
    longest = p.maximum(arrays.reduce(p.reduce_max, ends), 0) if maxlen is None else as_size(maxlen)
    return cast(count_to(longest) < arrays.expand_dims(ends, -1), dtype)
