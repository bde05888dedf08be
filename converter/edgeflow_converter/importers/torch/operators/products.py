"""Matrix products and attention."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    norms,
    products,
    selection,
)
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
    is_number,
    range_length,
    scaled,
)
from edgeflow_converter.importers.torch.operators.activations import TRAINING_ADVICE
from edgeflow_converter.ir import Value, constant


@handles("matmul")
def matmul(x: Value, other: Value) -> Value:
    return products.matmul(x, other)


@handles("mm.default", "bmm.default")
def matrix_product(x: Value, mat2: Value) -> Value:
    return x @ mat2


@handles("linear")
def linear(x: Value, weight: Value, bias: Value | None) -> Value:
    columns = arrays.move_axis(weight, 0, -1)
    return norms.affine(products.matmul(x, columns), None, bias)


@handles("addmm.default")
def add_product(x: Value, mat1: Value, mat2: Value, beta: Number, alpha: Number) -> Value:
    product = scaled(mat1 @ mat2, alpha)
    # With a beta of 0, not even a NaN in x counts.
    return product if is_number(beta, 0) else product + scaled(x, beta)


@handles("baddbmm.default")
def add_products(x: Value, batch1: Value, batch2: Value, beta: Number, alpha: Number) -> Value:
    return add_product(x, batch1, batch2, beta, alpha)


@handles("einsum", ignores={"path": "it only orders the products"})
def einsum(equation: str, tensors: Sequence[Value]) -> Value:
    return products.einsum(equation, *tensors)


@handles("_grouped_mm", "transformers::grouped_mm_fallback")
def grouped_product(
    x: Value, offs: Value | None, mat2: Value | None = None, weight: Value | None = None
) -> Value:
    """A mixture of experts: each group of rows, which ends at one of `offs`, has its matrix."""
    matrices = weight if mat2 is None else mat2
    if (
        offs is None
        or matrices is None
        or (x.ndim, matrices.ndim) != (2, 3)
        or not isinstance(matrices.shape[0], int)
    ):
        raise ConversionError("it takes rows with their offsets, and a fixed number of matrices")
    ends = [as_type(arrays.take(offs, group), np.int64) for group in range(matrices.shape[0])]
    parts = [
        arrays.slice_axis(x, 0, start, end) @ arrays.take(matrices, group)
        for group, (start, end) in enumerate(pairwise([as_type(0, np.int64), *ends]))
    ]
    # Rows after the last offset belong to no group.
    rows, columns = arrays.size(x, 0), arrays.size(matrices, 2)
    y = arrays.pad(arrays.concatenate(parts, 0), [0, 0], [rows - ends[-1], 0])
    return arrays.reshape(y, [rows, columns])


def _without_repeats(mask: Value) -> Value:
    """A smaller bool mask that broadcasts to this one, and so is faster to make and to read.

    transformers spreads a mask of keys over the queries as `(arange(queries) >= 0) & mask`.
    """
    if broadcast := mask.made_by(p.broadcast):
        return _without_repeats(broadcast.operands.x)
    if both := mask.made_by(p.bitwise_and):
        return reduce(p.bitwise_and, map(_without_repeats, both.inputs))
    if (comparison := mask.made_by(p.less_equal)) and range_length(
        comparison.operands.y
    ) is not None:
        lowest = comparison.operands.x.array
        if lowest is not None and (lowest <= 0).all():
            return constant(True)
    return mask


def _in_four_axes(x: Value, leading: Sequence[ValueSize]) -> Value:
    """As [batch, heads, rows, columns], where the batch is all of the axes `leading`."""
    x = arrays.expand_dims(x, *range(len(leading) + 3 - x.ndim))
    inner = arrays.sizes(x)[-3:]
    if len(leading) == 1:
        return x
    return arrays.reshape(
        arrays.broadcast(x, [*leading, *inner]), [arrays.size_product(leading), *inner]
    )


def _broadcast_leading(x: Value, others: Sequence[Value], kept: int) -> Value:
    """x, broadcast against the others along all but the last `kept` axes."""
    for other in others:
        if other.shape[:-kept] != x.shape[:-kept]:
            x = arrays.broadcast(x, [*arrays.sizes(other)[:-kept], *[1] * min(kept, other.ndim)])
    return x


@handles("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None,
    dropout_p: float,
    is_causal: bool,
    scale: Number | None,
    enable_gqa: bool,
) -> Value:
    if dropout_p:
        raise ConversionError(f"it drops weights at random, so {TRAINING_ADVICE}")
    # Keys and values may have fewer heads than the queries, and the primitive shares them.
    query = _broadcast_leading(
        query, [key, value], 3 if enable_gqa or key.shape[-3:-2] == (1,) else 2
    )
    key = _broadcast_leading(_broadcast_leading(key, [query], 3), [value], 2)
    value = _broadcast_leading(value, [key], 2)
    zero, mask = np.zeros((), query.dtype), attn_mask
    if mask is not None and mask.dtype == np.bool_:
        mask = p.select(_without_repeats(mask), zero, -np.inf)
    if is_causal:
        is_seen = selection.diagonals(arrays.size(query, -2), arrays.size(key, -2)) <= 0
        mask = p.select(is_seen, zero if mask is None else mask, -np.inf)
    if scale is None:
        scale = arrays.size(query, -1)
        scale = 1 / p.sqrt(as_type(scale, query.dtype)) if isinstance(scale, Value) else scale**-0.5
    if isinstance(scale, Value):
        query, scale = scaled(query, scale), 1.0
    leading = arrays.sizes(query)[:-3] or [1]
    y = p.attention(
        *(_in_four_axes(x, leading) for x in (query, key, value)),
        None if mask is None else _in_four_axes(as_type(mask, query.dtype), leading),
        scale=scale,
        heads_first=(1, 1, 1, 1),
        zero_masked_rows=True,
    )
    return (
        y
        if query.ndim == 4
        else arrays.reshape(y, [*arrays.sizes(query)[:-1], arrays.size(value, -1)])
    )
