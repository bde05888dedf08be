"""NumPy's everyday shape and index functions, for operands whose sizes may be free.

A Size is an int where it is fixed, else an int64 scalar operand. Axes may be negative.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce as fold_left
from typing import Any, TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Operand, Primitive, dims

Size: TypeAlias = Any
END = int(np.iinfo(np.int64).max)


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise OperandError(f"a tensor of {rank} axes has no axis {axis}")
    return int(axis) % rank


def size(x: Operand, axis: int) -> Size:
    dim = x.shape[axis_of(axis, x.ndim)]
    return dim if isinstance(dim, int) else p.gather(p.shape_of(x), axis % x.ndim)


def sizes(x: Operand) -> list[Size]:
    return [size(x, axis) for axis in range(x.ndim)]


def size_product(factors: Sequence[Size]) -> Size:
    return fold_left(operator.mul, factors) if factors else 1


def size_vector(entries: Sequence[Size] | Operand) -> Any:
    """Sizes as the int64 vector that primitives take."""
    if isinstance(entries, Operand):
        return cast(entries, np.int64)
    if not any(isinstance(entry, Operand) for entry in entries):
        return np.array(entries, np.int64)
    parts = (
        p.reshape(cast(entry, np.int64), [1])
        if isinstance(entry, Operand)
        else np.array([entry], np.int64)
        for entry in entries
    )
    return p.concatenate(*parts, axis=0)


def cast(x: Operand, dtype: Any) -> Any:
    return x if x.dtype == dtype else p.cast(x, dtype=dtype)


def reshape(x: Operand, shape: Sequence[Size] | Operand) -> Any:
    return p.reshape(x, size_vector(shape))


def broadcast(x: Any, shape: Sequence[Size] | Operand) -> Any:
    return p.broadcast(x, size_vector(shape))


def full(shape: Sequence[Size] | Operand, value: float, dtype: Any) -> Any:
    return broadcast(np.array(value, dtype), shape)


def full_like(x: Operand, value: float) -> Any:
    return full(p.shape_of(x), value, x.dtype)


def transpose(x: Operand, axes: Sequence[int]) -> Any:
    order = [axis_of(axis, x.ndim) for axis in axes]
    return x if order == list(range(x.ndim)) else p.transpose(x, axes=order)


def move_axis(x: Operand, source: int, destination: int) -> Any:
    order = list(range(x.ndim))
    order.insert(axis_of(destination, x.ndim), order.pop(axis_of(source, x.ndim)))
    return transpose(x, order)


def expand_dims(x: Operand, *axes: int) -> Any:
    """Axes of size 1 at these places of the result."""
    shape = sizes(x)
    for axis in sorted(axis_of(axis, x.ndim + len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return reshape(x, shape) if axes else x


def squeeze(x: Operand, *axes: int) -> Any:
    dropped = {axis_of(axis, x.ndim) for axis in axes}
    if not all(dims.may_equal(x.shape[axis], 1) for axis in dropped):
        raise OperandError(f"the axes {sorted(dropped)} of {list(x.shape)} are not all of size 1")
    return reshape(x, [size(x, a) for a in range(x.ndim) if a not in dropped]) if axes else x


def concatenate(parts: Sequence[Any], axis: int) -> Any:
    return p.concatenate(*parts, axis=axis_of(axis, parts[0].ndim))


def stack(parts: Sequence[Operand], axis: int = 0) -> Any:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def slice_axis(x: Operand, axis: int, start: Size = 0, end: Size = END, step: Size = 1) -> Any:
    """x[start:end:step] along one axis."""
    place = axis_of(axis, x.ndim)
    bounds = (
        size_vector([bound if a == place else whole for a in range(x.ndim)])
        for bound, whole in ((start, 0), (end, END), (step, 1))
    )
    return p.strided_slice(x, *bounds)


def flip(x: Operand, axis: int) -> Any:
    return slice_axis(x, axis, -1, -END, -1)


def take(x: Any, indices: Any, axis: int = 0) -> Any:
    return p.gather(x, indices, axis=axis_of(axis, x.ndim))


def pad(
    x: Operand,
    before: Sequence[Size] | Operand,
    after: Sequence[Size] | Operand,
    value: Any = 0,
    mode: p.PadMode = p.PadMode.CONSTANT,
) -> Any:
    return p.pad(x, size_vector(before), size_vector(after), value, mode=mode)


def reduce(
    reduction: Primitive,
    x: Operand,
    axes: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
) -> Any:
    """One of the `reduce_*` primitives over fixed axes; over all of them for None."""
    listed = range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes
    reduced = sorted({axis_of(axis, x.ndim) for axis in listed})
    y = reduction(x, size_vector(reduced))
    return y if keepdims else squeeze(y, *reduced)


def coordinates_along(indices: Operand, axis: int) -> Any:
    """Coordinates for `gather_nd` and `scatter_nd`: each element's own place, but along `axis`."""
    shape, rank = sizes(indices), indices.ndim
    grids = (
        cast(indices, np.int64)
        if a == axis_of(axis, rank)
        else broadcast(expand_dims(p.iota(shape[a]), *range(1, rank - a)), shape)
        for a in range(rank)
    )
    return stack(list(grids), -1)


def take_along_axis(x: Operand, indices: Operand, axis: int) -> Any:
    return p.gather_nd(x, coordinates_along(indices, axis))
