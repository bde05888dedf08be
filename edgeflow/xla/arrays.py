"""Lowering rules of the primitives that move, pick and reduce elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from edgeflow.xla.lowering import RULES, fixed, lowers, require
from edgeflow_converter import primitives as p
from edgeflow_converter.primitives.reductions import extreme, widened

RULES.update(
    {
        p.shape_of: lambda x: np.array(x.shape, np.int64),
        p.reshape: lambda x, shape: jnp.reshape(x, fixed(shape)),
        p.transpose: jnp.transpose,
        p.broadcast: lambda x, shape: jnp.broadcast_to(
            x, np.broadcast_shapes(x.shape, fixed(shape))
        ),
        p.concatenate: lambda *parts, axis: jnp.concatenate(parts, axis),
        p.iota: lambda count: jnp.arange(fixed(count), dtype=np.int64),
        p.cumulate: lambda x, product: (jnp.cumprod if product else jnp.cumsum)(widened(x), -1),
        p.softmax: lambda x: jax.nn.softmax(widened(x)),
    }
)


@lowers(p.strided_slice)
def _strided_slice(x: Any, *bounds: Any) -> Any:
    for axis, cut in enumerate(map(slice, *map(fixed, bounds))):
        places = range(x.shape[axis])[cut]
        rising = places if places.step > 0 else places[::-1]
        first, end = (rising[0], rising[-1] + 1) if places else (0, 0)
        x = lax.slice_in_dim(x, first, end, rising.step, axis)
        x = x if places.step > 0 else jnp.flip(x, axis)
    return x


@lowers(p.pad)
def _pad(x: Any, before: Any, after: Any, value: Any, *, mode: p.PadMode) -> Any:
    amounts = list(zip(fixed(before), fixed(after), strict=True))
    if mode == p.PadMode.CONSTANT:
        return lax.pad(x, value, [(*pair, 0) for pair in amounts])
    for axis, (low, high) in enumerate(amounts):
        if low or high:
            operands = np.arange(x.shape[axis]), np.array([low]), np.array([high]), np.array(0)
            x = jnp.take(x, p.pad.evaluate(operands, {"mode": mode})[0], axis)
    return x


def _in_range(indices: Any, size: int) -> Any:
    require((indices >= -size) & (indices < size), f"an index is outside an axis of {size}")
    return jnp.where(indices < 0, indices + size, indices)


@lowers(p.gather)
def _gather(x: Any, indices: Any, *, axis: int) -> Any:
    return jnp.take(x, _in_range(indices, x.shape[axis]), axis, mode="clip")


def _rows(x: Any, indices: Any) -> tuple[Any, Any]:
    """x with its addressed axes as one, and the places on that axis."""
    depth, places = indices.shape[-1], jnp.zeros((), np.int64)
    for axis in range(depth):
        places = places * x.shape[axis] + _in_range(indices[..., axis], x.shape[axis])
    return jnp.reshape(x, (math.prod(x.shape[:depth]), *x.shape[depth:])), places


@lowers(p.gather_nd)
def _gather_nd(x: Any, indices: Any) -> Any:
    return jnp.take(*_rows(x, indices), 0, mode="clip")


@lowers(p.scatter_nd)
def _scatter_nd(x: Any, indices: Any, updates: Any, *, combine: p.Combine) -> Any:
    rows, places = _rows(x, indices)
    if combine == p.Combine.REPLACE:
        # XLA leaves open which of several updates wins, so all but the last are dropped.
        order = jnp.arange(places.size).reshape(places.shape)
        last = jnp.full(len(rows), -1).at[places].max(order)
        places = jnp.where(last[places] == order, places, len(rows))
    method = ("set", "add", "multiply", "min", "max")[combine]
    return getattr(rows.at[places], method)(updates, mode="drop").reshape(x.shape)


@lowers(p.interpolate)
def _interpolate(x: Any, indices: Any, weights: Any, *, axis: int) -> Any:
    taps = _gather(widened(x), indices, axis=axis)
    return (taps * weights.reshape(weights.shape + (1,) * (x.ndim - axis - 1))).sum(axis + 1)


def _reduction(function: Callable[..., Any], *, largest: bool | None = None) -> Callable[..., Any]:
    def rule(x: Any, axes: Any) -> Any:
        start = (
            {} if largest is None else {"initial": x.dtype.type(extreme(x.dtype, largest=largest))}
        )
        listed = tuple({axis % x.ndim for axis in fixed(axes)})
        return function(widened(x), listed, keepdims=True, **start)

    return rule


RULES[p.reduce_sum] = _reduction(jnp.sum)
RULES[p.reduce_mean] = _reduction(jnp.mean)
RULES[p.reduce_product] = _reduction(jnp.prod)
RULES[p.reduce_min] = _reduction(jnp.min, largest=True)
RULES[p.reduce_max] = _reduction(jnp.max, largest=False)


@lowers(p.layer_norm)
def _layer_norm(x: Any, gain: Any, bias: Any, *, epsilon: float, center: bool) -> Any:
    y = jnp.asarray(widened(x))
    y = y - y.mean(-1, keepdims=True) if center else y
    y = y * lax.rsqrt((y * y).mean(-1, keepdims=True) + epsilon)
    return y * (1 if gain is None else gain) + (0 if bias is None else bias)


@lowers(p.top_k)
def _top_k(x: Any, k: Any, *, largest: bool) -> tuple[Any, Any]:
    indices = jnp.argsort(x, -1, stable=True, descending=largest)[..., : fixed(k)]
    return jnp.take_along_axis(x, indices, -1), indices


@lowers(p.true_places)
def _true_places(mask: Any) -> tuple[Any, Any]:
    return jnp.flatnonzero(mask, size=len(mask), fill_value=0), jnp.sum(mask)


@lowers(p.suppress_boxes)
def _suppress_boxes(boxes: Any, scores: Any, limit: Any, overlap: Any, threshold: Any) -> Any:
    batch, classes, count = scores.shape
    each = min(max(fixed(limit), 0), count)
    if not batch * classes * each:
        return jnp.zeros((0, 3)), jnp.zeros(())
    low, high = (
        f(boxes[:, None, :, :2], boxes[:, None, :, 2:]) for f in (jnp.minimum, jnp.maximum)
    )
    areas = (high - low).prod(-1)

    def pick(alive: Any, _: None) -> tuple[Any, Any]:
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
