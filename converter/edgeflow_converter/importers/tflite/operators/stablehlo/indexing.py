"""StableHLO's gather and scatter, which move a window of the operand for each index vector."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import Operands, handles
from edgeflow_converter.importers.tflite.operators.stablehlo.elementwise import (
    as_numbers,
    combine_of,
)
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value, constant

# Promises about the indices, which only let an engine go faster.
_PROMISES = ("indices_are_sorted", "unique_indices")


def _starts(
    indices: Value, vector_axis: int, operand_axes: Sequence[int], window_axes: Sequence[int]
) -> dict[int, Value]:
    """For each indexed axis of the operand, where each window starts.

    The starts have the rank of the moved elements, with a size of 1 along `window_axes`.
    """
    indices = arrays.cast(indices, np.int64)
    if vector_axis == indices.ndim:
        indices = arrays.expand_dims(indices, -1)
    if indices.shape[vector_axis] != len(operand_axes):
        raise OperandError(f"its indices of {indices.type} do not address {len(operand_axes)} axes")
    return {
        axis: arrays.expand_dims(arrays.take(indices, place, vector_axis), *window_axes)
        for place, axis in enumerate(operand_axes)
    }


def _coordinates(
    rank: int,
    starts: dict[int, Value],
    dropped: Sequence[int],
    window: dict[int, ValueSize],
) -> list[Value]:
    """For each of the operand's `rank` axes, the coordinate of every moved element.

    `window` has the size of each window axis of the moved elements. Those run along the axes of
    the operand that are not `dropped`.
    """
    moved_rank = next(iter(starts.values())).ndim
    coordinates = [starts.get(axis, constant(0, np.int64)) for axis in range(rank)]
    spanned = [axis for axis in range(rank) if axis not in dropped]
    for axis, (window_axis, size) in zip(spanned, window.items(), strict=True):
        coordinates[axis] += arrays.expand_dims(p.iota(size), *range(1, moved_rank - window_axis))
    return coordinates


def _flat_places(coordinates: Sequence[Value], x: Value) -> Value:
    places = coordinates[0]
    for coordinate, size in zip(coordinates[1:], arrays.sizes(x)[1:], strict=True):
        places = places * size + coordinate
    return places


@handles("STABLEHLO_GATHER", operands=Operands.MOVED, ignores=_PROMISES)
def gather(
    x: Value,
    indices: Value,
    *,
    offset_dims: Sequence[int],
    collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int],
    index_vector_dim: int,
    slice_sizes: Sequence[int],
) -> Value:
    """A window that would reach outside the operand is moved back in."""
    starts = {
        axis: clip(start, 0, arrays.size(x, axis) - slice_sizes[axis])
        for axis, start in _starts(indices, index_vector_dim, start_index_map, offset_dims).items()
    }
    sizes = (size for axis, size in enumerate(slice_sizes) if axis not in collapsed_slice_dims)
    window: dict[int, ValueSize] = dict(zip(offset_dims, sizes, strict=True))
    coordinates = _coordinates(x.ndim, starts, collapsed_slice_dims, window)
    return p.gather(selection.flatten(x), _flat_places(coordinates, x))


@handles("STABLEHLO_SCATTER", ignores=_PROMISES)
def scatter(
    x: Value,
    indices: Value,
    updates: Value,
    *,
    update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int],
    scatter_dims_to_operand_dims: Sequence[int],
    index_vector_dim: int,
    update_computation_subgraph_index: int,
    site: Site,
) -> Value:
    """An update that falls outside the operand goes to a spare element, which is then dropped."""
    combine = combine_of(site, update_computation_subgraph_index, x.dtype)
    starts = _starts(indices, index_vector_dim, scatter_dims_to_operand_dims, update_window_dims)
    window = {axis: arrays.size(updates, axis) for axis in update_window_dims}
    coordinates = _coordinates(x.ndim, starts, inserted_window_dims, window)
    count, places = arrays.size_product(arrays.sizes(x)), _flat_places(coordinates, x)
    for axis in starts:
        is_inside = (coordinates[axis] >= 0) & (coordinates[axis] < arrays.size(x, axis))
        places = p.select(is_inside, places, count)
    flat = arrays.pad(as_numbers(selection.flatten(x)), [0], [1])
    places = arrays.expand_dims(places, -1)
    flat = p.scatter_nd(flat, places, as_numbers(updates), combine=combine)
    kept = arrays.cast(arrays.slice_axis(flat, 0, 0, count), x.dtype)
    return arrays.reshape(kept, arrays.sizes(x))
