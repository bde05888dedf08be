"""Operators that make tensors or move their elements."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, rearranging
from edgeflow_converter.compose.arrays import Sizes
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import (
    COUNT_OPTIONS,
    TYPE_OPTIONS,
    Complex,
    Operands,
    handles,
)
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.operators.reductions import fixed, fixed_axis
from edgeflow_converter.importers.tflite.ranks import without_single_axes
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Array, Value, constant, dims


def entries(sizes: Value) -> list[ValueSize]:
    """The elements of a small integer tensor, flattened: an int for each one that is fixed."""
    count = dims.product(sizes.shape)
    if not isinstance(count, int) or count > 64:
        raise OperandError(f"{sizes.type} is not a short list of sizes")
    flat = arrays.cast(arrays.reshape(sizes, [count]), np.int64)
    elements = (p.gather(flat, index) for index in range(count))
    return [x if x.array is None else int(x.array) for x in elements]


def _zero(x: Value, site: Site) -> Array | np.generic:
    """The element that stands for 0: the zero point, where `x` has come as its integers."""
    quantization = site.outputs[0].quantization
    return quantization.zero_point if quantization and x.dtype.kind != "f" else x.dtype.type(0)


@handles("SHAPE", operands=Operands.STORED, ignores=TYPE_OPTIONS)
def shape(x: Value | Complex) -> Value:
    return p.shape_of(x.real if isinstance(x, Complex) else x)


@handles("RANK", operands=Operands.STORED)
def rank(x: Value) -> Value:
    return constant(x.ndim)


@handles("RESHAPE", operands=Operands.STORED)
def reshape(
    x: Value | Complex, shape: Value | None = None, *, new_shape: tuple[int, ...] = ()
) -> Value | Complex:
    """Old files give the shape as an option, and write a scalar's as [0]."""
    sizes: Sizes = [] if new_shape == (0,) else new_shape
    if shape is not None and shape.ndim == 1:
        sizes = shape
    if isinstance(x, Complex):
        return Complex(*(arrays.reshape(part, sizes) for part in x))
    return arrays.reshape(x, sizes)


@handles("SQUEEZE", operands=Operands.MOVED)
def squeeze(x: Value, *, squeeze_dims: tuple[int, ...] = ()) -> Value:
    return arrays.squeeze(x, *squeeze_dims) if squeeze_dims else without_single_axes(x)


@handles("EXPAND_DIMS", operands=Operands.MOVED)
def expand_dims(x: Value, axis: Value) -> Value:
    return arrays.expand_dims(x, *fixed(axis, "the axis"))


@handles("TRANSPOSE", operands=Operands.MOVED)
def transpose(x: Value, order: Value) -> Value:
    return arrays.transpose(x, fixed(order, "the order of the axes"))


@handles("CONCATENATION", operands=Operands.MOVED)
def concatenation(*parts: Value, axis: int = 0, fused_activation_function: int = 0) -> Value:
    if fused_activation_function and parts[0].dtype.kind != "f":
        raise OperandError("a fused activation on integers is not supported")
    vectors = [part if part.ndim else arrays.reshape(part, [1]) for part in parts]
    return fused(arrays.concatenate(vectors, axis), fused_activation_function)


@handles("PACK", operands=Operands.MOVED, ignores=COUNT_OPTIONS)
def pack(*parts: Value, axis: int = 0) -> Value:
    return arrays.stack(parts, axis)


@handles("UNPACK", operands=Operands.MOVED)
def unpack(x: Value, *, site: Site, num: int, axis: int = 0) -> list[Value]:
    if num != len(site.outputs):
        raise OperandError(f"it has {len(site.outputs)} results rather than {num}")
    return [arrays.take(x, index, axis) for index in range(num)]


@handles("SPLIT", operands=Operands.MOVED, ignores=COUNT_OPTIONS)
def split(axis: Value, x: Value, *, site: Site) -> list[Value]:
    place, count = fixed_axis(axis, x), len(site.outputs)
    return _split(x, [rearranging.quotient(arrays.size(x, place), count)] * count, place)


def _split(x: Value, lengths: list[ValueSize], axis: int) -> list[Value]:
    total = sum(lengths)
    if isinstance(total, int) and not dims.may_equal(total, x.shape[axis]):
        raise OperandError(f"parts of {lengths} do not make an axis of {x.shape[axis]}")
    return rearranging.split(x, lengths, axis)


@handles("SPLIT_V", operands=Operands.MOVED, ignores=COUNT_OPTIONS)
def split_v(x: Value, sizes: Value, axis: Value) -> list[Value]:
    """One size may be -1, for the rest."""
    place, lengths = fixed_axis(axis, x), entries(sizes)
    rest = arrays.size(x, place) - sum(lengths) - 1
    known = [
        (rest if n == -1 else n) if isinstance(n, int) else p.select(n < 0, rest, n)
        for n in lengths
    ]
    return _split(x, known, place)


@handles("REVERSE_V2", operands=Operands.MOVED)
def reverse(x: Value, axes: Value) -> Value:
    for axis in fixed(axes, "the axes"):
        x = arrays.flip(x, axis)
    return x


@handles("PAD", "PADV2", operands=Operands.MOVED)
def pad(x: Value, amounts: Value, value: Value | None = None, *, site: Site) -> Value:
    sides = entries(amounts)
    fill = _zero(x, site) if value is None else arrays.reshape(value, [])
    return arrays.pad(x, sides[0::2], sides[1::2], fill)


@handles("MIRROR_PAD", operands=Operands.MOVED)
def mirror_pad(x: Value, amounts: Value, *, mode: int = 0) -> Value:
    sides, modes = entries(amounts), {0: p.PadMode.REFLECT, 1: p.PadMode.SYMMETRIC}
    return arrays.pad(x, sides[0::2], sides[1::2], mode=modes[mode])


@handles("TILE", operands=Operands.MOVED)
def tile(x: Value, multiples: Value) -> Value:
    return rearranging.tile(x, entries(multiples))


@handles("BROADCAST_TO", operands=Operands.MOVED)
def broadcast_to(x: Value, shape: Value) -> Value:
    return arrays.broadcast(x, shape)


@handles("BROADCAST_ARGS")
def broadcast_args(first: Value, second: Value) -> Value:
    shapes = entries(first), entries(second)
    a, b = (arrays.size_vector([1] * (max(map(len, shapes)) - len(s)) + s) for s in shapes)
    return p.select(p.equal(a, 1), b, a)


@handles("FILL", operands=Operands.MOVED)
def fill(shape: Value, value: Value) -> Value:
    return arrays.broadcast(arrays.reshape(value, []), shape)


@handles("ZEROS_LIKE", operands=Operands.MOVED)
def zeros_like(x: Value, *, site: Site) -> Value:
    return p.broadcast(_zero(x, site), p.shape_of(x))


@handles("RANGE")
def range_(*bounds: Value) -> Value:
    start, limit, step = (arrays.reshape(bound, []) for bound in bounds)
    span = limit - start
    real = start.dtype.kind == "f"
    count = p.ceil(span / step) if real else (span + step - p.sign(step)) / step
    steps = p.iota(p.maximum(arrays.cast(count, np.int64), 0))
    return arrays.cast(steps, start.dtype) * step + start


@handles("SPACE_TO_DEPTH", operands=Operands.MOVED)
def space_to_depth(x: Value, *, block_size: int) -> Value:
    return rearranging.space_to_depth(x, block_size)


@handles("DEPTH_TO_SPACE", operands=Operands.MOVED)
def depth_to_space(x: Value, *, block_size: int) -> Value:
    return rearranging.depth_to_space(x, block_size)


@handles("SPACE_TO_BATCH_ND", operands=Operands.MOVED)
def space_to_batch(x: Value, block_shape: Value, amounts: Value, *, site: Site) -> Value:
    blocks, sides = entries(block_shape), entries(amounts)
    count, others = len(blocks), [0] * (x.ndim - 1 - len(blocks))
    x = arrays.pad(x, [0, *sides[0::2], *others], [0, *sides[1::2], *others], _zero(x, site))
    batch, *sizes = arrays.sizes(x)
    outer, rest = list(map(rearranging.quotient, sizes, blocks)), sizes[count:]
    split = [size for pair in zip(outer, blocks, strict=True) for size in pair]
    tiles = arrays.reshape(x, [batch, *split, *rest])
    end = 2 * count + 1
    moved = arrays.transpose(
        tiles, [*range(2, end, 2), 0, *range(1, end, 2), *range(end, tiles.ndim)]
    )
    return arrays.reshape(moved, [arrays.size_product([batch, *blocks]), *outer, *rest])


@handles("BATCH_TO_SPACE_ND", operands=Operands.MOVED)
def batch_to_space(x: Value, block_shape: Value, crops: Value) -> Value:
    blocks, sides = entries(block_shape), entries(crops)
    (stacked, *sizes), count = arrays.sizes(x), len(blocks)
    batch = rearranging.quotient(stacked, arrays.size_product(blocks))
    tiles = arrays.reshape(x, [*blocks, batch, *sizes])
    pairs = (axis for i in range(count) for axis in (count + 1 + i, i))
    moved = arrays.transpose(tiles, [count, *pairs, *range(2 * count + 1, tiles.ndim)])
    whole = [size * block for size, block in zip(sizes, blocks, strict=False)]
    y = arrays.reshape(moved, [batch, *whole, *sizes[count:]])
    for i, size in enumerate(whole):
        y = arrays.slice_axis(y, i + 1, sides[2 * i], size - sides[2 * i + 1])
    return y
