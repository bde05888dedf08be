"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.arrays import END
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import Operands, handles
from edgeflow_converter.importers.tflite.operators.shaping import entries
from edgeflow_converter.ir import Value, constant
from edgeflow_converter.primitives import Combine


def _indices(x: Value) -> Value:
    return x if x.dtype in (np.int32, np.int64) else arrays.cast(x, np.int64)


def _scalar(x: Value) -> Value:
    return arrays.reshape(x, [])


@handles("SLICE", operands=Operands.MOVED)
def slice_(x: Value, begin: Value, size: Value) -> Value:
    """A size of -1 reaches to the end."""
    starts = entries(begin)
    ends = [
        p.select(p.less(n, 0), END, at + n) for at, n in zip(starts, entries(size), strict=True)
    ]
    return arrays.strided_slice(x, starts, ends, [1] * x.ndim)


def _has_bit(mask: int, place: int) -> bool:
    return bool(mask >> place & 1)


@handles("STRIDED_SLICE", operands=Operands.MOVED)
def strided_slice(
    x: Value,
    begin: Value,
    end: Value,
    strides: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Value:
    """Bit i of each mask is about entry i of the bounds. With `offset`, ends count from starts."""
    items = list(zip(entries(begin), entries(end), entries(strides), strict=True))
    explicit = sum(not _has_bit(ellipsis_mask | new_axis_mask, i) for i in range(len(items)))
    if explicit > x.ndim:
        raise OperandError(f"{explicit} axes are sliced, of {x.ndim}")
    whole = (0, END, 1)
    bounds: list[tuple[ValueSize, ValueSize, ValueSize]] = []
    picks: dict[int, ValueSize] = {}
    added: list[int] = []
    for i, (start, stop, step) in enumerate(items):
        if _has_bit(ellipsis_mask, i):
            bounds += [whole] * (x.ndim - explicit)
        elif _has_bit(new_axis_mask, i):
            added.append(len(bounds) - len(picks) + len(added))
        elif _has_bit(shrink_axis_mask, i):
            picks[len(bounds)] = 0 if _has_bit(begin_mask, i) else start
            bounds.append(whole)
        else:
            forward = p.less(0, step)
            stop = start + stop if offset else stop
            start = p.select(forward, 0, -1) if _has_bit(begin_mask, i) else start
            bounds.append(
                (start, p.select(forward, END, -END) if _has_bit(end_mask, i) else stop, step)
            )
    if any(bound is not whole for bound in bounds):
        bounds += [whole] * (x.ndim - len(bounds))
        x = arrays.strided_slice(x, *zip(*bounds, strict=True))
    for axis, index in reversed(picks.items()):
        x = p.gather(x, index, axis=axis)
    return arrays.expand_dims(x, *added)


@handles("GATHER", operands=Operands.MOVED)
def gather(x: Value, indices: Value, *, axis: int = 0, batch_dims: int = 0) -> Value:
    place = arrays.axis_of(axis, x.ndim)
    batched = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not batched:
        return p.gather(x, _indices(indices), axis=place)
    # With the batch axes and the gathered one as a single axis, each row's indices get an offset.
    sizes, picked = arrays.sizes(x), indices.ndim - batched
    count, others = arrays.size_product(sizes[:batched]), sizes[batched:place] + sizes[place + 1 :]
    rows = arrays.reshape(arrays.move_axis(x, place, batched), [count * sizes[place], *others])
    offsets = arrays.reshape(p.iota(count) * sizes[place], sizes[:batched] + [1] * picked)
    wide = arrays.cast(indices, np.int64)
    inside = arrays.reduce(p.reduce_min, (wide >= 0) & (wide < sizes[place]))
    y = p.gather(rows, p.check(wide, inside, message="an index is out of range") + offsets)
    between = range(indices.ndim, picked + place)
    order = [*range(batched), *between, *range(batched, indices.ndim), *range(between.stop, y.ndim)]
    return arrays.transpose(y, order)


handles("GATHER_ND", operands=Operands.MOVED)(lambda x, at: p.gather_nd(x, _indices(at)))
handles("EMBEDDING_LOOKUP", operands=Operands.WEIGHTED)(lambda ids, rows: p.gather(rows, ids))


@handles("SCATTER_ND")
def scatter_nd(indices: Value, updates: Value, shape: Value) -> Value:
    combine = Combine.REPLACE if updates.dtype == np.bool_ else Combine.ADD
    return p.scatter_nd(arrays.full(shape, 0, updates.dtype), indices, updates, combine=combine)


# LiteRT does not look at validate_indices either.
@handles("SPARSE_TO_DENSE", operands=Operands.MOVED, ignores=["validate_indices"])
def sparse_to_dense(indices: Value, shape: Value, values: Value, default: Value) -> Value:
    places = indices if indices.ndim == 2 else arrays.reshape(indices, [-1, 1])
    updates = arrays.broadcast(values, [arrays.size(places, 0)])
    return p.scatter_nd(arrays.broadcast(_scalar(default), shape), places, updates)


@handles("DYNAMIC_UPDATE_SLICE", operands=Operands.MOVED)
def dynamic_update_slice(x: Value, update: Value, starts: Value) -> Value:
    """The starts are moved as far as it takes for the update to fit."""
    depth = max(
        (axis + 1 for axis in range(x.ndim) if x.shape[axis] != update.shape[axis]), default=0
    )
    if not depth:
        return update
    sizes, grids = arrays.sizes(update)[:depth], []
    for axis, (start, size) in enumerate(zip(entries(starts), sizes, strict=False)):
        places = p.iota(size) + clip(constant(start), 0, arrays.size(x, axis) - size)
        grids.append(arrays.broadcast(arrays.expand_dims(places, *range(1, depth - axis)), sizes))
    return p.scatter_nd(x, arrays.stack(grids, -1), update)


def _segments(combine: Combine) -> Callable[..., Value]:
    def handler(x: Value, ids: Value, count: Value | None = None) -> Value:
        """Sorted ids come without a count. Negative ones go to a spare row, which is dropped."""
        length = (
            p.maximum(arrays.reduce(p.reduce_max, ids) + 1, 0) if count is None else _scalar(count)
        )
        limits = (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype)
        neutral = {Combine.MULTIPLY: 1, Combine.MAXIMUM: limits.min, Combine.MINIMUM: limits.max}
        rows = arrays.full(
            [length + 1, *arrays.sizes(x)[ids.ndim :]], neutral.get(combine, 0), x.dtype
        )
        places = arrays.expand_dims(p.maximum(ids, -1) + 1, -1)
        return arrays.slice_axis(p.scatter_nd(rows, places, x, combine=combine), 0, 1)

    return handler


handles("SEGMENT_SUM", "UNSORTED_SEGMENT_SUM")(_segments(Combine.ADD))
handles("UNSORTED_SEGMENT_PROD")(_segments(Combine.MULTIPLY))
handles("UNSORTED_SEGMENT_MAX")(_segments(Combine.MAXIMUM))
handles("UNSORTED_SEGMENT_MIN")(_segments(Combine.MINIMUM))


@handles("ONE_HOT")
def one_hot(indices: Value, depth: Value, on: Value, off: Value, *, axis: int = 0) -> Value:
    return p.select(selection.one_hot(indices, _scalar(depth), axis), _scalar(on), _scalar(off))


@handles("MATRIX_DIAG")
def matrix_diag(diagonal: Value) -> Value:
    size = arrays.size(diagonal, -1)
    return p.select(
        p.equal(selection.diagonals(size, size), 0), arrays.expand_dims(diagonal, -1), 0
    )


@handles("MATRIX_SET_DIAG")
def matrix_set_diag(x: Value, diagonal: Value) -> Value:
    rows, columns = arrays.sizes(x)[-2:]
    each_row = arrays.take(diagonal, p.minimum(p.iota(rows), arrays.size(diagonal, -1) - 1), -1)
    return p.select(
        p.equal(selection.diagonals(rows, columns), 0), arrays.expand_dims(each_row, -1), x
    )


@handles("REVERSE_SEQUENCE", operands=Operands.MOVED)
def reverse_sequence(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    return selection.reverse_sequences(x, lengths, batch_dim, seq_dim)
