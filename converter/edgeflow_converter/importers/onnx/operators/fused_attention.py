"""The attention operators that ONNX Runtime's optimizers and its quantizer write.

Where their schemas leave something open, they do what ONNX Runtime's kernels for the CPU do.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Required, TypedDict, Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, norms
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import refuse
from edgeflow_converter.importers.onnx.operators.attention import (
    in_heads,
    joined_heads,
    scale_for,
    with_past,
)
from edgeflow_converter.importers.onnx.operators.quantized import real
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import DType, Value


def _within_bounds(bounds: Value, batch: ValueSize, key_count: ValueSize) -> Value:
    """`bounds` has the rows' ends, and then their starts if it is twice the batch's size."""
    bounds, rows = arrays.cast(bounds, np.int64), arrays.expand_dims(p.iota(batch), 1)
    has_starts = p.equal(arrays.size(bounds, 0), batch * 2)
    starts = p.select(has_starts, p.gather(bounds, rows + p.select(has_starts, batch, 0)), 0)
    slots = p.iota(key_count)
    return (slots >= starts) & (slots < p.gather(bounds, rows))


def _padding_mask(padding: Value, keys: Value, fill: float) -> Value:
    """`padding` is a vector of bounds, or else is positive for each key that is not padding."""
    if padding.ndim > 3:
        raise ConversionError("a mask of four axes is not supported")
    batch, _, key_count, _ = arrays.sizes(keys)
    counts = _within_bounds(padding, batch, key_count) if padding.ndim == 1 else padding > 0
    if np.isfinite(fill):
        # In float16 it would become -inf, and a row of nothing but padding NaN.
        fill = max(fill, _lowest(keys.dtype))
    counts = arrays.expand_dims(counts, *range(1, 5 - counts.ndim))
    return p.select(counts, np.zeros((), keys.dtype), fill)


def _lowest(dtype: DType) -> float:
    return float(np.finfo(dtype).min)


def _causal_mask(query_count: ValueSize, key_count: ValueSize, past_count: ValueSize) -> Value:
    """The first query is at the first key after the past. The last query sees every key.

    The second rule follows from the first, unless there are more new keys than queries.
    """
    queries = arrays.expand_dims(p.iota(query_count), 1)
    return (p.iota(key_count) <= queries + past_count) | p.equal(queries, query_count - 1)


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
    past_sequence_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Value, Value, Value]:
    refuse(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
    if keys is None or values is None:
        raise ConversionError("packed queries, keys and values are not supported")
    operands = [queries, keys, values]
    if offsets is not None:
        # Keys and values that come in heads have had theirs added.
        width = arrays.size(queries, -1)
        parts = split(offsets, [width, width, arrays.size(offsets, 0) - width * 2])
        operands = [x + part if x.ndim == 3 else x for x, part in zip(operands, parts, strict=True)]
    q, k, v = (in_heads(x, num_heads) for x in operands)
    past_count: ValueSize = 0
    if past_keys is not None:
        past_count = arrays.size(past_keys, 2)
        k, v = with_past(k, v, past_keys, past_values)
    mask = None if padding is None else _padding_mask(padding, k, mask_filter_value)
    if unidirectional:
        visible = _causal_mask(arrays.size(q, 2), arrays.size(k, 2), past_count)
        mask = p.select(visible, np.zeros((), q.dtype) if mask is None else mask, _lowest(q.dtype))
    mask = bias if mask is None else norms.affine(mask, None, bias)
    y = p.attention(q, k, v, mask, scale=scale or scale_for(q), heads_first=(1, 1, 1, 0))
    return joined_heads(y), k, v


@handles(
    "com.microsoft.Attention",
    ignores={"rotary_embedding_dim": "it concerns do_rotary, which is refused"},
)
def projected_attention(
    x: Value,
    weights: Value,
    offsets: Value | None = None,
    padding: Value | None = None,
    past: Value | None = None,
    bias: Value | None = None,
    past_sequence_length: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Sequence[int] = (),
    rotary_embedding_dim: int = 0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> tuple[Value, Value | None]:
    refuse(do_rotary=do_rotary, past_present_share_buffer=past_present_share_buffer)
    q, k, v = split(norms.affine(x @ weights, None, offsets), qkv_hidden_sizes or 3)
    y, k, v = multi_head_attention(
        q,
        k,
        v,
        padding=padding,
        bias=bias,
        past_keys=None if past is None else p.gather(past, 0),
        past_values=None if past is None else p.gather(past, 1),
        past_sequence_length=past_sequence_length,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    return y, arrays.stack([k, v]) if k.shape == v.shape else None


class _ProjectedAttributes(TypedDict, total=False):
    """Those of `projected_attention`."""

    num_heads: Required[int]
    do_rotary: int
    mask_filter_value: float
    past_present_share_buffer: int
    qkv_hidden_sizes: Sequence[int]
    rotary_embedding_dim: int
    scale: float
    unidirectional: int


@handles(
    "com.microsoft.QAttention",
    passes_to=[projected_attention],
    ignores={"rotary_embedding_dim": "it concerns do_rotary, which is refused"},
)
def quantized_attention(
    x: Value,
    weights: Value,
    offsets: Value,
    x_scale: Value,
    weights_scale: Value,
    padding: Value | None = None,
    x_zero: Value | None = None,
    weights_zero: Value | None = None,
    past: Value | None = None,
    **options: Unpack[_ProjectedAttributes],
) -> tuple[Value, Value | None]:
    x = arrays.cast(real(x, x_scale, x_zero), offsets.dtype)
    weights = arrays.cast(real(weights, weights_scale, weights_zero), offsets.dtype)
    return projected_attention(x, weights, offsets, padding, past, **options)
