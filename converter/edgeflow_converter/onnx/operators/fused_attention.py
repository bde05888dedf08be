"""ONNX Runtime's own attention operators, which published language models hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, norms
from edgeflow_converter.compose.rearranging import quotient, split
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value
from edgeflow_converter.onnx.operators.attention import in_heads, joined_heads
from edgeflow_converter.onnx.registry import handles


def _refuse(**given: Any) -> None:
    """For inputs and attributes that must be left out, or left at 0."""
    for name, value in given.items():
        if isinstance(value, Value) or value:
            raise ConversionError(f"its {name} is not supported")


def _rotated(x: Value, places: Value, cosines: Value, sines: Value, interleaved: int) -> Any:
    """x is [batch, heads, length, depth], and `places` broadcasts to [batch, length]."""
    cos, sin = (arrays.expand_dims(p.gather(table, places), 1) for table in (cosines, sines))
    half = arrays.size(cos, -1)
    if interleaved:
        first, second = (arrays.slice_axis(x, -1, start, half * 2, 2) for start in (0, 1))
    else:
        first, second = (arrays.slice_axis(x, -1, i * half, (i + 1) * half) for i in (0, 1))
    parts = [first * cos - second * sin, second * cos + first * sin]
    if interleaved:
        parts = [arrays.reshape(arrays.stack(parts, -1), [*arrays.sizes(first)[:3], half * 2])]
    return arrays.concatenate([*parts, arrays.slice_axis(x, -1, half * 2)], -1)


@handles("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Value,
    places: Value,
    cosines: Value,
    sines: Value,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Any:
    _refuse(is_packed_batching=is_packed_batching, scale=scale != 1)
    depth = arrays.size(cosines, 1) * 2
    heads = in_heads(x, num_heads or quotient(arrays.size(x, -1), depth))
    if places.ndim < 2:
        places = arrays.expand_dims(p.iota(arrays.size(heads, 2)), 0) + places
    y = _rotated(heads, places, cosines, sines, interleaved)
    return y if x.ndim == 4 else joined_heads(arrays.move_axis(y, 1, 2))


def _attended(q: Value, k: Value, v: Value, mask: Any, scale: float) -> Any:
    if not scale and not isinstance(q.shape[3], int):
        raise ConversionError("the depth of its heads is not fixed")
    scale = scale or arrays.size(q, 3) ** -0.5
    return joined_heads(p.attention(q, k, v, mask, scale=scale, heads_first=(1, 1, 1, 0)))


def _after(past: Value | None, x: Value) -> Any:
    return x if past is None else arrays.concatenate([past, x], 2)


def _is_earlier(q: Value, k: Value, window: int = -1) -> Any:
    """For each query, which keys are not after it. The queries are the last of the keys."""
    queries, keys = arrays.size(q, 2), arrays.size(k, 2)
    distance = arrays.expand_dims(p.iota(queries) + (keys - queries), 1) - p.iota(keys)
    return distance >= 0 if window < 0 else (distance >= 0) & (distance < window)


@handles("com.microsoft.GroupQueryAttention")
def group_query_attention(
    queries: Value,
    keys: Value | None,
    values: Value | None,
    past_keys: Value | None,
    past_values: Value | None,
    last_places: Value,
    total_length: Value,
    cosines: Value | None = None,
    sines: Value | None = None,
    places: Value | None = None,
    bias: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> Any:
    """The cache holds the past alone, with no room to spare, and all rows have one length."""
    _refuse(softcap=softcap, smooth_softmax=smooth_softmax == 1)
    counts = num_heads, kv_num_heads, kv_num_heads
    if keys is None or values is None:
        depth = quotient(arrays.size(queries, -1), sum(counts))
        queries, keys, values = split(queries, [depth * count for count in counts])
    q, k, v = map(in_heads, (queries, keys, values), counts)
    start = 0 if past_keys is None else arrays.size(past_keys, 2)
    if do_rotary and cosines is not None and sines is not None:
        if places is None:
            places = arrays.expand_dims(p.iota(arrays.size(q, 2)) + start, 0)
        q, k = (_rotated(x, places, cosines, sines, rotary_interleaved) for x in (q, k))
    k, v = _after(past_keys, k), _after(past_values, v)
    whole = p.equal(arrays.cast(last_places, np.int64) + 1, arrays.size(k, 2))
    allowed = p.check(
        _is_earlier(q, k, local_window_size),
        arrays.reduce(p.reduce_min, whole),
        message="the attention mask must be all ones, and as long as the past and the input",
    )
    mask = p.select(allowed, np.zeros((), q.dtype) if bias is None else bias, -np.inf)
    return _attended(q, k, v, mask, scale), k, v


def _mask(q: Value, k: Value, padding: Any, bias: Any, causal: int, fill: float) -> Any:
    """`padding` is each row's number of keys, or else 0 for each key that is left out."""
    mask = bias
    if padding is not None:
        if padding.ndim == 1:
            lengths = arrays.reshape(arrays.cast(padding, np.int64), [arrays.size(q, 0), 1])
            padding = p.iota(arrays.size(k, 2)) < lengths
        if padding.ndim > 3:
            raise ConversionError("a mask of four axes is not supported")
        kept = arrays.cast(arrays.expand_dims(padding, *range(1, 5 - padding.ndim)), bool)
        mask = norms.affine(p.select(kept, np.zeros((), q.dtype), fill), None, bias)
    if causal:
        mask = p.select(_is_earlier(q, k), np.zeros((), q.dtype) if mask is None else mask, -np.inf)
    return mask


@handles("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    queries: Value,
    keys: Value | None = None,
    values: Value | None = None,
    offsets: Value | None = None,
    padding: Value | None = None,
    bias: Value | None = None,
    past_keys: Value | None = None,
    past_values: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> Any:
    if keys is None or values is None:
        raise ConversionError("packed queries, keys and values are not supported")
    operands = [queries, keys, values]
    if offsets is not None:
        # Keys and values that come in heads have had theirs added.
        width = arrays.size(queries, -1)
        parts = split(offsets, [width, width, arrays.size(offsets, 0) - width * 2])
        operands = [x + part if x.ndim == 3 else x for x, part in zip(operands, parts, strict=True)]
    q, k, v = (in_heads(x, num_heads) for x in operands)
    k, v = _after(past_keys, k), _after(past_values, v)
    mask = _mask(q, k, padding, bias, unidirectional, mask_filter_value)
    return _attended(q, k, v, mask, scale), k, v


@handles("com.microsoft.Attention")
def projected_attention(
    x: Value,
    weights: Value,
    offsets: Value | None = None,
    padding: Value | None = None,
    past: Value | None = None,
    bias: Value | None = None,
    *,
    qkv_hidden_sizes: Sequence[int] = (),
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> Any:
    q, k, v = split(norms.affine(x @ weights, None, offsets), qkv_hidden_sizes or 3)
    cache = [None if past is None else p.gather(past, place) for place in (0, 1)]
    options: dict[str, Any] = {"mask_filter_value": mask_filter_value, "scale": scale}
    y, k, v = multi_head_attention(
        q,
        k,
        v,
        None,
        padding,
        bias,
        *cache,
        num_heads=num_heads,
        unidirectional=unidirectional,
        **options,
    )
    return y, arrays.stack([k, v]) if k.shape == v.shape else None
