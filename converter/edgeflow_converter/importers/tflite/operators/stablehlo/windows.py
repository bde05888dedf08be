"""StableHLO's padding and its reductions, of which those over windows stand for pools."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import Operands, handles
from edgeflow_converter.importers.tflite.operators.stablehlo.elementwise import (
    as_numbers,
    combine_of,
)
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value, constant_of

# For each way of combining: over axes, and between two tensors.
_REDUCTIONS = {
    p.Combine.ADD: (p.reduce_sum, p.add),
    p.Combine.MULTIPLY: (p.reduce_product, p.multiply),
    p.Combine.MINIMUM: (p.reduce_min, p.minimum),
    p.Combine.MAXIMUM: (p.reduce_max, p.maximum),
}
_NEUTRAL = {p.Combine.ADD: 0, p.Combine.MAXIMUM: -math.inf}


def _spread(x: Value, axis: int, gap: int, filler: Value) -> Value:
    """With `gap` fillers between each two elements along an axis."""
    shape, after = arrays.sizes(x), [0] * (x.ndim + 1)
    after[axis + 1] = gap
    shape[axis] *= gap + 1
    spaced = arrays.pad(arrays.expand_dims(x, axis + 1), [0] * len(after), after, filler)
    return arrays.slice_axis(arrays.reshape(spaced, shape), axis, 0, -gap)


@handles("STABLEHLO_PAD", operands=Operands.MOVED)
def pad(
    x: Value,
    filler: Value,
    *,
    edge_padding_low: Sequence[int],
    edge_padding_high: Sequence[int],
    interior_padding: Sequence[int],
) -> Value:
    """Negative padding at an edge removes elements."""
    filler = arrays.reshape(filler, [])
    for axis, gap in enumerate(interior_padding):
        x = _spread(x, axis, gap, filler) if gap else x
    edges = edge_padding_low, edge_padding_high
    before, after = ([max(count, 0) for count in edge] for edge in edges)
    x = arrays.pad(x, before, after, filler) if any(before + after) else x
    for axis, (low, high) in enumerate(zip(*edges, strict=True)):
        if min(low, high) < 0:
            x = arrays.slice_axis(x, axis, max(-low, 0), high if high < 0 else arrays.END)
    return x


def _pooled(
    x: Value, combine: p.Combine, sizes: dict[int, int], strides: Sequence[int], gaps: Sequence[int]
) -> Value:
    """By a pool along the axes in `sizes`. The last other axis serves as its channels."""
    others = [axis for axis in range(x.ndim) if axis not in sizes]
    order = [*others[:-1], *sizes, *others[-1:]]
    batch, channels = ([arrays.size(x, a) for a in part] for part in (others[:-1], others[-1:]))
    extents = [arrays.size(x, axis) for axis in sizes]
    shape = [arrays.size_product(batch), *extents, arrays.size_product(channels)]
    images, window = arrays.reshape(arrays.transpose(x, order), shape), list(sizes.values())
    sliding = convolution.Sliding(
        strides=[strides[axis] for axis in sizes], dilations=[gaps[axis] for axis in sizes]
    )
    if combine == p.Combine.MAXIMUM:
        y = convolution.max_pool(images, window, **sliding)
    else:
        y = convolution.average_pool(images, window, **sliding) * math.prod(window)
    y = arrays.reshape(y, [*batch, *arrays.sizes(y)[1:-1], *channels])
    return arrays.transpose(y, np.argsort(order).tolist())


def _reduced_along(
    x: Value, combine: p.Combine, axis: int, size: int, stride: int, gap: int
) -> Value:
    """For any type and reduction: each window's elements are looked up, and then combined."""
    count = p.divide(np.int64(stride - (size - 1) * gap - 1) + arrays.size(x, axis), stride)
    places = arrays.expand_dims(p.iota(p.maximum(count, 0)) * stride, 1) + np.arange(size) * gap
    return arrays.reduce(_REDUCTIONS[combine][0], arrays.take(x, places, axis), axis + 1)


def _reduction_of(site: Site, subgraph_index: int, x: Value) -> p.Combine:
    combine = combine_of(site, subgraph_index, x.dtype)
    if combine not in _REDUCTIONS:
        raise OperandError("its result depends on the order in which elements are combined")
    return combine


def _with_initial(y: Value, initial: Value, combine: p.Combine) -> Value:
    known = constant_of(initial)
    if known is None or known.item() != _NEUTRAL.get(combine):
        y = _REDUCTIONS[combine][1](y, as_numbers(arrays.reshape(initial, [])))
    return arrays.cast(y, initial.dtype)


@handles("STABLEHLO_REDUCE_WINDOW")
def reduce_window(
    x: Value,
    initial: Value,
    *,
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    base_dilations: Sequence[int],
    window_dilations: Sequence[int],
    padding: Sequence[int],
    body_subgraph_index: int,
    site: Site,
) -> Value:
    combine = _reduction_of(site, body_subgraph_index, x)
    strides, gaps = window_strides or [1] * x.ndim, window_dilations or [1] * x.ndim
    y = pad(
        x,
        initial,
        edge_padding_low=padding[0::2],
        edge_padding_high=padding[1::2],
        interior_padding=[dilation - 1 for dilation in base_dilations],
    )
    sizes = {axis: n for axis, n in enumerate(window_dimensions) if n > 1 or strides[axis] > 1}
    if sizes and x.dtype == np.float32 and combine in (p.Combine.ADD, p.Combine.MAXIMUM):
        return _with_initial(_pooled(y, combine, sizes, strides, gaps), initial, combine)
    y = as_numbers(y)
    for axis, size in sizes.items():
        y = _reduced_along(y, combine, axis, size, strides[axis], gaps[axis])
    return _with_initial(y, initial, combine)


@handles("STABLEHLO_REDUCE")
def reduce(
    x: Value, initial: Value, *, dimensions: Sequence[int], body_subgraph_index: int, site: Site
) -> Value:
    combine = _reduction_of(site, body_subgraph_index, x)
    y = arrays.reduce(_REDUCTIONS[combine][0], as_numbers(x), dimensions)
    return _with_initial(y, initial, combine)
