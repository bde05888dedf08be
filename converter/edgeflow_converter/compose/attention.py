"""Attention in the forms that its primitive lacks, and rotary positions.

Queries, keys and values are [batch, heads, length, depth]. A mask is added to the scores.
"""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, math, norms
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.ir import AnyOperand, Operand


def capped_attention(
    queries: AnyOperand,
    keys: AnyOperand,
    values: AnyOperand,
    mask: Operand | None,
    *,
    scale: float,
    cap: float,
) -> AnyOperand:
    """With each score squashed into (-cap, cap) by a tanh, before the mask is added."""
    batch, heads, length, depth = arrays.sizes(queries)
    _, key_heads, key_count, value_depth = arrays.sizes(values)
    # Query heads that share their keys become rows of one product, so that no key is copied.
    grouped = [batch, key_heads, quotient(heads, key_heads) * length]
    scores = p.matmul(arrays.reshape(queries, [*grouped, depth]), keys, transpose_b=True)
    scores = arrays.reshape(scores, [batch, heads, length, key_count])
    scores = norms.affine(math.tanh(scores * (scale / cap)), cap, mask)
    # A query that sees no key gives zeros, as with the primitive's `zero_masked_rows`.
    is_blind = p.equal(p.reduce_max(scores, [-1]), float("-inf"))
    weights = arrays.reshape(p.select(is_blind, 0, p.softmax(scores)), [*grouped, key_count])
    return arrays.reshape(weights @ values, [batch, heads, length, value_depth])


def with_sinks(
    keys: AnyOperand, values: AnyOperand, mask: AnyOperand, sinks: AnyOperand
) -> tuple[AnyOperand, AnyOperand, AnyOperand]:
    """Attention sinks: one more key, which takes a share of the softmax and has a value of zero.

    Its score is the entry of `sinks` for the query's head.
    """
    keys, values = (arrays.pad(x, [0, 0, 0, 0], [0, 0, 1, 0]) for x in (keys, values))
    is_sink = p.equal(p.iota(arrays.size(keys, 2)), arrays.size(mask, -1))
    widened = arrays.pad(mask, [0, 0, 0, 0], [0, 0, 0, 1])
    return keys, values, arrays.where(is_sink, arrays.expand_dims(sinks, 1, 2), widened)


def rotate(x: AnyOperand, cosines: Operand, sines: Operand, *, interleaved: bool) -> AnyOperand:
    """Rotary position embedding: each angle rotates one pair of features. Any others pass through.

    A pair is two neighbours if `interleaved`, and else one feature from each half.
    """
    pairs = arrays.size(cosines, -1)
    if interleaved:
        first = arrays.slice_axis(x, -1, 0, pairs * 2, step=2)
        second = arrays.slice_axis(x, -1, 1, pairs * 2, step=2)
    else:
        first, second = (arrays.slice_axis(x, -1, i * pairs, (i + 1) * pairs) for i in (0, 1))
    parts = [first * cosines - second * sines, second * cosines + first * sines]
    if interleaved:
        parts = [arrays.reshape(arrays.stack(parts, -1), [*arrays.sizes(first)[:-1], pairs * 2])]
    return arrays.concatenate([*parts, arrays.slice_axis(x, -1, pairs * 2)], -1)
