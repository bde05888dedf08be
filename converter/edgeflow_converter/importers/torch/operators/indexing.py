"""Reading and writing elements by index or by mask."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    selection,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
    promoted,
    range_length,
    with_an_axis,
)
from edgeflow_converter.ir import DType, Value, dims
from edgeflow_converter.primitives.reductions import extreme

Indices: TypeAlias = Sequence[Value | None]
_FOR_GRADIENTS = "it changes only the gradient"


@handles(
    "embedding",
    ignores=dict.fromkeys(["padding_idx", "scale_grad_by_freq", "sparse"], _FOR_GRADIENTS),
)
def embedding(weight: Value, indices: Value) -> Value:
    return arrays.take(weight, indices)


@handles(
    "_embedding_bag",
    "_embedding_bag_forward_only",
    ignores=dict.fromkeys(["scale_grad_by_freq", "sparse"], _FOR_GRADIENTS),
)
def embedding_bag(
    weight: Value,
    indices: Value,
    offsets: Value,
    mode: int,
    per_sample_weights: Value | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Value, None, None, None]:
    """The other results serve the gradient."""
    reduction = ("sum", "mean", "max")[mode]
    rows = arrays.take(weight, indices)
    if per_sample_weights is not None:
        rows = rows * arrays.expand_dims(per_sample_weights, 1)
    # Each row's bag is the number of offsets up to its place, less one.
    count = arrays.size(indices, 0)
    starts = _combined(
        arrays.full([count + 1], 0, np.int64),
        arrays.expand_dims(offsets, 1),
        arrays.full(arrays.sizes(offsets), 1, np.int64),
        "sum",
    )
    bags = arrays.slice_axis(p.cumulate(starts), 0, 0, count) - 1
    # Rows of padding go to a spare bag.
    bag_count = arrays.size(offsets, 0) - int(include_last_offset)
    if padding_idx >= 0:
        bags = p.select(p.equal(indices, padding_idx), as_type(bag_count, np.int64), bags)
    zeros = arrays.full([bag_count + 1, arrays.size(weight, 1)], 0, weight.dtype)
    y = _combined(zeros, arrays.expand_dims(bags, 1), rows, reduction, include_self=False)
    return arrays.slice_axis(y, 0, 0, bag_count), None, None, None


@handles("index_select.default")
def index_select(x: Value, dim: int, index: Value) -> Value:
    y = arrays.take(with_an_axis(x), with_an_axis(index), dim)
    return y if x.ndim else arrays.reshape(y, [])


@handles("gather.default", ignores={"sparse_grad": _FOR_GRADIENTS})
def gather(x: Value, dim: int, index: Value) -> Value:
    y = arrays.take_along_axis(with_an_axis(x), with_an_axis(index), dim)
    return y if index.ndim else arrays.reshape(y, [])


def _is_mask(index: Value) -> bool:
    return index.dtype in (np.bool_, np.uint8)


def _by_axis(indices: Indices) -> dict[int, Value]:
    """The integer indices for each indexed axis. A mask gives some for each of its own axes."""
    listed: list[Value | None] = []
    for index in indices:
        if index is not None and _is_mask(index):
            places = selection.nonzero(index, 0)
            listed += [arrays.take(places, axis) for axis in range(index.ndim)]
        else:
            listed.append(index)
    return {axis: index for axis, index in enumerate(listed) if index is not None}


def _coordinates(indices: Sequence[Value]) -> Value:
    """The indices, broadcast together and stacked along a new last axis."""
    grid = indices[0]
    for index in indices[1:]:
        grid = arrays.broadcast(grid, arrays.sizes(index))
    shape = arrays.sizes(grid)
    return arrays.stack([arrays.broadcast(as_type(x, np.int64), shape) for x in indices], -1)


def _indexed_first(axes: Sequence[int], rank: int) -> list[int]:
    return [*axes, *(axis for axis in range(rank) if axis not in axes)]


def _result_order(axes: Sequence[int], picked: Value, index_rank: int) -> list[int]:
    """The indices' axes take the place of neighbouring indexed axes, and else come first."""
    leading = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    return _indexed_first(range(index_rank, index_rank + leading), picked.ndim)


def _inverse(order: Sequence[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]


def _counts_along(index: Value, size: dims.Dim) -> int | None:
    """If the index is `arange(size)` with further axes of size 1, the axis that it lies along."""
    return index.shape.index(size) if range_length(index) == size and size in index.shape else None


@handles("index.Tensor", "_unsafe_index.Tensor")
def index(x: Value, indices: Indices) -> Value:
    by_axis = _by_axis(indices)
    axes = list(by_axis)
    if len(axes) == 1:
        return arrays.take(x, by_axis[axes[0]], axes[0])
    places = _coordinates(list(by_axis.values()))
    # transformers reads a mask as mask[rows, columns] with two ranges. That only adds axes, and as
    # a reshape it keeps the proof that the rows of a batch are independent.
    along = [_counts_along(each, x.shape[axis]) for axis, each in by_axis.items()]
    is_in_order = None not in along and along == sorted(set(along))  # type: ignore[type-var]
    if is_in_order and [each.ndim for each in by_axis.values()] == [places.ndim - 1] * x.ndim:
        return arrays.expand_dims(
            x, *(axis for axis in range(places.ndim - 1) if axis not in along)
        )
    picked = p.gather_nd(arrays.transpose(x, _indexed_first(axes, x.ndim)), places)
    return arrays.transpose(picked, _result_order(axes, picked, places.ndim - 1))


@handles("index_put", "_unsafe_index_put")
def index_put(x: Value, indices: Indices, values: Value, accumulate: bool = False) -> Value:
    values, (first, *others) = as_type(values, x.dtype), indices
    if first is not None and _is_mask(first) and not (others or values.ndim or accumulate):
        mask = arrays.expand_dims(as_type(first, np.bool_), *range(first.ndim, x.ndim))
        return p.select(mask, values, x)
    by_axis = _by_axis(indices)
    order, places = _indexed_first(list(by_axis), x.ndim), _coordinates(list(by_axis.values()))
    target = arrays.transpose(x, order)
    # Only the shape of what the indices pick is needed.
    shape = [*arrays.sizes(places)[:-1], *arrays.sizes(target)[len(by_axis) :]]
    result_order = _result_order(list(by_axis), p.gather_nd(target, places), places.ndim - 1)
    values = arrays.squeeze(values, *range(values.ndim - len(shape)))
    updates = arrays.broadcast(values, [shape[axis] for axis in result_order])
    updates = arrays.transpose(updates, _inverse(result_order))
    y = _combined(target, places, updates, "sum" if accumulate else None)
    return arrays.transpose(y, _inverse(order))


_COMBINES = {
    **dict.fromkeys(["sum", "add", "mean"], p.Combine.ADD),
    **dict.fromkeys(["prod", "multiply"], p.Combine.MULTIPLY),
    **dict.fromkeys(["amax", "max"], p.Combine.MAXIMUM),
    **dict.fromkeys(["amin", "min"], p.Combine.MINIMUM),
}


def _combined(
    x: Value, places: Value, updates: Value, reduction: str | None, *, include_self: bool = True
) -> Value:
    """`scatter_nd` with one of PyTorch's reductions."""
    combine = p.Combine.REPLACE if reduction is None else _COMBINES[reduction]
    if x.dtype == np.bool_ and reduction:
        x, updates = as_type(x, np.int64), as_type(updates, np.int64)
        return as_type(
            _combined(x, places, updates, reduction, include_self=include_self), np.bool_
        )
    if not include_self:
        neutral = {p.Combine.ADD: 0, p.Combine.MULTIPLY: 1}.get(
            combine, extreme(x.dtype, largest=combine == p.Combine.MINIMUM)
        )
        x = p.scatter_nd(x, places, arrays.full_like(updates, neutral))
    y = p.scatter_nd(x, places, updates, combine=combine)
    if reduction != "mean":
        return y
    own = arrays.full_like(x, int(include_self))
    counts = p.maximum(_combined(own, places, arrays.full_like(updates, 1), "sum"), 1)
    return y / counts if y.dtype.kind == "f" else functions.floor_divide(y, counts)


@handles("scatter.src", "scatter.reduce", "scatter_reduce.two")
def scatter(
    x: Value,
    dim: int,
    index: Value,
    src: Value,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    index, src = with_an_axis(index), with_an_axis(src)
    shape = arrays.sizes(index)
    updates = arrays.reshape(
        arrays.strided_slice(src, [0] * src.ndim, shape, [1] * src.ndim), shape
    )
    places = arrays.coordinates_along(index, dim)
    y = _combined(with_an_axis(x), places, updates, reduce, include_self=include_self)
    return y if x.ndim else arrays.reshape(y, [])


@handles("scatter.value", "scatter.value_reduce")
def scatter_number(
    x: Value, dim: int, index: Value, value: Number, reduce: str | None = None
) -> Value:
    return scatter(
        x, dim, index, arrays.broadcast(as_type(value, x.dtype), arrays.sizes(index)), reduce
    )


@handles("scatter_add.default")
def scatter_add(x: Value, dim: int, index: Value, src: Value) -> Value:
    return scatter(x, dim, index, src, "sum")


def _replaced_along(x: Value, axis: int, places: Value, updates: Value) -> Value:
    return index_put(x, [*[None] * arrays.axis_of(axis, x.ndim), places], updates)


@handles("slice_scatter")
def slice_scatter(
    x: Value, src: Value, dim: int, start: ValueSize | None, end: ValueSize | None, step: ValueSize
) -> Value:
    start, end = 0 if start is None else start, arrays.END if end is None else end
    if src.shape == x.shape:
        return as_type(src, x.dtype)
    places = arrays.slice_axis(p.iota(arrays.size(x, dim)), 0, start, end, step)
    return _replaced_along(x, dim, arrays.reshape(places, [arrays.size(src, dim)]), src)


@handles("select_scatter")
def select_scatter(x: Value, src: Value, dim: int, index: ValueSize) -> Value:
    return _replaced_along(x, dim, as_type(index, np.int64), src)


@handles("diagonal_scatter")
def diagonal_scatter(x: Value, src: Value, offset: int, dim1: int, dim2: int) -> Value:
    order = _indexed_first([arrays.axis_of(axis, x.ndim) for axis in (dim1, dim2)], x.ndim)
    steps = p.iota(arrays.size(src, -1))
    places = [steps + max(-offset, 0), steps + max(offset, 0)]
    y = index_put(arrays.transpose(x, order), places, arrays.move_axis(src, -1, 0))
    return arrays.transpose(y, _inverse(order))


@handles("masked_scatter")
def masked_scatter(x: Value, mask: Value, source: Value) -> Value:
    x = arrays.broadcast(x, arrays.sizes(mask))
    places = selection.true_indices(arrays.broadcast(mask, arrays.sizes(x)))
    updates = arrays.take(selection.flatten(source), p.iota(arrays.size(places, 0)))
    y = p.scatter_nd(selection.flatten(x), arrays.expand_dims(places, 1), updates)
    return arrays.reshape(y, arrays.sizes(x))


@handles("masked_select")
def masked_select(x: Value, mask: Value) -> Value:
    x = arrays.broadcast(x, arrays.sizes(mask))
    places = selection.true_indices(arrays.broadcast(mask, arrays.sizes(x)))
    return arrays.take(selection.flatten(x), places)


@handles("nonzero.default")
def nonzero(x: Value) -> Value:
    return selection.nonzero(x)


def _count_passed(bounds: Value, values: Value, right: bool, dtype: DType) -> Value:
    """How many of the sorted bounds, along their last axis, lie before each value."""
    bounds, values = promoted(bounds, arrays.expand_dims(values, -1))
    passed = bounds <= values if right else ~(bounds >= values)
    return arrays.reduce(p.reduce_sum, as_type(passed | functions.is_nan(values), dtype), -1)


_INDEX_TYPE = {"out_int32": "the result has the type that PyTorch traced"}


@handles("bucketize.Tensor", ignores=_INDEX_TYPE)
def bucketize(x: Value, boundaries: Value, right: bool, result: DType) -> Value:
    return _count_passed(boundaries, x, right, result)


@handles("searchsorted.Tensor", ignores=_INDEX_TYPE)
def search_sorted(
    bounds: Value, self: Value, right: bool, side: str | None, result: DType
) -> Value:
    rows = bounds if bounds.ndim == 1 else arrays.expand_dims(bounds, -2)
    return _count_passed(rows, self, right or side == "right", result)


@handles("repeat_interleave.Tensor")
def repeated_places(repeats: Value, output_size: ValueSize | None, result: DType) -> Value:
    """Each place of `repeats`, as many times as its entry says."""
    repeats = as_type(repeats, np.int64)
    total = arrays.reduce(p.reduce_sum, repeats) if output_size is None else output_size
    return _count_passed(p.cumulate(repeats), p.iota(total), True, result)
