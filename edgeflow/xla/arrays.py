"""Lowering rules of the primitives that move, pick and reduce elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from edgeflow.xla.lowering import RULES, Lowered, fixed_size, fixed_sizes, lowers, require, widened
from edgeflow_converter import primitives as p
from edgeflow_converter.primitives.reductions import extreme

_SCATTER_METHODS = {
    p.Combine.REPLACE: "set",
    p.Combine.ADD: "add",
    p.Combine.MULTIPLY: "multiply",
    p.Combine.MINIMUM: "min",
    p.Combine.MAXIMUM: "max",
}

RULES.update(
    {
        p.shape_of: lambda x: np.array(x.shape, np.int64),
        p.reshape: lambda x, shape: jnp.reshape(x, fixed_sizes(shape)),
        p.transpose: jnp.transpose,
        p.broadcast: lambda x, shape: jnp.broadcast_to(
            x, np.broadcast_shapes(x.shape, fixed_sizes(shape))
        ),
        p.concatenate: lambda *parts, axis: jnp.concatenate(parts, axis),
        p.iota: lambda count: jnp.arange(fixed_size(count), dtype=np.int64),
        p.cumulate: lambda x, product: (jnp.cumprod if product else jnp.cumsum)(widened(x), -1),
        p.softmax: lambda x: jax.nn.softmax(widened(x)),
    }
)


@lowers(p.strided_slice)
def _strided_slice(x: Lowered, *bounds: Lowered) -> Lowered:
    for axis, cut in enumerate(map(slice, *map(fixed_sizes, bounds))):
        places = range(x.shape[axis])[cut]
        rising = places if places.step > 0 else places[::-1]
        first, end = (rising[0], rising[-1] + 1) if places else (0, 0)
        x = lax.slice_in_dim(x, first, end, rising.step, axis)
        x = x if places.step > 0 else jnp.flip(x, axis)
    return x


@lowers(p.pad)
def _pad(
    x: Lowered, before: Lowered, after: Lowered, value: Lowered, *, mode: p.PadMode
) -> Lowered:
    amounts = list(zip(fixed_sizes(before), fixed_sizes(after), strict=True))
    if mode == p.PadMode.CONSTANT:
        return lax.pad(x, value, [(*pair, 0) for pair in amounts])
    for axis, (low, high) in enumerate(amounts):
        if low or high:
            operands = np.arange(x.shape[axis]), np.array([low]), np.array([high]), np.array(0)
            x = jnp.take(x, p.pad.evaluate(operands, {"mode": mode})[0], axis)
    return x


def _in_range(indices: Lowered, size: int) -> Lowered:
    require((indices >= -size) & (indices < size), f"an index is outside an axis of {size}")
    return jnp.where(indices < 0, indices + size, indices)


@lowers(p.gather)
def _gather(x: Lowered, indices: Lowered, *, axis: int) -> Lowered:
    return jnp.take(x, _in_range(indices, x.shape[axis]), axis, mode="clip")


def _rows(x: Lowered, indices: Lowered) -> tuple[jax.Array, jax.Array]:
    """x with its addressed axes as one, and the places on that axis."""
    depth, places = indices.shape[-1], jnp.zeros((), np.int64)
    for axis in range(depth):
        places = places * x.shape[axis] + _in_range(indices[..., axis], x.shape[axis])
    return jnp.reshape(x, (math.prod(x.shape[:depth]), *x.shape[depth:])), places


@lowers(p.gather_nd)
def _gather_nd(x: Lowered, indices: Lowered) -> Lowered:
    return jnp.take(*_rows(x, indices), 0, mode="clip")


@lowers(p.scatter_nd)
def _scatter_nd(x: Lowered, indices: Lowered, updates: Lowered, *, combine: p.Combine) -> Lowered:
    rows, places = _rows(x, indices)
    if combine == p.Combine.REPLACE:
        # XLA leaves open which of several updates wins, so all but the last are dropped.
        order = jnp.arange(places.size).reshape(places.shape)
        last = jnp.full(len(rows), -1).at[places].max(order)
        places = jnp.where(last[places] == order, places, len(rows))
    chosen = jnp.asarray(rows).at[places]  # a constant comes as NumPy's array
    return getattr(chosen, _SCATTER_METHODS[combine])(updates, mode="drop").reshape(x.shape)


@lowers(p.interpolate)
def _interpolate(x: Lowered, indices: Lowered, weights: Lowered, *, axis: int) -> Lowered:
    taps = _gather(widened(x), indices, axis=axis)
    return (taps * weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))).sum(axis + 1)


def _reduction(function: Callable[..., Any], *, largest: bool | None = None) -> Callable[..., Any]:
    def rule(x: Lowered, axes: Lowered) -> Lowered:
        start = (
            {} if largest is None else {"initial": x.dtype.type(extreme(x.dtype, largest=largest))}
        )
        listed = tuple({axis % x.ndim for axis in fixed_sizes(axes)})
        return function(widened(x), listed, keepdims=True, **start)

    return rule


RULES[p.reduce_sum] = _reduction(jnp.sum)
RULES[p.reduce_mean] = _reduction(jnp.mean)
RULES[p.reduce_product] = _reduction(jnp.prod)
RULES[p.reduce_min] = _reduction(jnp.min, largest=True)
RULES[p.reduce_max] = _reduction(jnp.max, largest=False)


@lowers(p.layer_norm)
def _layer_norm(
    x: Lowered, gain: Lowered | None, bias: Lowered | None, *, epsilon: float, center: bool
) -> Lowered:
    y = jnp.asarray(widened(x))
    y = y - y.mean(-1, keepdims=True) if center else y
    y = y * lax.rsqrt((y * y).mean(-1, keepdims=True) + epsilon)
    return y * (1 if gain is None else gain) + (0 if bias is None else bias)


@lowers(p.top_k)
def _top_k(x: Lowered, k: Lowered, *, largest: bool) -> tuple[Lowered, Lowered]:
    indices = jnp.argsort(x, -1, stable=True, descending=largest)[..., : fixed_size(k)]
    return jnp.take_along_axis(x, indices, -1), indices


@lowers(p.true_places)
def _true_places(mask: Lowered) -> tuple[Lowered, Lowered]:
    return jnp.flatnonzero(mask, size=len(mask), fill_value=0), jnp.sum(mask)


@lowers(p.suppress_boxes)
def _suppress_boxes(
    boxes: Lowered, scores: Lowered, limit: Lowered, overlap: Lowered, threshold: Lowered
) -> tuple[Lowered, Lowered]:
    batch, classes, count = scores.shape
    each = min(max(fixed_size(limit), 0), count)
    if not batch * classes * each:
        return jnp.zeros((0, 3)), jnp.zeros(())
    low, high = (
        f(boxes[:, None, :, :2], boxes[:, None, :, 2:]) for f in (jnp.minimum, jnp.maximum)
    )
    areas = (high - low).prod(-1)

    def pick(alive: jax.Array, _: None) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        best = jnp.argmax(jnp.where(alive, scores, -np.inf), -1)[..., None]
        own_low, own_high = (jnp.take_along_axis(x, best[..., None], 2) for x in (low, high))
        shared = jnp.maximum(jnp.minimum(high, own_high) - jnp.maximum(low, own_low), 0).prod(-1)
        union = areas + jnp.take_along_axis(areas, best, 2) - shared
        stays = ~(shared / union > overlap) & (jnp.arange(count) != best)
        return alive & stays, (best[..., 0], alive.any(-1))

    _, picks = lax.scan(pick, jnp.greater(scores, threshold), length=each)
    best, found = (jnp.moveaxis(x, 0, -1).ravel() for x in picks)
    places, total = _true_places(found)
    rows = jnp.stack([places // (classes * each), places // each % classes, best[places]], 1)
    return jnp.where(jnp.arange(len(rows))[:, None] < total, rows, 0), total
