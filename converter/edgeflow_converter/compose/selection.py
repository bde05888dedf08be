"""Masks, and the elements that they pick. How many those are may depend on the data."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.ir import AnyOperand, Operand, Value


def flatten(x: AnyOperand) -> AnyOperand:
    return x if x.ndim == 1 else arrays.reshape(x, [arrays.size_product(arrays.sizes(x))])


def true_indices(mask: AnyOperand) -> AnyOperand:
    """Where the flattened tensor is not zero."""
    places, count = p.true_places(flatten(arrays.cast(mask, np.bool_)))
    return arrays.slice_axis(places, 0, 0, count)


def nonzero(x: AnyOperand, axis: int = -1) -> AnyOperand | Value:
    """The coordinates of what is not zero: [count, rank], or [rank, count] for `axis` 0."""
    rest, coordinates = true_indices(x), []
    if not x.ndim:
        empty = arrays.full([arrays.size(rest, 0), 0], 0, np.int64)
        return arrays.move_axis(empty, -1, axis)
    for size in reversed(arrays.sizes(x)[1:]):
        coordinates.append(p.remainder(rest, size))
        rest = p.divide(rest, size)
    return arrays.stack([rest, *reversed(coordinates)], axis)


def one_hot(indices: AnyOperand, depth: Size, axis: int = -1) -> AnyOperand:
    """A bool mask with a new axis of `depth`. An index outside it gives a row that is all false."""
    place = arrays.axis_of(axis, indices.ndim + 1)
    count = arrays.cast(depth, np.int64) if isinstance(depth, Operand) else depth
    classes = arrays.expand_dims(p.iota(count), *range(1, indices.ndim + 1 - place))
    return p.equal(arrays.expand_dims(arrays.cast(indices, np.int64), place), classes)


def diagonals(rows: int | AnyOperand, columns: int | AnyOperand) -> Value | AnyOperand:
    """Column minus row: 0 on a matrix's diagonal, and positive above it."""
    return p.iota(columns) - arrays.expand_dims(p.iota(rows), 1)


def reverse_sequences(
    x: AnyOperand, lengths: Operand, batch_axis: int, time_axis: int
) -> AnyOperand:
    """Each row of the batch with its first `lengths[row]` steps reversed."""
    axes = [arrays.axis_of(axis, x.ndim) for axis in (batch_axis, time_axis)]
    order = axes + [axis for axis in range(x.ndim) if axis not in axes]
    steps = p.iota(arrays.size(x, time_axis))
    ends = arrays.expand_dims(arrays.cast(lengths, np.int64), 1)
    places = arrays.coordinates_along(p.select(steps < ends, ends - 1 - steps, steps), 1)
    y = p.gather_nd(arrays.transpose(x, order), places)
    return arrays.transpose(y, [order.index(axis) for axis in range(x.ndim)])
