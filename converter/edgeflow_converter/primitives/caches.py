"""Attention over keys and values that are kept from run to run. Opcodes 170 to 174.

Here a past is a plain tensor of [batch, heads, length, depth], and the present is a longer copy of
it. Where the two are one state, the runtime appends in place: see analysis/caches.py.
"""

from __future__ import annotations

from typing import Annotated

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.dims import Dim
from edgeflow_converter.ir.facts import EVERY_TYPE, IntegerForm, Kind
from edgeflow_converter.ir.primitive import MultiResult, Primitive
from edgeflow_converter.ir.signature import Count, Range, Role
from edgeflow_converter.ir.types import FLOAT32, INT64, Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    broadcast_shapes,
    require,
    scalar_in,
    unify,
    unify_shapes,
)

__all__ = ["cache_length", "cached_attention", "tiled_attention"]

CACHE_DTYPES = frozenset({np.dtype(np.float16), FLOAT32})
LENGTH_AXIS = 2
# The positions in a tile of keys or values.
TILE = 64


def _cached_attention_rule(
    past_keys: Typed,
    past_values: Typed,
    queries: Typed,
    keys: Typed,
    values: Typed,
    cosines: Typed | None,
    sines: Typed | None,
    mask: Typed | None,
    starts: Annotated[Typed | None, Role.INDICES],
    length: Annotated[Typed | None, Role.PLANNED],
    *,
    scale: float,
    cap: Annotated[float, Range(0)] = 0.0,
    causal: bool = True,
    window: int = 0,
    interleaved: bool = False,
) -> tuple[TensorType, ...]:
    """Appends the keys and values to their pasts, and attends to all that those then hold.

    Gives the result, and the present keys and values. The queries, keys, values and result are
    float32 of [batch, tokens, heads, depth]. Neighbouring query heads may share a head of keys and
    values. A past may be float16, and then what is appended is rounded before it is used.

    `cosines` and `sines`, of [batch or 1, tokens, pairs], first turn the leading pairs of features
    in each query and key. A pair is two neighbours if `interleaved`, and else one from each half.

    A score is scale * query @ key. A `cap` squashes it into (-cap, cap) by a tanh. Then the `mask`
    is added, which is [batch or 1, heads or 1, tokens or 1, the present's length]. If `causal`, a
    query sees no later position. With a `window` it sees only that many, up to its own. A query
    that sees nothing gives zeros.

    The last two operands are for padded batches. Each item keeps its entry of `starts` positions of
    the past, not all. With `length` the present has that many positions, or as many as the past if
    that is more. What follows an item's tokens is zeros.
    """
    floats = [x for x in (queries, keys, values, cosines, sines, mask) if x is not None]
    require(all(x.dtype == FLOAT32 for x in floats), "it computes in float32")
    require({past_keys.dtype, past_values.dtype} <= CACHE_DTYPES, "a past is float16 or float32")
    with_heads = past_keys, past_values, queries, keys, values
    require(all(len(x.shape) == 4 for x in with_heads), "it takes tensors of four axes")
    batch, tokens, query_heads, depth = queries.shape
    heads, value_depth = values.shape[2:]
    if counts := dims.static((query_heads, heads)):
        require(counts[1] and counts[0] % counts[1] == 0, "the heads do not share the keys evenly")
    unify_shapes(keys.shape, (batch, tokens, heads, depth), "the keys do not fit the queries")
    unify_shapes(values.shape[:2], (batch, tokens), "the values do not fit the queries")
    past_length = past_keys.shape[LENGTH_AXIS]
    for past, width in (past_keys, depth), (past_values, value_depth):
        unify_shapes(past.shape, (batch, heads, past_length, width), "the past does not fit")

    require((cosines is None) == (sines is None), "it needs both cosines and sines")
    if cosines is not None and sines is not None:
        require(
            len(unify_shapes(cosines.shape, sines.shape, "the sines")) == 3, "angles have 3 axes"
        )
        unify(cosines.shape[1], tokens, "the angles do not fit the tokens")
        if sizes := dims.static((cosines.shape[2], depth)):
            require(2 * sizes[0] <= sizes[1], "there are more angles than pairs of features")
    if starts is not None:
        require(starts.dtype == INT64, "the starts must be int64")
        unify_shapes(starts.shape, (batch,), "the starts do not fit the batch")

    def present(past: Typed, width: Dim) -> TensorType:
        old = past.shape[LENGTH_AXIS]
        new = old + tokens if length is None else dims.maximum(scalar_in(length, "the length"), old)
        return TensorType(past.dtype, (batch, heads, new, width))

    present_keys, present_values = present(past_keys, depth), present(past_values, value_depth)
    if mask is not None:
        require(len(mask.shape) == 4, "the mask has four axes")
        rows = batch, query_heads, tokens
        unify_shapes(broadcast_shapes(mask.shape[:3], rows), rows, "the mask does not fit")
        unify(mask.shape[3], present_keys.shape[LENGTH_AXIS], "the mask does not fit the present")
    result = TensorType(FLOAT32, (batch, tokens, query_heads, value_depth))
    return result, present_keys, present_values


def _rotated(x: Array, cosines: Array, sines: Array, interleaved: bool) -> Array:
    pairs = cosines.shape[-1]
    first = np.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)
    cosines, sines = cosines[:, :, None], sines[:, :, None]
    y = x.copy()
    y[..., first] = x[..., first] * cosines - x[..., second] * sines
    y[..., second] = x[..., second] * cosines + x[..., first] * sines
    return y


def _appended(past: Array, new: Array, starts: Array, length: int) -> Array:
    batch, tokens, heads, depth = new.shape
    present = np.zeros((batch, heads, length, depth), past.dtype)
    for item, start in enumerate(starts):
        fits = 0 <= start <= past.shape[LENGTH_AXIS] and start + tokens <= length
        require(fits, f"{tokens} tokens cannot start at {start}")
        present[item, :, :start] = past[item, :, :start]
        present[item, :, start : start + tokens] = new[item].swapaxes(0, 1)
    return present


def _cached_attention(
    past_keys: Array,
    past_values: Array,
    queries: Array,
    keys: Array,
    values: Array,
    cosines: Array | None,
    sines: Array | None,
    mask: Array | None,
    starts: Array | None,
    length: Array | None,
    *,
    scale: float,
    cap: float,
    causal: bool,
    window: int,
    interleaved: bool,
) -> tuple[Array, ...]:
    batch, tokens, query_heads, _ = queries.shape
    past_length = past_keys.shape[LENGTH_AXIS]
    total = past_length + tokens if length is None else max(int(length), past_length)
    if starts is None:
        starts = np.full(batch, past_length)
    if cosines is not None and sines is not None:
        queries, keys = (_rotated(x, cosines, sines, interleaved) for x in (queries, keys))
    present = (
        _appended(past_keys, keys, starts, total),
        _appended(past_values, values, starts, total),
    )

    k, v = (np.repeat(x.astype(queries.dtype), query_heads // x.shape[1], 1) for x in present)
    scores = queries.swapaxes(1, 2) @ k.swapaxes(2, 3) * scale
    if cap:
        scores = np.tanh(scores / cap) * cap
    if mask is not None:
        scores = scores + mask
    positions = starts[:, None, None, None] + np.arange(tokens)[:, None]
    distance = positions - np.arange(total)
    hidden = (causal & (distance < 0)) | ((window > 0) & (distance >= window))
    scores = np.where(hidden, -np.inf, scores)
    peak = scores.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - np.where(np.isneginf(peak), 0, peak))
    # The peak has a weight of 1, so only a query that sees nothing has less in all.
    y = weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1)
    return y.swapaxes(1, 2), *present


cached_attention = MultiResult(
    "cached_attention",
    170,
    _cached_attention_rule,
    _cached_attention,
    kind=Kind.PRODUCT,
    axes=axes.mixes_all,
    native_dtypes=CACHE_DTYPES,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    traced=False,
)


def _cache_length_rule(past: Typed) -> TensorType:
    """How many positions a past holds. Unlike a size from `shape_of`, no plan depends on it."""
    require(len(past.shape) == 4, "a past has four axes")
    return TensorType(INT64, ())


cache_length = Primitive(
    "cache_length",
    171,
    _cache_length_rule,
    lambda past: np.int64(past.shape[LENGTH_AXIS]),
    kind=Kind.SHAPE,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    traced=False,
)


def _tiled_attention_rule(
    queries: Typed, keys: Typed, values: Typed, *, length: Count, scale: float
) -> TensorType:
    """softmax(scale * queries @ keys.T) @ values, for keys and values that many runs only read.

    The queries and the result are float32 of [tokens, heads, depth]. The keys and values are
    float16 or float32, and lie in tiles as a cache's do: [heads, tiles, depth, 64] and [heads,
    tiles, 64, depth]. The values' depth is a multiple of 64. Only `length` positions count.
    """
    require(queries.dtype == FLOAT32, "it computes in float32")
    require({keys.dtype, values.dtype} <= CACHE_DTYPES, "the tiles are float16 or float32")
    ranks = tuple(len(x.shape) for x in (queries, keys, values))
    require(ranks == (3, 4, 4), "it takes queries of three axes and tiles of four")
    (tokens, heads, depth), value_depth = queries.shape, values.shape[3]
    require(not isinstance(value_depth, int) or value_depth % TILE == 0, "values are not padded")
    tiles = -(-length // TILE)
    unify_shapes(keys.shape, (heads, tiles, depth, TILE), "the keys do not fit")
    unify_shapes(values.shape, (heads, tiles, TILE, value_depth), "the values do not fit")
    return TensorType(FLOAT32, (tokens, heads, value_depth))


def _tiled_attention(
    queries: Array, keys: Array, values: Array, *, length: int, scale: float
) -> Array:
    heads, tiles = keys.shape[:2]
    k, v = (
        x.astype(queries.dtype).reshape(heads, tiles * TILE, x.shape[3])[:, :length]
        for x in (keys.swapaxes(2, 3), values)
    )
    scores = queries.swapaxes(0, 1) @ k.swapaxes(1, 2) * scale
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(weights @ v / weights.sum(-1, keepdims=True)).swapaxes(0, 1)


tiled_attention = Primitive(
    "tiled_attention",
    172,
    _tiled_attention_rule,
    _tiled_attention,
    kind=Kind.PRODUCT,
    axes=axes.mixes_all,
    native_dtypes=CACHE_DTYPES,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    traced=False,
)
