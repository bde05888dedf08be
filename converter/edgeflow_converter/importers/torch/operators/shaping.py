"""Operators that move elements: views, slices, joins and padding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    rearranging,
    selection,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of, larger, pad_or_crop
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import Site, handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
    is_number,
)
from edgeflow_converter.ir import DType, Value, dims


@handles("alias", "clone", "detach", "lift_fresh_copy", "alias_copy", "detach_copy")
def same(x: Value) -> Value:
    return x


@handles("copy")
def copy(x: Value, src: Number) -> Value:
    return arrays.broadcast(as_type(src, x.dtype), arrays.sizes(x))


@handles("view.default", "_unsafe_view", "view_copy.default")
def view(x: Value, size: Sequence[ValueSize], site: Site) -> Value:
    """A size of -1 is replaced where the trace knows it, so that an empty batch has a shape too."""
    sizes = list(size)
    for axis, given in enumerate(size):
        if is_number(given, -1) and (known := site.traced_size(axis)) is not None:
            sizes[axis] = known
    return arrays.reshape(x, sizes)


@handles("view.dtype")
def view_as_type(x: Value, result: DType, site: Site) -> Value:
    traced = site.node.all_input_nodes[0].meta["val"], site.node.meta["val"]
    if any(each.dtype.itemsize != x.dtype.itemsize for each in traced):
        raise ConversionError("it views half floats, or elements of another width")
    return p.bitcast(x, dtype=result)


@handles("permute", "permute_copy")
def permute(x: Value, dims: Sequence[int]) -> Value:
    return arrays.transpose(x, dims)


@handles("unsqueeze")
def unsqueeze(x: Value, dim: int) -> Value:
    return arrays.expand_dims(x, dim)


@handles("squeeze.dim", "squeeze.dims")
def squeeze(x: Value, dim: int | Sequence[int], site: Site) -> Value:
    """An axis that was free in the trace stays, even where `input_shapes` fixes it to 1."""
    traced = site.node.all_input_nodes[0].meta["val"].shape
    listed = [dim] if isinstance(dim, int) else dim
    return arrays.squeeze(x, *(axis for axis in listed if x.ndim and str(traced[axis]) == "1"))


@handles("expand", ignores={"implicit": "it only marks a broadcast for the tracer"})
def expand(x: Value, size: Sequence[ValueSize]) -> Value:
    return arrays.broadcast(x, [1 if is_number(each, -1) else each for each in size])


@handles("repeat")
def repeat(x: Value, repeats: Sequence[ValueSize]) -> Value:
    return rearranging.tile(arrays.expand_dims(x, *range(len(repeats) - x.ndim)), repeats)


@handles("cat.default")
def concatenate(tensors: Sequence[Value], dim: int, result: DType) -> Value:
    # An empty vector may be joined to tensors of any shape.
    parts = [x for x in tensors if x.shape != (0,)] or tensors[:1]
    return arrays.concatenate([as_type(x, result) for x in parts], dim)


@handles("slice.Tensor", "slice_copy.Tensor")
def slice_axis(
    x: Value, dim: int, start: ValueSize | None, end: ValueSize | None, step: ValueSize, site: Site
) -> Value:
    start, end = 0 if start is None else start, arrays.END if end is None else end
    if is_number(start, 0) and is_number(end, arrays.END) and is_number(step, 1):
        return x
    y, count = arrays.slice_axis(x, dim, start, end, step), site.traced_size(dim)
    # `table[:length]` has the smaller of two sizes, where the trace assumed that it has `length`.
    # As a lookup it has that size, which lets the passes see that later shapes are equal.
    is_assumed = isinstance(count, Value) and dim_of(count) != y.shape[dim]
    if is_assumed and isinstance(x.shape[dim], int) and dims.never_negative(dim_of(start)):
        return arrays.take(x, p.iota(count) * step + start, dim)
    return y


@handles("select.int", "select_copy.int")
def select(x: Value, dim: int, index: ValueSize) -> Value:
    return arrays.take(x, index, dim)


@handles("split_with_sizes", "split_with_sizes_copy")
def split(x: Value, split_sizes: Sequence[ValueSize], dim: int) -> list[Value]:
    return rearranging.split(x, split_sizes, dim)


@handles("flip")
def flip(x: Value, dims: Sequence[int]) -> Value:
    for axis in dims if x.ndim else ():
        x = arrays.flip(x, axis)
    return x


@handles("roll")
def roll(x: Value, shifts: Sequence[ValueSize], dims: Sequence[int]) -> Value:
    y = x if dims else selection.flatten(x)
    for shift, axis in zip(shifts, dims or [0], strict=True):
        cut = functions.floor_modulo(-as_type(shift, np.int64), arrays.size(y, axis))
        y = arrays.concatenate(
            [arrays.slice_axis(y, axis, cut), arrays.slice_axis(y, axis, 0, cut)], axis
        )
    return arrays.reshape(y, arrays.sizes(x))


@handles("diagonal.default", "diagonal_copy")
def diagonal(x: Value, offset: int, dim1: int, dim2: int) -> Value:
    pair = [arrays.axis_of(axis, x.ndim) for axis in (dim1, dim2)]
    row, column = max(-offset, 0), max(offset, 0)
    length = p.minimum(as_type(arrays.size(x, dim1) - row, np.int64), arrays.size(x, dim2) - column)
    steps = p.iota(larger(length, 0))
    matrices_first = arrays.transpose(
        x, pair + [axis for axis in range(x.ndim) if axis not in pair]
    )
    y = p.gather_nd(matrices_first, arrays.stack([steps + row, steps + column], 1))
    return arrays.move_axis(y, 0, -1)


@handles("unfold", "unfold_copy")
def unfold(x: Value, dimension: int, size: int, step: int) -> Value:
    axis = arrays.axis_of(dimension, x.ndim)
    count = quotient(arrays.size(x, axis) + (step - size), step)
    places = arrays.expand_dims(p.iota(count) * step, 1) + p.iota(size)
    return arrays.move_axis(arrays.take(x, places, axis), axis + 1, -1)


def _memory_order(site: Site) -> list[int]:
    """The axes of a node's operand as PyTorch stores them, outermost first."""
    traced = site.node.all_input_nodes[0].meta["val"]
    order = list(traced.dim_order())
    if not traced.permute(order).is_contiguous() or traced.storage_offset() != 0:
        raise ConversionError("it reads the memory under a view. Call contiguous() on the view")
    return order


@handles("sym_stride.int")
def stride_of(x: Value, dim: int, site: Site) -> ValueSize:
    order = _memory_order(site)
    inner = order[order.index(arrays.axis_of(dim, x.ndim)) + 1 :]
    return arrays.size_product([arrays.size(x, axis) for axis in inner])


@handles("sym_storage_offset")
def storage_offset_of(_: Value, site: Site) -> int:
    _memory_order(site)
    return 0


def _strided_places(
    size: Sequence[ValueSize], stride: Sequence[ValueSize], offset: ValueSize | None
) -> Value:
    places = as_type(0 if offset is None else offset, np.int64)
    for count, step in zip(size, stride, strict=True):
        places = arrays.expand_dims(places, -1) + p.iota(count) * step
    return places


@handles("as_strided", "as_strided_copy")
def as_strided(
    x: Value,
    size: Sequence[ValueSize],
    stride: Sequence[ValueSize],
    storage_offset: ValueSize | None,
    site: Site,
) -> Value:
    memory = selection.flatten(arrays.transpose(x, _memory_order(site)))
    return arrays.take(memory, _strided_places(size, stride, storage_offset))


def _padded(x: Value, amounts: Sequence[ValueSize], value: Number, mode: p.PadMode) -> Value:
    """`amounts` has a pair for each axis, starting from the last."""
    untouched = [0] * (x.ndim - len(amounts) // 2)
    before, after = ([*untouched, *reversed(amounts[side::2])] for side in (0, 1))
    if mode == p.PadMode.CONSTANT:
        return pad_or_crop(x, before, after, as_type(value, x.dtype))
    # PyTorch crops last, so what it copies may come from a part that is then cut away.
    y = arrays.pad(x, [larger(n, 0) for n in before], [larger(n, 0) for n in after], mode=mode)
    if all(dims.never_negative(dim_of(amount)) for amount in amounts):
        return y
    return pad_or_crop(y, [-larger(-n, 0) for n in before], [-larger(-n, 0) for n in after])


@handles("constant_pad_nd")
def pad_with_constant(x: Value, pad: Sequence[ValueSize], value: Number) -> Value:
    return _padded(x, pad, value, p.PadMode.CONSTANT)


@handles("reflection_pad1d", "reflection_pad2d", "reflection_pad3d")
def pad_by_reflection(x: Value, padding: Sequence[ValueSize]) -> Value:
    return _padded(x, padding, 0, p.PadMode.REFLECT)


@handles("replication_pad1d", "replication_pad2d", "replication_pad3d")
def pad_with_edges(x: Value, padding: Sequence[ValueSize]) -> Value:
    return _padded(x, padding, 0, p.PadMode.EDGE)
