"""The steps of `cached_attention`, in plainer primitives.

They serve the export to ONNX, and the forms of attention over a past that the primitive lacks.
Unless a function says otherwise, tensors are [batch, heads, length, depth].
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.attention import capped_attention, rotate
from edgeflow_converter.compose.value_sizes import ValueSize, larger
from edgeflow_converter.ir import Value
from edgeflow_converter.ir.types import FLOAT32, INT64


def appended(past: Value, new: Value, kept: Value, length: ValueSize) -> Value:
    """For each item: `kept` ([batch, 1]) positions of the past, the new ones, and then zeros."""
    batch, heads, past_length, depth = arrays.sizes(past)
    zeros = arrays.full([batch, heads, 1, depth], 0, past.dtype)
    entries = arrays.concatenate([past, arrays.cast(new, past.dtype), zeros], 2)
    slots = p.iota(length)
    sources = p.select(slots < kept + arrays.size(new, 2), slots - kept + past_length, -1)
    sources = arrays.expand_dims(p.select(slots < kept, slots, sources), 1)
    sources = arrays.broadcast(sources, [batch, heads, arrays.size(slots, 0)])
    return p.gather_nd(entries, arrays.coordinates_along(sources, 2))


def position_mask(
    mask: Value | None, positions: Value, key_count: ValueSize, *, causal: bool, window: int
) -> Value:
    """The mask, with -inf where a query at one of `positions` ([batch, queries]) cannot see."""
    distance = arrays.expand_dims(positions, 1, 3) - p.iota(key_count)
    if mask is None:
        mask = arrays.full(arrays.sizes(distance), 0, FLOAT32)
    if causal:
        mask = p.select(distance >= 0, mask, -np.inf)
    return p.select(distance < window, mask, -np.inf) if window else mask


def masked_attention(
    queries: Value, keys: Value, values: Value, mask: Value, *, scale: float, cap: float
) -> Value:
    """Gives [batch, length, heads, depth], with zeros for a query that sees nothing."""
    if cap:
        y = capped_attention(queries, keys, values, mask, scale=scale, cap=cap)
        return arrays.move_axis(y, 1, 2)
    return p.attention(
        queries, keys, values, mask, scale=scale, heads_first=(1, 1, 1, 0), zero_masked_rows=True
    )


def cached_attention_in_steps(
    past_keys: Value,
    past_values: Value,
    queries: Value,
    keys: Value,
    values: Value,
    cosines: Value | None,
    sines: Value | None,
    mask: Value | None,
    starts: Value | None,
    length: Value | None,
    *,
    scale: float,
    cap: float,
    causal: bool,
    window: int,
    interleaved: bool,
) -> tuple[Value, Value, Value]:
    """Takes and gives just what the primitive does."""
    (batch, tokens, _, _), past_length = arrays.sizes(queries), arrays.size(past_keys, 2)
    key_count = past_length + tokens if length is None else larger(length, past_length)
    if starts is None:
        starts = arrays.full([batch], 0, INT64) + past_length
    kept = arrays.expand_dims(starts, 1)
    q, k, v = (arrays.move_axis(x, 1, 2) for x in (queries, keys, values))
    if cosines is not None and sines is not None:
        angles = arrays.expand_dims(cosines, 1), arrays.expand_dims(sines, 1)
        q, k = (rotate(x, *angles, interleaved=interleaved) for x in (q, k))
    k, v = appended(past_keys, k, kept, key_count), appended(past_values, v, kept, key_count)
    mask = position_mask(mask, kept + p.iota(tokens), key_count, causal=causal, window=window)
    wide_keys, wide_values = arrays.cast(k, FLOAT32), arrays.cast(v, FLOAT32)
    return masked_attention(q, wide_keys, wide_values, mask, scale=scale, cap=cap), k, v
