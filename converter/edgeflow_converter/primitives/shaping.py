"""Primitives that make or move elements without computing on them. Opcodes 40 to 49.

Sizes are int64 operands, so they may be known only at planning time. Axes in attributes are never
negative.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import (
    Axis,
    Choice,
    Extents,
    Ints,
    Range,
    Sizes,
)
from edgeflow_converter.ir.types import INT64, MAX_RANK, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    ANY,
    broadcast_shapes,
    checked_size,
    common_dtype,
    on_contents,
    require,
    require_axis,
    scalar_in,
    sizes_in,
    unify_shapes,
)

__all__ = [
    "PadMode", "broadcast", "concatenate", "iota", "pad", "reshape", "shape_of", "strided_slice",
    "transpose",
]  # fmt: skip

# No axis is this long, so a slice's bound beyond it means "to the end".
_ENDLESS = 2**31 - 1


def _shape_of_rule(x: Typed) -> TensorType:
    return TensorType(INT64, (len(x.shape),))


shape_of = Primitive(
    "shape_of",
    40,
    _shape_of_rule,
    lambda x: np.array(x.shape, INT64),
    kind=Kind.SHAPE,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    symbolic=lambda x: list(x.shape),
)


def _reshape_rule(x: Typed, shape: Extents) -> TensorType:
    """One size may be -1, for "the rest". 0 is an empty axis."""
    sizes, total = list(sizes_in(shape, "the shape")), dims.product(x.shape)
    require(all(not isinstance(s, int) or s >= -1 for s in sizes), f"{sizes} is not a shape")
    require(sizes.count(-1) <= 1, "only one size may be -1")
    open_axes = [axis for axis, size in enumerate(sizes) if not dims.never_negative(size)]
    if len(open_axes) == 1:
        (axis,) = open_axes
        rest = dims.product(sizes[:axis] + sizes[axis + 1 :])
        require(rest != 0 or sizes[axis] != -1, "-1 is ambiguous beside an empty axis")
        sizes[axis] = dims.floor_divide(total, rest) if rest != 0 else dims.unknown()
    else:
        for axis in open_axes:
            sizes[axis] = dims.unknown()
    require(dims.may_equal(dims.product(sizes), total), f"it does not fill {sizes_in(shape, '')}")
    return TensorType(x.dtype, tuple(sizes))


def _reshape(x: Array, shape: Array) -> Array:
    return x.reshape(shape.tolist())


reshape = Primitive(
    "reshape",
    41,
    _reshape_rule,
    _reshape,
    kind=Kind.MOVEMENT,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={},
    in_place=(),
    symbolic=on_contents(_reshape, 1),
    alike=(),
)


def _transpose_rule(x: Typed, *, axes: Annotated[Ints, Range(0, MAX_RANK - 1)]) -> TensorType:
    require(sorted(axes) == list(range(len(x.shape))), f"{axes} is not an order of the axes")
    return TensorType(x.dtype, tuple(x.shape[axis] for axis in axes))


def _transpose_axes(node: Node) -> AxisMap:
    order = node.attributes["axes"]
    return {"x": tuple(order.index(axis) for axis in range(len(order)))}


transpose = Primitive(
    "transpose",
    42,
    _transpose_rule,
    np.transpose,
    kind=Kind.MOVEMENT,
    axes=_transpose_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={},
    in_place=(),
    symbolic=on_contents(np.transpose),
)


def _broadcast_rule(x: Typed, shape: Extents) -> TensorType:
    """Both ways, as ONNX's Expand: a 1 in `shape` keeps the size of x."""
    sizes = tuple(map(checked_size, sizes_in(shape, "the shape")))
    return TensorType(x.dtype, broadcast_shapes(x.shape, sizes))


def _broadcast(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist())))


def _broadcast_axes(node: Node) -> AxisMap:
    return {"x": axes.broadcast_to(node.operands.x.shape, node.output.shape)}


broadcast = Primitive(
    "broadcast",
    43,
    _broadcast_rule,
    _broadcast,
    kind=Kind.MOVEMENT,
    axes=_broadcast_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    symbolic=on_contents(_broadcast, 1),
    alike=(),
)


def _concatenate_rule(*parts: Typed, axis: Axis) -> TensorType:
    require(parts, "there is nothing to join")
    dtype, rest, length = common_dtype(ANY, *parts), None, dims.product([0])
    for part in parts:
        require_axis(axis, part)
        others = part.shape[:axis] + part.shape[axis + 1 :]
        rest = others if rest is None else unify_shapes(rest, others, "the other axes differ")
        length = length + part.shape[axis]
    assert rest is not None
    return TensorType(dtype, (*rest[:axis], length, *rest[axis:]))


def _concatenate(*parts: Array, axis: int) -> Array:
    return np.concatenate(parts, axis)


def _concatenate_axes(node: Node) -> AxisMap:
    return dict.fromkeys(
        range(len(node.inputs)), axes.all_but(node.output, [node.attributes["axis"]])
    )


concatenate = Primitive(
    "concatenate",
    44,
    _concatenate_rule,
    _concatenate,
    kind=Kind.MOVEMENT,
    axes=_concatenate_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.RESCALED,
    layouts={},
    in_place=(),
    symbolic=on_contents(_concatenate),
)


def _slice_bound(bound: Dim, size: Dim) -> Dim | None:
    """Where a bound of a forward slice falls, from 0 to `size`."""
    if isinstance(bound, int) and abs(bound) >= _ENDLESS:
        return size if bound > 0 else 0
    if dims.never_negative(bound):
        return dims.minimum(bound, size)
    return dims.maximum(size + bound, 0) if dims.never_negative(-1 - bound) else None


def _slice_length(size: Dim, start: Dim, end: Dim, step: Dim) -> Dim:
    require(step != 0, "a step is 0")
    if isinstance(size, int) and (bounds := dims.static((start, end, step))):
        return len(range(size)[slice(*bounds)])
    if not isinstance(step, int):
        return dims.unknown()
    if step < 0:
        whole = start == -1 and isinstance(end, int) and end <= -_ENDLESS
        return dims.ceil_divide(size, -step) if whole else dims.unknown()
    first, last = _slice_bound(start, size), _slice_bound(end, size)
    if first is None or last is None:
        return dims.unknown()
    return dims.ceil_divide(dims.maximum(last - first, 0), step)


def _slice_rule(x: Typed, starts: Sizes, ends: Extents, steps: Sizes) -> TensorType:
    """x[start:end:step] on every axis, with Python's meaning."""
    bounds = (sizes_in(b, "a slice's bounds", len(x.shape)) for b in (starts, ends, steps))
    return TensorType(x.dtype, tuple(map(_slice_length, x.shape, *bounds)))


def _slice(x: Array, starts: Array, ends: Array, steps: Array) -> Array:
    return x[tuple(map(slice, starts.tolist(), ends.tolist(), steps.tolist()))]


def _resized_axes(node: Node) -> list[int]:
    sizes = zip(node.operands.x.shape, node.output.shape, strict=True)
    return [axis for axis, (before, after) in enumerate(sizes) if before != after]


def _slice_axes(node: Node) -> AxisMap:
    steps = sizes_in(node.operands.steps, "a slice's steps")
    stepped = [axis for axis, step in enumerate(steps) if step != 1]
    return {"x": axes.all_but(node.operands.x, _resized_axes(node) + stepped)}


strided_slice = Primitive(
    "strided_slice",
    45,
    _slice_rule,
    _slice,
    kind=Kind.MOVEMENT,
    axes=_slice_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={},
    in_place=(),
    symbolic=on_contents(_slice, 1),
    alike=(),
)


class PadMode(Choice):
    CONSTANT = 0
    REFLECT = 1  # about the edge element, which is not repeated
    SYMMETRIC = 2
    EDGE = 3
    WRAP = 4


def _pad_rule(
    x: Typed, before: Sizes, after: Sizes, value: Typed, *, mode: PadMode = PadMode.CONSTANT
) -> TensorType:
    """Amounts are not negative. `value` is a scalar, read in the constant mode alone."""
    require(value.shape == (), "the value must be a scalar")
    amounts = [sizes_in(side, "the padding", len(x.shape)) for side in (before, after)]
    shape = []
    for size, low, high in zip(x.shape, *amounts, strict=True):
        shape.append(size + checked_size(low) + checked_size(high))
        grows = isinstance(shape[-1], int) and shape[-1] > 0
        require(mode == PadMode.CONSTANT or size != 0 or not grows, "an empty axis has no edge")
    return TensorType(common_dtype(ANY, x, value), tuple(shape))


def _pad(x: Array, before: Array, after: Array, value: Array, *, mode: PadMode) -> Array:
    amounts = list(zip(before.tolist(), after.tolist(), strict=True))
    if mode != PadMode.CONSTANT and x.ndim:
        return np.pad(x, amounts, PadMode(mode).name.lower())  # type: ignore[call-overload]
    padded = np.full(np.add(x.shape, before + after).astype(INT64), value, x.dtype)
    padded[tuple(slice(low, low + n) for (low, _), n in zip(amounts, x.shape, strict=True))] = x
    return padded


def _pad_axes(node: Node) -> AxisMap:
    return {"x": axes.all_but(node.operands.x, _resized_axes(node))}


pad = Primitive(
    "pad",
    46,
    _pad_rule,
    _pad,
    kind=Kind.MOVEMENT,
    axes=_pad_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.SAME_SCALE,
    layouts={},
    in_place=(),
    alike=(0, 3),
)


def _iota_rule(count: Sizes) -> TensorType:
    """The int64 numbers from 0 up to `count`."""
    return TensorType(INT64, (checked_size(scalar_in(count, "the count")),))


iota = Primitive(
    "iota",
    47,
    _iota_rule,
    lambda count: np.arange(count, dtype=INT64),
    kind=Kind.GENERATOR,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)
