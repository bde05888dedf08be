"""Making tensors, and changing their shapes."""

from __future__ import annotations

import builtins
from collections.abc import Sequence

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.shapes import UNKNOWN_RANK, as_dtype
from edgeflow.core.tensor import Tensor, alike, as_size, operand
from edgeflow.core.types import Axes, DTypeLike, ShapeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, rearranging, selection
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import INT64


def as_sizes(values: TensorLike) -> list[Size]:
    if isinstance(values, Sequence) or (isinstance(values, Tensor | np.ndarray) and values.ndim):
        return [as_size(value) for value in values]
    return [as_size(values)]


def as_axes(axis: Axes) -> list[int]:
    return [int(each) for each in np.atleast_1d(np.asarray(axis))]


def shape(input: TensorLike, out_type: DTypeLike = np.int32, name: str | None = None) -> Tensor:
    return cast(p.shape_of(operand(input)), out_type)


def size(input: TensorLike, out_type: DTypeLike = np.int32, name: str | None = None) -> Tensor:
    return cast(operand(arrays.size_product(arrays.sizes(operand(input))), INT64), out_type)


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    return operand(operand(input).ndim)


def identity(input: TensorLike, name: str | None = None) -> Tensor:
    x = operand(input)
    return operand(p.reshape(x, p.shape_of(x)))


def ensure_shape(
    x: TensorLike, shape: Sequence[int | None] | None, name: str | None = None
) -> Tensor:
    """x, with these sizes fixed. They are checked now where they are known, else when it runs."""
    x = operand(x)
    if shape is None or shape is UNKNOWN_RANK:
        return x
    if not x.shape.is_compatible_with(shape):
        raise ValueError(located(f"the shape {x.shape} is not {tuple(shape)}"))
    sizes = arrays.sizes(x)
    for axis, wanted in enumerate(shape):
        if isinstance(wanted, int) and isinstance(sizes[axis], Tensor):
            x = p.check(x, p.equal(sizes[axis], wanted), message=f"axis {axis} must be {wanted}")
            sizes[axis] = wanted
    return reshape(x, sizes)


def fill(dims: ShapeLike, value: TensorLike, name: str | None = None) -> Tensor:
    return operand(arrays.broadcast(operand(value), as_sizes(dims)))


def zeros(shape: ShapeLike, dtype: DTypeLike = np.float32, name: str | None = None) -> Tensor:
    return fill(shape, np.zeros((), as_dtype(dtype)))


def ones(shape: ShapeLike, dtype: DTypeLike = np.float32, name: str | None = None) -> Tensor:
    return fill(shape, np.ones((), as_dtype(dtype)))


def zeros_like(
    input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    x = operand(input)
    return zeros(arrays.sizes(x), x.dtype if dtype is None else dtype)


def ones_like(input: TensorLike, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    x = operand(input)
    return ones(arrays.sizes(x), x.dtype if dtype is None else dtype)


def eye(
    num_rows: SizeLike,
    num_columns: SizeLike | None = None,
    batch_shape: ShapeLike | None = None,
    dtype: DTypeLike = np.float32,
    name: str | None = None,
) -> Tensor:
    sizes = as_sizes([num_rows, num_rows if num_columns is None else num_columns])
    matrix = cast(count_to(sizes[1]) == expand_dims(count_to(sizes[0]), 1), dtype)
    return matrix if batch_shape is None else broadcast_to(matrix, as_sizes(batch_shape) + sizes)


def count_to(count: Size) -> Tensor:
    """The int64 numbers from 0 up to `count`."""
    return operand(p.iota(operand(count, INT64)))


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        kinds = [operand(bound).dtype for bound in bounds]
        dtype = max(kinds, key=lambda kind: (kind.kind == "f", kind.itemsize))
    start, limit, delta = (cast(bound, dtype) for bound in bounds)
    if delta.known is not None and delta.known == 0:
        raise ValueError(located("a range's delta must not be 0"))
    if start.dtype.kind == "f":
        count = cast(p.ceil((limit - start) / delta), INT64)
    elif delta.known == 1:
        count = cast(limit, INT64) - cast(start, INT64)
    else:
        count = -((cast(start, INT64) - cast(limit, INT64)) // cast(delta, INT64))
    return operand(start + cast(count_to(p.maximum(count, 0)), dtype) * delta)


def linspace(
    start: TensorLike, stop: TensorLike, num: SizeLike, name: str | None = None, axis: int = 0
) -> Tensor:
    first, last = alike(start, stop)
    if first.dtype.kind != "f":
        first, last = cast(first, np.float64), cast(last, np.float64)
    count = operand(as_size(num), INT64)
    span = last - first
    places = arrays.expand_dims(count_to(count), *builtins.range(1, span.ndim + 1))
    steps = first + cast(places, span.dtype) * (span / cast(p.maximum(count - 1, 1), span.dtype))
    exact = p.select((places == count - 1) & (count > 1), last, steps)
    return operand(arrays.move_axis(exact, 0, axis))


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str | None = None) -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError('indexing is "xy" or "ij"')
    vectors, axes = [selection.flatten(operand(x)) for x in args], list(builtins.range(len(args)))
    places = [1, 0, *axes[2:]] if indexing == "xy" and len(args) > 1 else axes
    sizes = [arrays.size(vectors[place], 0) for place in places]
    return [
        broadcast_to(arrays.expand_dims(x, *(a for a in axes if a != place)), sizes)
        for x, place in zip(vectors, places, strict=True)
    ]


def reshape(tensor: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    return operand(arrays.reshape(operand(tensor), as_sizes(shape)))


def transpose(a: TensorLike, perm: Axes | None = None, name: str | None = None) -> Tensor:
    x = operand(a)
    return operand(
        arrays.transpose(x, builtins.range(x.ndim)[::-1] if perm is None else as_axes(perm))
    )


def expand_dims(input: TensorLike, axis: Axes, name: str | None = None) -> Tensor:
    return operand(arrays.expand_dims(operand(input), *as_axes(axis)))


def squeeze(input: TensorLike, axis: Axes | None = None, name: str | None = None) -> Tensor:
    """Without `axis`, a free size stays."""
    x = operand(input)
    axes = [a for a, size in enumerate(x.shape) if size == 1] if axis is None else as_axes(axis)
    return operand(arrays.squeeze(x, *axes))


def broadcast_to(input: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    x, sizes = operand(input), as_sizes(shape)
    y = operand(arrays.broadcast(x, sizes))
    if not y.shape.is_compatible_with(sizes):
        raise ValueError(located(f"{x.shape} does not broadcast to {sizes}"))
    return y


def concat(values: Sequence[TensorLike], axis: int, name: str | None = None) -> Tensor:
    return operand(arrays.concatenate(alike(*values), int(axis)))


def stack(values: Sequence[TensorLike], axis: int = 0, name: str | None = None) -> Tensor:
    return operand(arrays.stack(alike(*values), axis))


def unstack(
    value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = None
) -> list[Tensor]:
    x = operand(value)
    count = x.shape[arrays.axis_of(axis, x.ndim)] if num is None else num
    if not isinstance(count, int):
        raise ValueError(located(f"axis {axis} of {x.shape} is free: give `num`"))
    x = ensure_shape(x, [count if a == axis % x.ndim else None for a in builtins.range(x.ndim)])
    return [arrays.take(x, i, axis) for i in builtins.range(count)]


def split(
    value: TensorLike,
    num_or_size_splits: ShapeLike,
    axis: int = 0,
    num: int | None = None,
    name: str | None = None,
) -> list[Tensor]:
    x = operand(value)
    whole = arrays.size(x, axis)
    lengths: Sequence[Size]
    if isinstance(num_or_size_splits, int | np.integer):
        lengths = [whole // int(num_or_size_splits)] * int(num_or_size_splits)
    else:
        given = as_sizes(num_or_size_splits)
        rest = whole - (sum(given) + 1)
        lengths = [rest if isinstance(n, int) and n == -1 else n for n in given]
    fits, message = sum(lengths) == whole, f"the parts do not add up to axis {axis} of {x.shape}"
    if isinstance(fits, Tensor) and fits.known is None:
        x = p.check(x, fits, message=message)
    elif not fits or any(isinstance(n, int) and n < 0 for n in lengths):
        raise ValueError(located(message))
    return rearranging.split(x, lengths, axis)


def tile(input: TensorLike, multiples: ShapeLike, name: str | None = None) -> Tensor:
    x, counts = operand(input), as_sizes(multiples)
    if len(counts) != x.ndim:
        raise ValueError(located(f"tile needs {x.ndim} multiples for {x.shape}"))
    return operand(rearranging.tile(x, counts))


def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None
) -> Tensor:
    x = selection.flatten(operand(input)) if axis is None else operand(input)
    counts = cast(repeats, INT64)
    if counts.shape.num_elements() == 1:
        each = as_size(counts)
        sources = p.divide(count_to(arrays.size(x, axis or 0) * each), each)
    else:
        ends = p.cumulate(ensure_shape(counts, [x.shape.as_list()[axis or 0]]))
        places = expand_dims(count_to(arrays.reduce(p.reduce_sum, counts)), 1)
        sources = arrays.reduce(p.reduce_sum, cast(places >= ends, INT64), 1)
    return operand(arrays.take(x, sources, axis or 0))


def pad(
    tensor: TensorLike,
    paddings: Sequence[ShapeLike] | Tensor | Array,
    mode: str = "CONSTANT",
    constant_values: TensorLike = 0,
    name: str | None = None,
) -> Tensor:
    x, pairs = operand(tensor), [as_sizes(pair) for pair in paddings]
    if mode.upper() not in ("CONSTANT", "REFLECT", "SYMMETRIC"):
        raise ValueError(f'the mode is "CONSTANT", "REFLECT" or "SYMMETRIC", not {mode!r}')
    before, after = [low for low, _ in pairs], [high for _, high in pairs]
    value = operand(constant_values, x.dtype)
    return operand(arrays.pad(x, before, after, value, p.PadMode[mode.upper()]))


def reverse(tensor: TensorLike, axis: Axes, name: str | None = None) -> Tensor:
    x = operand(tensor)
    for each in as_axes(axis):
        x = arrays.flip(x, each)
    return x


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int,
    batch_axis: int = 0,
    name: str | None = None,
) -> Tensor:
    x, lengths = operand(input), operand(seq_lengths)
    return operand(selection.reverse_sequences(x, lengths, batch_axis, seq_axis))


def roll(input: TensorLike, shift: ShapeLike, axis: Axes, name: str | None = None) -> Tensor:
    x = operand(input)
    for amount, each in zip(as_sizes(shift), as_axes(axis), strict=True):
        length = arrays.size(x, each)
        x = arrays.take(x, (count_to(length) - amount) % length, each)
    return x
