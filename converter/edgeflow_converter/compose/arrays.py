"""NumPy's everyday shape and index functions, for operands whose sizes may be free.

Axes may be negative. A function gives an operand of the class that it was given: a Value for an
importer, a Tensor for the trainer. What is made of fixed sizes alone is a constant Value.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce as fold_left
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import AnyOperand, Array, Operand, Primitive, Value, dims

# An int where it is fixed, and an int64 scalar where it is known only at run time.
Size: TypeAlias = int | Operand
# One for each axis, or all of them as one integer vector.
Sizes: TypeAlias = Sequence[Size] | Operand
# What a primitive takes as an operand.
OperandLike: TypeAlias = Operand | Array | np.generic | float
END = int(np.iinfo(np.int64).max)


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OperandError(f"a tensor of {rank} axes has no axis {axis}")
    return int(axis) % rank


def size(x: AnyOperand, axis: int) -> int | AnyOperand:
    dim = x.shape[axis_of(axis, x.ndim)]
    return dim if isinstance(dim, int) else p.gather(p.shape_of(x), axis % x.ndim)


def sizes(x: AnyOperand) -> list[int | AnyOperand]:
    return [size(x, axis) for axis in range(x.ndim)]


def size_product(factors: Sequence[int | AnyOperand]) -> int | AnyOperand:
    return fold_left(operator.mul, factors) if factors else 1


def size_vector(entries: Sequence[int | AnyOperand] | AnyOperand | Array) -> AnyOperand | Array:
    """Sizes as the int64 vector that primitives take."""
    if isinstance(entries, Operand):
        return cast(entries, np.int64)
    if not any(isinstance(entry, Operand) for entry in entries):
        return np.array(entries, np.int64)
    parts = [
        p.reshape(cast(entry, np.int64), [1])
        if isinstance(entry, Operand)
        else np.array([entry], np.int64)
        for entry in entries
    ]
    return p.concatenate.apply(*parts, axis=0)[0]


def cast(x: AnyOperand, dtype: DTypeLike) -> AnyOperand:
    return x if x.dtype == dtype else p.cast(x, dtype=dtype)


def reshape(x: AnyOperand, shape: Sizes) -> AnyOperand:
    return p.reshape(x, size_vector(shape))


def broadcast(x: AnyOperand, shape: Sizes) -> AnyOperand:
    return p.broadcast(x, size_vector(shape))


def full(
    shape: Sequence[int | AnyOperand] | AnyOperand, value: float, dtype: DTypeLike
) -> Value | AnyOperand:
    return p.broadcast(np.array(value, dtype), size_vector(shape))


def full_like(x: AnyOperand, value: float) -> AnyOperand:
    return p.broadcast(np.array(value, x.dtype), p.shape_of(x))


def transpose(x: AnyOperand, axes: Sequence[int]) -> AnyOperand:
    order = [axis_of(axis, x.ndim) for axis in axes]
    return x if order == list(range(x.ndim)) else p.transpose(x, axes=order)


def move_axis(x: AnyOperand, source: int, destination: int) -> AnyOperand:
    order = list(range(x.ndim))
    order.insert(axis_of(destination, x.ndim), order.pop(axis_of(source, x.ndim)))
    return transpose(x, order)


def expand_dims(x: AnyOperand, *axes: int) -> AnyOperand:
    """Axes of size 1 at these places of the result."""
    shape = sizes(x)
    for axis in sorted(axis_of(axis, x.ndim + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(x, shape) if axes else x


def squeeze(x: AnyOperand, *axes: int) -> AnyOperand:
    dropped = {axis_of(axis, x.ndim) for axis in axes}
    if not all(dims.may_equal(x.shape[axis], 1) for axis in dropped):
        raise OperandError(f"the axes {sorted(dropped)} of {list(x.shape)} are not all of size 1")
    return reshape(x, [size(x, a) for a in range(x.ndim) if a not in dropped]) if axes else x


def concatenate(parts: Sequence[AnyOperand], axis: int) -> AnyOperand:
    return p.concatenate(parts[0], *parts[1:], axis=axis_of(axis, parts[0].ndim))


def stack(parts: Sequence[AnyOperand], axis: int = 0) -> AnyOperand:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def strided_slice(x: AnyOperand, starts: Sizes, ends: Sizes, steps: Sizes) -> AnyOperand:
    return p.strided_slice(x, size_vector(starts), size_vector(ends), size_vector(steps))


def slice_axis(
    x: AnyOperand, axis: int, start: Size = 0, end: Size = END, step: Size = 1
) -> AnyOperand:
    """x[start:end:step] along one axis."""
    starts: list[Size] = [0] * x.ndim
    ends: list[Size] = [END] * x.ndim
    steps: list[Size] = [1] * x.ndim
    place = axis_of(axis, x.ndim)
    starts[place], ends[place], steps[place] = start, end, step
    return strided_slice(x, starts, ends, steps)


def flip(x: AnyOperand, axis: int) -> AnyOperand:
    return slice_axis(x, axis, -1, -END, -1)


def take(x: AnyOperand, indices: Operand | Array | int, axis: int = 0) -> AnyOperand:
    return p.gather(x, indices, axis=axis_of(axis, x.ndim))


def where(condition: Operand, x: AnyOperand, y: AnyOperand | float) -> AnyOperand:
    """`p.select`, typed by x, for a condition that may be a constant made of fixed sizes."""
    return p.select.apply(condition, x, y)[0]


def pad(
    x: AnyOperand,
    before: Sizes,
    after: Sizes,
    value: OperandLike = 0,
    mode: p.PadMode = p.PadMode.CONSTANT,
) -> AnyOperand:
    return p.pad(x, size_vector(before), size_vector(after), value, mode=mode)


def reduce(
    reduction: Primitive | Callable[[AnyOperand, Array], AnyOperand],
    x: AnyOperand,
    axes: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
) -> AnyOperand:
    """One of the `reduce_*` primitives over fixed axes; over all of them for None."""
    if axes is None:
        axes = range(x.ndim)
    elif isinstance(axes, int):
        axes = [axes]
    reduced = sorted({axis_of(axis, x.ndim) for axis in axes})
    y = reduction(x, np.array(reduced, np.int64))
    return y if keepdims else squeeze(y, *reduced)


def coordinates_along(indices: AnyOperand, axis: int) -> AnyOperand:
    """Coordinates for `gather_nd` and `scatter_nd`, as a new last axis.

    Each element gets its own position, with the entry for `axis` replaced by its index.
    """
    shape, rank = sizes(indices), indices.ndim
    grids: list[Operand] = [
        cast(indices, np.int64)
        if a == axis_of(axis, rank)
        else broadcast(expand_dims(p.iota(shape[a]), *range(1, rank - a)), shape)
        for a in range(rank)
    ]
    return stack(grids, -1)  # type: ignore[return-value]  # the grid of `indices` decides the class


def take_along_axis(x: AnyOperand, indices: Operand, axis: int) -> AnyOperand:
    return p.gather_nd(x, coordinates_along(indices, axis))
