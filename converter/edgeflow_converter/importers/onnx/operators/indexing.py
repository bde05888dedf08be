"""Gathering, scattering and masking."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, math, selection
from edgeflow_converter.importers.onnx.operands import choose, integer
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value

_REDUCTIONS = {
    "none": p.Combine.REPLACE,
    "add": p.Combine.ADD,
    "mul": p.Combine.MULTIPLY,
    "min": p.Combine.MINIMUM,
    "max": p.Combine.MAXIMUM,
}


@handles("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return arrays.take(x, indices, axis)


@handles("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return arrays.take_along_axis(x, indices, axis)


@handles("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    if not batch_dims:
        return p.gather_nd(x, indices)
    leading = [*arrays.sizes(indices)[:-1], 1]
    places = (
        arrays.broadcast(arrays.expand_dims(p.iota(size), *range(1, indices.ndim - axis)), leading)
        for axis, size in enumerate(leading[:batch_dims])
    )
    return p.gather_nd(x, arrays.concatenate([*places, arrays.cast(indices, np.int64)], -1))


def _scatter_mean(x: Value, indices: Value, updates: Value) -> Value:
    """Of each element and its updates. Integers are summed in 64 bits, and rounded down."""
    wide = np.dtype(f"{x.dtype.kind}8")
    terms = arrays.cast(x, wide), arrays.cast(updates, wide)
    total, count = (
        p.scatter_nd(old, indices, new, combine=p.Combine.ADD)
        for old, new in (terms, [arrays.full_like(each, 1) for each in terms])
    )
    return arrays.cast(
        total / count if wide.kind == "f" else math.floor_divide(total, count), x.dtype
    )


@handles("ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    if reduction == "mean":
        return _scatter_mean(x, indices, updates)
    combine = choose(reduction, _REDUCTIONS, "reduction")
    if x.dtype != np.bool_ or combine == p.Combine.REPLACE:
        return p.scatter_nd(x, indices, updates, combine=combine)
    bits, new_bits = arrays.cast(x, np.uint8), arrays.cast(updates, np.uint8)
    combine = p.Combine.MAXIMUM if combine == p.Combine.ADD else combine
    return arrays.cast(p.scatter_nd(bits, indices, new_bits, combine=combine), bool)


@handles("Scatter", "ScatterElements")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    return scatter_nd(x, arrays.coordinates_along(indices, axis), updates, reduction=reduction)


@handles("TensorScatter")
def tensor_scatter(
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    place = arrays.axis_of(axis, cache.ndim)
    leading = arrays.sizes(update)[: place + 1]
    steps = p.iota(leading[-1])
    if starts is not None:
        steps = steps + arrays.expand_dims(starts, *range(1, place + 1))
    if choose(mode, {"linear": False, "circular": True}, "mode"):
        steps = p.remainder(steps, arrays.size(cache, place))
    return p.scatter_nd(
        cache, arrays.coordinates_along(arrays.broadcast(steps, leading), -1), update
    )


@handles("OneHot")
def one_hot(indices: Value, depth: Value, values: Value, *, axis: int = -1) -> Value:
    classes, count = arrays.cast(indices, np.int64), integer(depth)
    chosen = selection.one_hot(p.select(classes < 0, classes + count, classes), count, axis)
    return p.select(chosen, p.gather(values, 1), p.gather(values, 0))


@handles("Trilu")
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    diagonals, edge = selection.diagonals(*arrays.sizes(x)[-2:]), 0 if k is None else integer(k)
    return p.select(diagonals >= edge if upper else diagonals <= edge, x, 0)


@handles("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return selection.reverse_sequences(x, lengths, batch_axis, time_axis)
