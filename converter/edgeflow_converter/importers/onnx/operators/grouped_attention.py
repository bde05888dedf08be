"""ONNX Runtime's GroupQueryAttention and RotaryEmbedding, which published language models hold.

Where their schemas leave something open, they do what ONNX Runtime's kernels for the CPU do.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.attention import rotate, with_sinks
from edgeflow_converter.compose.past_attention import appended, masked_attention, position_mask
from edgeflow_converter.compose.rearranging import quotient, split
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of, larger
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import integer, refuse
from edgeflow_converter.importers.onnx.operators.attention import in_heads, joined_heads, scale_for
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value
from edgeflow_converter.ir.types import FLOAT32


def _rotated(x: Value, positions: Value, cosines: Value, sines: Value, interleaved: int) -> Value:
    """x is [batch, heads, length, depth], and `positions` broadcasts to [batch, length]."""
    cos, sin = (arrays.expand_dims(p.gather(table, positions), 1) for table in (cosines, sines))
    return rotate(x, cos, sin, interleaved=bool(interleaved))


def _in_rows_of(table: Value, width: int) -> Value:
    """ONNX Runtime steps through a table by the number of pairs that it turns, not by its rows."""
    if table.shape[1] == width:
        return table
    rows = arrays.size(table, 0)
    used = arrays.slice_axis(selection.flatten(table), 0, 0, rows * width)
    return arrays.reshape(used, [rows, width])


@handles("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    x: Value,
    positions: Value,
    cosines: Value,
    sines: Value,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Value:
    refuse(is_packed_batching=is_packed_batching, scale=scale != 1)
    if rotary_embedding_dim:
        if not num_heads and x.ndim == 3:
            raise ConversionError("rotary_embedding_dim needs num_heads")
        cosines, sines = (_in_rows_of(each, rotary_embedding_dim // 2) for each in (cosines, sines))
    heads = in_heads(x, num_heads or quotient(arrays.size(x, -1), arrays.size(cosines, 1) * 2))
    if positions.ndim < 2:
        positions = arrays.expand_dims(p.iota(arrays.size(heads, 2)), 0) + positions
    y = _rotated(heads, positions, cosines, sines, interleaved)
    return y if x.ndim == 4 else joined_heads(arrays.move_axis(y, 1, 2))


def _padding_mask(lengths: Value, key_count: ValueSize, bias: Value | None) -> Value:
    """Hides what follows each row's length, and adds the bias to the rest."""
    is_token = p.iota(key_count) < arrays.expand_dims(lengths, 1, 3)
    if bias is None:
        return p.select(is_token, np.float32(0), -np.inf)
    spare = larger(key_count - arrays.size(bias, 3), 0)
    bias = arrays.slice_axis(arrays.pad(bias, [0] * 4, [0, 0, 0, spare]), 3, 0, key_count)
    return p.select(is_token, arrays.cast(bias, FLOAT32), -np.inf)


@handles(
    "com.microsoft.GroupQueryAttention",
    ignores={
        **dict.fromkeys(
            ("k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon"),
            "it concerns the norms of queries and keys, which are refused",
        ),
        "kv_cache_bit_width": "it concerns a quantized cache, which is refused",
    },
)
def group_query_attention(
    queries: Value,
    keys: Value | None,
    values: Value | None,
    past_keys: Value | None,
    past_values: Value | None,
    last_positions: Value,
    total_length: Value,
    cosines: Value | None = None,
    sines: Value | None = None,
    position_ids: Value | None = None,
    bias: Value | None = None,
    sinks: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm_weight: Value | None = None,
    k_norm_weight: Value | None = None,
    query_seqlens: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: float | None = None,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: float | None = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
) -> tuple[Value, Value, Value]:
    """Each row of the batch has its own length. Padding follows it, in a prompt as in the cache."""
    refuse(k_quant_type=k_quant_type != "NONE", v_quant_type=v_quant_type != "NONE")
    refuse(k_scale=k_scale, v_scale=v_scale, sliding_window_cache=sliding_window_cache)
    refuse(q_norm_weight=q_norm_weight, k_norm_weight=k_norm_weight)
    refuse(qk_output=qk_output, query_seqlens=query_seqlens)
    refuse(local_window_size=local_window_size == 0)
    head_counts = num_heads, kv_num_heads, kv_num_heads
    if keys is None or values is None:
        depth = quotient(arrays.size(queries, -1), sum(head_counts))
        queries, keys, values = split(queries, [depth * count for count in head_counts])
    q, k, v = map(in_heads, (queries, keys, values), head_counts)

    batch, _, query_count, _ = arrays.sizes(q)
    added, total = arrays.size(k, 2), integer(total_length)
    room = 0 if past_keys is None else arrays.size(past_keys, 2)
    lengths = arrays.reshape(arrays.cast(last_positions, np.int64), [batch, 1]) + 1
    is_prompt = p.equal(total, query_count)
    kept = p.select(is_prompt & p.less(0, added), 0, lengths - added)
    fits = (kept >= 0) & (kept <= room) & (lengths <= larger(total, room))
    kept = p.check(
        kept,
        arrays.reduce(p.reduce_min, fits) & p.less_equal(total, room + added),
        message="the attention mask does not fit the lengths of the past and the input",
    )
    steps = arrays.expand_dims(p.iota(query_count), 0)
    positions = p.select(is_prompt, 0, lengths - query_count) + steps

    angles: list[Value] = []
    if do_rotary:
        if cosines is None or sines is None:
            raise ConversionError("do_rotary needs cos_cache and sin_cache")
        turns = positions
        if position_ids is not None:
            # Of a prompt's ids only the first counts, as the start of every row.
            start = p.gather(selection.flatten(position_ids), 0)
            turns = p.select(is_prompt, start + steps, position_ids)
        angles = [arrays.cast(p.gather(table, turns), FLOAT32) for table in (cosines, sines)]
    if smooth_softmax == 1 and sinks is None:
        sinks = arrays.full([1], 0, FLOAT32)
    key_count = added if past_keys is None else larger(total, room)
    mask = _padding_mask(lengths, key_count, bias)
    dtype, interleaved = q.dtype, bool(rotary_interleaved)
    scale, cap, window = scale or scale_for(q), max(softcap, 0.0), max(local_window_size, 0)
    q, k, v = (arrays.cast(x, FLOAT32) for x in (q, k, v))

    # A layer that shares another's cache brings no keys.
    brings_keys = dim_of(added) == dim_of(query_count)
    if past_keys is not None and brings_keys and sinks is None:
        y, present_keys, present_values = p.cached_attention(
            past_keys,
            past_values,
            *(arrays.move_axis(x, 1, 2) for x in (q, k, v)),
            *(angles or (None, None)),
            mask,
            arrays.squeeze(kept, 1),
            total,
            scale=scale,
            cap=cap,
            causal=bool(causal),
            window=window,
            interleaved=interleaved,
        )
        return arrays.cast(joined_heads(y), dtype), present_keys, present_values

    if angles:
        angles = [arrays.expand_dims(each, 1) for each in angles]
        q = rotate(q, *angles, interleaved=interleaved)
        k = rotate(k, *(arrays.slice_axis(x, 2, 0, added) for x in angles), interleaved=interleaved)
    present_keys, present_values = (
        arrays.cast(new, dtype) if past is None else appended(past, new, kept, key_count)
        for past, new in ((past_keys, k), (past_values, v))
    )
    k, v = (arrays.cast(x, FLOAT32) for x in (present_keys, present_values))
    mask = position_mask(mask, positions, key_count, causal=bool(causal), window=window)
    if sinks is not None:
        k, v, mask = with_sinks(k, v, mask, arrays.cast(sinks, FLOAT32))
    y = masked_attention(q, k, v, mask, scale=scale, cap=cap)
    return arrays.cast(joined_heads(y), dtype), present_keys, present_values
