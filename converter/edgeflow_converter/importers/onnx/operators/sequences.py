"""Operators on sequences and optionals."""

from __future__ import annotations

from types import NotImplementedType
from typing import TypeAlias

import numpy as np
from onnx import TensorProto, TypeProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, rearranging, reductions, selection
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.containers import Content, Listed, Maybe, Packed, joined
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Subgraph
from edgeflow_converter.importers.onnx.tensors import carrier_dtype
from edgeflow_converter.ir import Value, constant

Tensors: TypeAlias = Listed | Packed


@handles("SequenceEmpty")
def empty(*, dtype: int = TensorProto.FLOAT) -> Listed:
    return Listed((), carrier_dtype(dtype))


@handles("SequenceConstruct")
def construct(*items: Value) -> Listed:
    return Listed(items, items[0].dtype)


@handles("SequenceLength")
def length(sequence: Tensors) -> Value:
    return constant(sequence.length)


def _place(sequence: Tensors, position: Value, room: int = 0) -> ValueSize:
    """A position from the front. With a `room` of 1, the one after the last is valid too."""
    place, count = operands.integer(position), sequence.length
    if not operands.all_fixed([place, count]):
        place = constant(place)
        inside = (place >= -count) & (place < count + room)
        place = p.check(place, inside, message="the position is outside the sequence")
        return p.select(place < 0, place + count, place)
    if not -count <= place < count + room:
        raise OperandError(f"the position {place} is outside a sequence of {count}")
    return place + count if place < 0 else place


def _spliced(sequence: Tensors, start: ValueSize, end: ValueSize, *new: Value) -> Tensors:
    """With `new` in the place of the elements from `start` to `end`."""
    if isinstance(sequence, Listed) and isinstance(start, int) and isinstance(end, int):
        return Listed((*sequence.items[:start], *new, *sequence.items[end:]), sequence.dtype)
    whole = sequence.packed(new[0].ndim if new else None)
    middle = Listed(new, whole.dtype).packed(whole.rank)
    return joined([whole.between(0, start), middle, whole.between(end, whole.length)])


@handles("SequenceInsert")
def insert(sequence: Tensors, x: Value, position: Value | None = None) -> Tensors:
    if position is None and isinstance(sequence, Packed):
        return joined([sequence, construct(x).packed()])
    place = sequence.length if position is None else _place(sequence, position, room=1)
    return _spliced(sequence, place, place, x)


@handles("SequenceErase")
def erase(sequence: Tensors, position: Value | None = None) -> Tensors:
    place = _place(sequence, constant(-1) if position is None else position)
    return _spliced(sequence, place, place + 1)


@handles("SequenceAt")
def element(sequence: Tensors, position: Value) -> Value:
    place = _place(sequence, position)
    if isinstance(sequence, Listed) and isinstance(place, int):
        return sequence.items[place]
    whole = sequence.packed()
    return arrays.reshape(whole.between(place, place + 1).data, whole.element_shape(place))


def _places_in_packed(shapes: Value, shape: list[ValueSize], axis: int) -> Value:
    """For each element of the parts joined along `axis` into `shape`, its place in their data."""
    outer, inner = arrays.size_product(shape[:axis]), arrays.size_product(shape[axis + 1 :])
    lengths, steps = p.gather(shapes, axis, axis=1), p.iota(shape[axis])
    ends = p.cumulate(lengths)
    marks = arrays.full([shape[axis] + 1], 0, np.int64)
    ones = arrays.full_like(ends, 1)
    marks = p.scatter_nd(marks, arrays.expand_dims(ends, 1), ones, combine=p.Combine.ADD)
    owners = p.gather(reductions.cumulate(marks, 0), steps)
    starts, widths = p.gather(ends - lengths, owners), p.gather(lengths, owners)
    rows = starts * outer + arrays.expand_dims(p.iota(outer), 1) * widths + (steps - starts)
    return arrays.reshape(arrays.expand_dims(rows * inner, 2) + p.iota(inner), shape)


def _common_length(split: Value | None) -> int | None:
    """The length of every part, where `split` shows it however many parts there are."""
    if split is None:
        return 1
    if not split.ndim:
        # A scalar leaves a shorter last part, unless it is 1.
        return 1 if split.array is not None and split.array == 1 else None
    filled = split.made_by(p.broadcast)
    array = filled.operands.x.array if filled else None
    return int(array.item()) if array is not None and array.size == 1 else None


@handles("SplitToSequence")
def split(x: Value, split: Value | None = None, *, axis: int = 0, keepdims: int = 1) -> Tensors:
    """ONNX says to ignore `keepdims` where `split` is given.

    But PyTorch writes `unbind` with a scalar 1, for which ONNX Runtime does drop the axis.
    """
    axis = arrays.axis_of(axis, x.ndim)
    total, common = arrays.size(x, axis), _common_length(split)
    drops_axis = not keepdims and common == 1 and (split is None or not split.ndim)
    dropped = [axis] if drops_axis else []
    if split is None or not split.ndim:
        each = 1 if split is None else operands.integer(split)
        starts = p.iota(rearranging.quotient(total + (each - 1), each)) * each
        split = p.minimum(total - starts, each)
    lengths = arrays.cast(split, np.int64)
    if isinstance(lengths.shape[0], int):
        parts = rearranging.split(x, operands.integers(lengths), axis)
        return Listed(tuple(arrays.squeeze(part, *dropped) for part in parts), x.dtype)
    shapes = p.select(np.arange(x.ndim) == axis, arrays.expand_dims(lengths, 1), p.shape_of(x))
    places = arrays.expand_dims(
        selection.flatten(_places_in_packed(shapes, arrays.sizes(x), axis)), 1
    )
    flat = selection.flatten(x)
    kept = np.delete(np.arange(x.ndim), dropped)
    sizes = [common if a == axis else x.shape[a] for a in kept]
    fixed = {a: size for a, size in enumerate(sizes) if isinstance(size, int)}
    return Packed(p.scatter_nd(flat, places, flat), p.gather(shapes, kept, axis=1), fixed)


@handles("ConcatFromSequence")
def concatenate(sequence: Tensors, *, axis: int, new_axis: int = 0) -> Value:
    if isinstance(sequence, Listed):
        return (arrays.stack if new_axis else arrays.concatenate)(sequence.items, axis)
    shape = sequence.element_shape(0)
    if new_axis:
        return arrays.move_axis(arrays.reshape(sequence.data, [sequence.length, *shape]), 0, axis)
    axis = arrays.axis_of(axis, len(shape))
    shape[axis] = p.maximum(arrays.reduce(p.reduce_sum, p.gather(sequence.shapes, axis, axis=1)), 0)
    if axis == 0:
        return arrays.reshape(sequence.data, shape)
    return p.gather(sequence.data, _places_in_packed(sequence.shapes, shape, axis))


@handles("SequenceMap")
def map_sequence(
    first: Tensors, *others: Value | Tensors, body: Subgraph
) -> tuple[Listed, ...] | NotImplementedType:
    """Unrolled where the length is fixed. ONNX's own definition, a loop, takes the rest."""
    if not isinstance(first, Listed) or not first.items:
        return NotImplemented
    steps = (
        body(*(x if isinstance(x, Value) else element(x, constant(i)) for x in (first, *others)))
        for i in range(len(first.items))
    )
    return tuple(construct(*column) for column in zip(*steps, strict=True))


@handles("Optional", ignores={"type": "it only declares what an empty optional would hold"})
def optional(item: Content = None, *, type: TypeProto | None = None) -> Content:
    return item


@handles("OptionalHasElement")
def has_element(item: Content = None) -> Value:
    return item.present if isinstance(item, Maybe) else constant(item is not None)


@handles("OptionalGetElement")
def get_element(item: Content) -> Content:
    if item is None:
        raise OperandError("the optional is empty")
    if not isinstance(item, Maybe):
        return item

    def checked(x: Value) -> Value:
        return p.check(x, item.present, message="the optional is empty")

    if isinstance(item.item, Value):
        return checked(item.item)
    return Packed(checked(item.item.data), checked(item.item.shapes))
