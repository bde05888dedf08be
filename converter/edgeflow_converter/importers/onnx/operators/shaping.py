"""Operators that read a shape, or move elements by one."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, rearranging
from edgeflow_converter.compose.arrays import END
from edgeflow_converter.compose.value_sizes import dim_of, larger, pad_or_crop
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.branching import Item
from edgeflow_converter.importers.onnx.operands import choose, integers, placed
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.ir import Value, constant, dims

_PAD_MODES = {name: p.PadMode[name.upper()] for name in ("constant", "reflect", "edge", "wrap")}
_BLOCKS_LAST = {"DCR": False, "CRD": True}


@handles("Shape")
def shape(x: Value, *, start: int = 0, end: int = END) -> Value:
    whole = p.shape_of(x)
    return whole if (start, end) == (0, END) else arrays.slice_axis(whole, 0, start, end)


@handles("Size")
def size(x: Value) -> Value:
    return constant(arrays.size_product(arrays.sizes(x)))


def _split_part(x: Value, sizes: Sequence[dims.Dim]) -> int:
    """The size that -1 stands for, in a reshape that splits fixed last axes. Else -1.

    Take [batch, length, 64] reshaped to [batch, length, -1, 16]. Where x is a sum, the model may
    read the free sizes from one of its terms. They then have other symbols than x's, and shape
    inference cannot derive the 4. The run fails if that term was in fact broadcast.
    """
    kept = max(
        (axis + 1 for axis, size in enumerate(sizes) if not isinstance(size, int)), default=0
    )
    width, parts = dims.static(x.shape[kept:]), dims.static(sizes[kept:])
    if not width or not parts or -1 not in parts or len(parts) <= len(width):
        return -1
    pairs = zip(x.shape[:kept], sizes, strict=False)
    stay = all(a == b or (not isinstance(b, int) and dims.broadcast((a, b)) == a) for a, b in pairs)
    total, rest = math.prod(width), -math.prod(parts)
    return total // rest if stay and rest > 1 and total % rest == 0 else -1


@handles("Reshape")
def reshape(x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    """A 0 copies the input's size. A size taken from a tensor is not a 0 of that kind."""
    sizes = integers(shape)
    for axis, size in enumerate([] if allowzero else sizes[: x.ndim]):
        if dim_of(size) == 0:
            sizes[axis] = arrays.size(x, axis)
        elif isinstance(size, Value) and not dims.never_negative(dim_of(size)):
            sizes[axis] = p.select(p.equal(size, 0), arrays.size(x, axis), size)
    part = _split_part(x, [dim_of(size) for size in sizes])
    return arrays.reshape(x, [part if dim_of(size) == -1 else size for size in sizes])


@handles("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    cut = axis if axis == x.ndim else arrays.axis_of(axis, x.ndim)
    sizes = arrays.sizes(x)
    return arrays.reshape(x, [arrays.size_product(sizes[:cut]), arrays.size_product(sizes[cut:])])


@handles("Squeeze")
def squeeze(x: Value, axes: Value | None = None, *, site: Site) -> Value | tuple[Item, ...]:
    """Without axes, each free size that may be 1 is a branch between two ranks."""
    if axes is not None and (listed := integers(axes)):
        return operands.without_axes(x, listed)
    single = [axis for axis, size in enumerate(x.shape) if size == 1]
    free = [a for a, size in enumerate(x.shape) if size != 1 and dims.may_equal(size, 1)]
    all_go = site.declared_rank(0) == x.ndim - len(single) - len(free)
    branching = site.shared.branching
    is_single = [branching.condition(p.equal(arrays.size(x, a), 1), likely=all_go) for a in free]

    def squeezed(dropped: list[int], done: int) -> list[Item]:
        if done == len(free):
            return [arrays.squeeze(x, *dropped)]
        return branching.branch(
            is_single[done],
            lambda: squeezed([*dropped, free[done]], done + 1),
            lambda: squeezed(dropped, done + 1),
        )

    return tuple(squeezed(single, 0))


@handles("Unsqueeze")
def unsqueeze(x: Value, axes: Value) -> Value:
    return operands.with_axes(x, integers(axes))


@handles("Transpose")
def transpose(x: Value, *, perm: Sequence[int] | None = None) -> Value:
    if perm is not None and len(perm) != x.ndim:
        raise OperandError(f"{perm} is not an order of {x.ndim} axes")
    return arrays.transpose(x, range(x.ndim)[::-1] if perm is None else perm)


@handles("Expand")
def expand(x: Value, shape: Value) -> Value:
    return arrays.broadcast(x, integers(shape))


@handles("Tile")
def tile(x: Value, repeats: Value) -> Value:
    return rearranging.tile(x, integers(repeats))


@handles("Concat")
def concatenate(*parts: Value, axis: int) -> Value:
    # PyTorch lets an empty vector join tensors of any rank, and its exporter passes that on.
    kept = [part for part in parts if part.shape != (0,)] or parts[:1]
    return arrays.concatenate(kept, axis)


@handles("Split")
def split(
    x: Value, split: Value | None = None, *, axis: int = 0, num_outputs: int = 0, site: Site
) -> tuple[Value, ...]:
    if split is None:
        count = num_outputs or len(site.node.output)
        lengths = [rearranging.quotient(arrays.size(x, axis) + (count - 1), count)] * count
    else:
        lengths = integers(split)
        if not dims.may_equal(sum(map(dim_of, lengths)), x.shape[axis]):
            raise OperandError(f"the parts {lengths} do not add up to {x.shape[axis]}")
    return tuple(rearranging.split(x, lengths, axis))


@handles("Slice")
def strided_slice(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    first = integers(starts)
    listed = range(len(first)) if axes is None else integers(axes)
    first = placed(first, listed, [0] * x.ndim)
    last = placed(integers(ends), listed, [END] * x.ndim)
    strides = [1] * x.ndim if steps is None else placed(integers(steps), listed, [1] * x.ndim)
    for axis, (start, step) in enumerate(zip(first, strides, strict=True)):
        # Backwards from before the axis, ONNX takes its first element, and Python none.
        if not dims.never_negative(dim_of(step)) and not dims.never_negative(dim_of(start) + 1):
            first[axis] = larger(start, -arrays.size(x, axis))
    return arrays.strided_slice(x, first, last, strides)


@handles("Pad")
def pad(
    x: Value,
    pads: Value,
    value: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str = "constant",
) -> Value:
    amounts, listed = integers(pads), range(x.ndim) if axes is None else integers(axes)
    sides = amounts[: len(listed)], amounts[len(listed) :]
    before, after = (placed(side, listed, [0] * x.ndim) for side in sides)
    absent = value is None or value.shape == (0,)
    fill = 0 if value is None or absent else arrays.cast(operands.scalar(value), x.dtype)
    return pad_or_crop(x, before, after, fill, choose(mode, _PAD_MODES, "mode"))


@handles("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    last = choose(mode, _BLOCKS_LAST, "mode")
    y = rearranging.depth_to_space(operands.channels_last(x), blocksize, blocks_last=last)
    return operands.channels_first(y)


@handles("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    last = choose(mode, _BLOCKS_LAST, "mode")
    y = rearranging.space_to_depth(operands.channels_last(x), blocksize, blocks_last=last)
    return operands.channels_first(y)
