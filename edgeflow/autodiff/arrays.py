"""Gradients of the primitives that move, pick and reduce elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeflow.autodiff.backward import (
    Gradients,
    SliceGradient,
    Step,
    gradients,
    joint_gradient,
    padded,
    shaped_like,
    unbroadcast,
    zeros_like,
)
from edgeflow.core.tensor import Tensor, operand
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.norms import along
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.selection import flatten
from edgeflow_converter.ir import dims

gradients(p.reshape, lambda g, y, x, shape: shaped_like(g, x))
gradients(p.transpose, lambda g, y, x, axes: p.transpose(g, axes=np.argsort(axes)))
gradients(p.broadcast, lambda g, y, x, shape: unbroadcast(g, x))
gradients(p.check, lambda g, y, x, flag, message: g)


@joint_gradient(p.concatenate)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    axis = step.attributes["axis"]
    return split(upstream[0], [arrays.size(part, axis) for part in step.operands], axis)


def _add_at(g: Tensor, indices: Tensor, axis: int, length: Size) -> Tensor:
    """The transpose of a gather along an axis of this length."""
    taken = range(axis, axis + indices.ndim)
    rest = [a for a in range(g.ndim) if a not in taken]
    others = [arrays.size(g, a) for a in rest]
    places = arrays.expand_dims(flatten(indices), 1)
    rows = arrays.reshape(arrays.transpose(g, [*taken, *rest]), [arrays.size(places, 0), *others])
    room = arrays.full([length, *others], 0, g.dtype)
    (summed,) = p.scatter_nd.apply(room, places, rows, combine=p.Combine.ADD)
    return arrays.move_axis(summed, 0, axis)


def _places(x: Tensor, axis: int) -> Tensor:
    return operand(p.iota(arrays.size(x, axis)))


def _slice(g: Tensor, y: Tensor, x: Tensor, *bounds: Tensor) -> Tensor | SliceGradient:
    cuts = []
    for axis, size in enumerate(x.shape):
        fixed = dims.static(bound.contents[axis] for bound in bounds)  # type: ignore[index]
        if not (fixed and fixed[2] == 1 and y.shape[axis] == size):
            cuts.append((axis, size, fixed))
    for axis, size, fixed in cuts:
        if fixed and fixed[2] == 1 and isinstance(size, int):
            start = range(size)[slice(*fixed)].start
            if len(cuts) == 1:
                return SliceGradient(g, axis, start)
            g = padded(g, axis, start, size - start - y.shape[axis])
        elif fixed and fixed[2] == -1 and y.shape[axis] == size:
            g = arrays.flip(g, axis)
        else:
            own = (arrays.slice_axis(bound, 0, axis, axis + 1) for bound in bounds)
            g = _add_at(g, p.strided_slice(_places(x, axis), *own), axis, arrays.size(x, axis))
    return g


gradients(p.strided_slice, _slice)


def _pad(
    g: Tensor, y: Tensor, x: Tensor, before: Tensor, after: Tensor, _: Tensor, *, mode: p.PadMode
) -> Tensor:
    if mode == p.PadMode.CONSTANT:
        return p.strided_slice(g, before, before + p.shape_of(x), np.ones(x.ndim, np.int64))
    for axis in range(x.ndim):
        if y.shape[axis] != x.shape[axis]:
            own = (arrays.slice_axis(side, 0, axis, axis + 1) for side in (before, after))
            sources = p.pad(_places(x, axis), *own, 0, mode=mode)
            g = _add_at(g, sources, axis, arrays.size(x, axis))
    return g


def _pad_value(
    g: Tensor, y: Tensor, x: Tensor, before: Tensor, after: Tensor, _: Tensor, *, mode: p.PadMode
) -> Tensor:
    return arrays.reduce(p.reduce_sum, g * p.pad(zeros_like(x), before, after, 1, mode=mode))


gradients(p.pad, _pad, None, None, _pad_value)


def _gather(
    g: Tensor, y: Tensor, x: Tensor, indices: Tensor, *, axis: int
) -> Tensor | SliceGradient:
    index = None if indices.ndim else indices.known
    if index is not None and isinstance(x.shape[axis], int):
        return SliceGradient(arrays.expand_dims(g, axis), axis, int(index) % x.shape[axis])
    return _add_at(g, indices, axis, arrays.size(x, axis))


def _gather_nd(g: Tensor, y: Tensor | None, x: Tensor, indices: Tensor) -> Tensor:
    return p.scatter_nd(zeros_like(x), indices, g, combine=p.Combine.ADD)


gradients(p.gather, _gather)
gradients(p.gather_nd, _gather_nd)


def _last_writers(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    """Whether each update is the last to reach its place."""
    order = arrays.reshape(_places(flatten(updates), 0), p.shape_of(updates))
    written = p.scatter_nd(operand(arrays.full(p.shape_of(x), -1, np.int64)), indices, order)
    return p.equal(p.gather_nd(written, indices), order)


@joint_gradient(p.scatter_nd)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    (g,), (y,), (x, indices, updates) = upstream, step.results, step.operands
    combine = step.attributes["combine"]

    def added(base: Tensor, more: Tensor) -> Tensor:
        return p.scatter_nd(base, indices, more, combine=p.Combine.ADD)

    if combine == p.Combine.ADD:
        return [g, None, p.gather_nd(g, indices)]
    if combine == p.Combine.REPLACE:
        theirs = p.select(_last_writers(x, indices, updates), p.gather_nd(g, indices), 0)
        return [p.scatter_nd(g, indices, zeros_like(updates)), None, theirs]
    if combine == p.Combine.MULTIPLY:
        zero = p.equal(updates, 0)
        nonzero, zeros = p.select(zero, 1, updates), arrays.cast(zero, g.dtype)
        product = p.scatter_nd(g * x, indices, nonzero, combine=combine)
        alone = p.equal(p.gather_nd(added(zeros_like(x), zeros), indices), zeros)
        theirs = p.select(alone, p.gather_nd(product, indices) / nonzero, 0)
        return [p.scatter_nd(g, indices, updates, combine=combine), None, theirs]
    # Those that tie for an extreme share its gradient.
    own, theirs = p.equal(x, y), p.equal(updates, p.gather_nd(y, indices))
    share = g / added(arrays.cast(own, g.dtype), arrays.cast(theirs, g.dtype))
    return [p.select(own, share, 0), None, p.select(theirs, p.gather_nd(share, indices), 0)]


def _interpolate(
    g: Tensor, y: Tensor, x: Tensor, indices: Tensor, weights: Tensor, axis: int
) -> Tensor:
    weights = arrays.expand_dims(weights, *range(2, 1 + x.ndim - axis))
    return _add_at(arrays.expand_dims(g, axis + 1) * weights, indices, axis, arrays.size(x, axis))


def _interpolate_weights(
    g: Tensor, y: Tensor, x: Tensor, indices: Tensor, _: Tensor, axis: int
) -> Tensor:
    products = arrays.expand_dims(g, axis + 1) * p.gather(x, indices, axis=axis)
    return arrays.reduce(p.reduce_sum, products, [*range(axis), *range(axis + 2, x.ndim + 1)])


gradients(p.interpolate, _interpolate, None, _interpolate_weights)


@joint_gradient(p.top_k)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    coordinates = arrays.coordinates_along(step.results[1], -1)
    return [_gather_nd(upstream[0], None, step.operands[0], coordinates), None]


def _count(x: Tensor) -> Tensor:
    return arrays.cast(operand(arrays.size_product(arrays.sizes(x)), np.dtype(np.int64)), x.dtype)


def _extreme(g: Tensor, y: Tensor, x: Tensor, axes: Tensor) -> Tensor:
    """As in TensorFlow, the elements that tie share the gradient."""
    chosen = p.equal(x, y)
    return p.select(chosen, g / p.reduce_sum(arrays.cast(chosen, x.dtype), axes), 0)


def _product(g: Tensor, y: Tensor, x: Tensor, axes: Tensor) -> Tensor:
    """The product of the others, which y / x is not where x is 0."""
    zero = p.equal(x, 0)
    nonzero, zeros = p.select(zero, 1, x), arrays.cast(zero, x.dtype)
    alone = p.equal(p.reduce_sum(zeros, axes), zeros)
    return p.select(alone, g * p.reduce_product(nonzero, axes) / nonzero, 0)


gradients(p.reduce_sum, lambda g, y, x, axes: p.broadcast(g, p.shape_of(x)))
gradients(
    p.reduce_mean, lambda g, y, x, axes: p.broadcast(g / (_count(x) / _count(y)), p.shape_of(x))
)
gradients(p.reduce_min, _extreme)
gradients(p.reduce_max, _extreme)
gradients(p.reduce_product, _product)


def _cumulate(g: Tensor, y: Tensor, x: Tensor, *, product: bool) -> Tensor:
    if not product:
        return reductions.cumulate(g, -1, reverse=True)
    # Before the first zero the quotient serves; at it, the products without it; after it, 0.
    zero = p.equal(x, 0)
    first = zero & p.equal(p.cumulate(arrays.cast(zero, np.int32)), 1)
    without = reductions.cumulate(
        g * p.cumulate(p.select(first, 1, x), product=True), -1, reverse=True
    )
    quotient = reductions.cumulate(g * y, -1, reverse=True) / p.select(zero, 1, x)
    return p.select(first, without, quotient)


gradients(p.cumulate, _cumulate)
gradients(p.softmax, lambda g, y, x: y * (g - p.reduce_sum(g * y, [-1])))


def _layer_norm(
    g: Tensor,
    y: Tensor,
    x: Tensor,
    gain: Tensor | None,
    bias: Tensor | None,
    *,
    epsilon: float,
    center: bool,
) -> Tensor:
    centered = x - p.reduce_mean(x, [-1]) if center else x
    inverse = 1 / p.sqrt(p.reduce_mean(centered * centered, [-1]) + epsilon)
    normal, g = centered * inverse, g if gain is None else g * gain
    rest = g - normal * p.reduce_mean(g * normal, [-1])
    return (rest - p.reduce_mean(g, [-1]) if center else rest) * inverse


gradients(
    p.layer_norm,
    _layer_norm,
    lambda g, y, x, gain, bias, **options: unbroadcast(g * p.layer_norm(x, **options), gain),
    lambda g, y, x, gain, bias, **options: unbroadcast(g, bias),
)


def _dequantize_scale(
    g: Tensor, y: Tensor, x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int, block: int
) -> Tensor:
    terms = g * p.dequantize(x, arrays.full_like(scale, 1), zero_point, axis=axis, block=block)
    if block:
        return _add_at(terms, p.divide(_places(x, axis), block), axis, arrays.size(scale, axis))
    return shaped_like(
        unbroadcast(terms, along(scale, axis, x.ndim) if scale.ndim else scale), scale
    )


gradients(p.dequantize, None, _dequantize_scale)
