"""Scaled dot-product attention, as the one primitive where it can be."""

from __future__ import annotations

from types import NotImplementedType

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, larger
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.ir import Value


def in_heads(x: Value, heads: ValueSize | None) -> Value:
    """As [batch, heads, length, depth]."""
    if x.ndim == 4:
        return x
    if heads is None or (isinstance(heads, int) and heads == 0):
        raise ConversionError("inputs of three axes need q_num_heads and kv_num_heads")
    *leading, width = arrays.sizes(x)
    return arrays.move_axis(arrays.reshape(x, [*leading, heads, quotient(width, heads)]), 2, 1)


def joined_heads(x: Value) -> Value:
    """From [batch, length, heads, depth]."""
    batch, length, heads, depth = arrays.sizes(x)
    return arrays.reshape(x, [batch, length, heads * depth])


def with_past(
    keys: Value, values: Value, past_keys: Value, past_values: Value | None
) -> tuple[Value, Value]:
    if past_values is None:
        raise ConversionError("it has past keys, but no past values")
    return arrays.concatenate([past_keys, keys], 2), arrays.concatenate([past_values, values], 2)


def scale_for(queries: Value) -> float:
    """The usual factor of the scores."""
    depth = queries.shape[3]
    if not isinstance(depth, int):
        raise ConversionError("the depth of its heads is not fixed")
    return float(depth**-0.5)


def _bias(mask: Value, keys: Value) -> Value:
    """A mask as what it adds to the scores. Keys beyond its end are left out."""
    if mask.dtype == np.bool_:
        mask = p.select(mask, np.zeros((), keys.dtype), -np.inf)
    mask, zeros = arrays.cast(mask, keys.dtype), [0] * mask.ndim
    if mask.shape[-1] == keys.shape[2]:
        return mask
    missing = larger(arrays.size(keys, 2) - arrays.size(mask, -1), 0)
    return arrays.pad(mask, zeros, [*zeros[1:], missing], -np.inf)


@handles(
    "Attention",
    ignores={"qk_matmul_output_mode": "a node with that output is left to ONNX's function body"},
)
def attention(
    queries: Value,
    keys: Value,
    values: Value,
    mask: Value | None = None,
    past_keys: Value | None = None,
    past_values: Value | None = None,
    key_counts: Value | None = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int | None = None,
    left_window_size: int = -1,
    q_num_heads: int | None = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int | None = None,
    site: Site,
) -> tuple[Value, Value, Value] | NotImplementedType:
    q, k, v = map(in_heads, (queries, keys, values), (q_num_heads, kv_num_heads, kv_num_heads))
    unusual = softcap or site.wants(3) or softmax_precision == TensorProto.DOUBLE
    if unusual or v.dtype != q.dtype or (scale is None and not isinstance(q.shape[3], int)):
        return NotImplemented
    # The place among the keys of each query.
    places = arrays.expand_dims(p.iota(arrays.size(q, 2)), 1)
    if past_keys is not None:
        places = places + arrays.size(past_keys, 2)
        k, v = with_past(k, v, past_keys, past_values)
    columns, conditions = p.iota(arrays.size(k, 2)), []
    present_keys = k
    if key_counts is not None:
        counts = arrays.expand_dims(key_counts, 1, 2, 3)
        places = places + (counts - arrays.size(q, 2))
        conditions.append(columns < counts)
        # The unused part of a cache may hold NaN, which adding -inf would not hide.
        k = p.select(arrays.expand_dims(columns, 1) < counts, k, 0)
    if is_causal or right_window_size >= 0:
        conditions.append(columns <= (places if is_causal else places + right_window_size))
    if left_window_size >= 0:
        conditions.append(columns >= places - left_window_size)
    bias = None if mask is None else _bias(mask, k)
    for allowed in conditions:
        bias = p.select(allowed, np.zeros((), q.dtype) if bias is None else bias, -np.inf)
    y = p.attention(
        q,
        k,
        v,
        bias,
        scale=scale_for(q) if scale is None else scale,
        heads_first=(1, 1, 1, int(queries.ndim == 4)),
        zero_masked_rows=True,
    )
    return joined_heads(y) if queries.ndim == 3 else y, present_keys, v
