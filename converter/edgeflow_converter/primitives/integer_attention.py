"""Attention whose two products are of int16. Opcodes 175 to 179."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir.facts import ONLY_FLOAT32, IntegerForm, Kind
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.types import FLOAT32, Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import require, unify_shapes

__all__ = ["rounded_attention"]

# Within these limits, every sum fits int32.
MOST_DEPTH, MOST_KEYS = 128, 1 << 16
_LARGEST_QUERY = _LARGEST_KEY = 4095
_LARGEST_VALUE, _LARGEST_WEIGHT, _ALL_WEIGHTS = 1900, 32767, 1 << 20
# A smaller size counts as this, so that its factor is finite.
_LEAST_SIZE = 1e-15


def _rule(queries: Typed, keys: Typed, values: Typed, *, scale: float) -> TensorType:
    """softmax(scale * queries @ keys.T) @ values, for [batch, length, heads, depth].

    Each query is rounded to whole steps of its largest size / 4095, and so are each head's keys.
    A head's values have 1900 steps. A query's weights are exp(score - its largest), and are rounded
    to steps of their sum / 2**20, or of 1 / 32767 if that is more. The products are summed exactly.
    """
    operands = queries, keys, values
    require(all(x.dtype == FLOAT32 for x in operands), "it takes float32")
    require(all(len(x.shape) == 4 for x in operands), "it takes tensors of four axes")
    batch, length, heads, depth = queries.shape
    unify_shapes(keys.shape, (batch, keys.shape[1], heads, depth), "the keys do not fit")
    unify_shapes(values.shape[:3], keys.shape[:3], "the values do not fit the keys")
    for size, most in (depth, MOST_DEPTH), (keys.shape[1], MOST_KEYS):
        require(not isinstance(size, int) or 0 < size <= most, f"{size} is not from 1 to {most}")
    return TensorType(FLOAT32, (batch, length, heads, values.shape[3]))


def _rounded(x: Array, largest: int, along: int | tuple[int, int]) -> Array:
    sizes = np.maximum(np.abs(x).max(along, keepdims=True, initial=0), _LEAST_SIZE)
    factors = np.float32(largest) / sizes.astype(FLOAT32)
    return np.asarray(np.rint(x.astype(FLOAT32) * factors) / factors.astype(np.float64))


def _reference(queries: Array, keys: Array, values: Array, *, scale: float) -> Array:
    q = _rounded(queries.swapaxes(1, 2), _LARGEST_QUERY, 3)
    k = _rounded(keys.swapaxes(1, 2), _LARGEST_KEY, (2, 3))
    v = _rounded(values.swapaxes(1, 2), _LARGEST_VALUE, (2, 3))
    scores = q @ k.swapaxes(2, 3) * scale
    weights = np.exp(scores - scores.max(3, keepdims=True))
    sums = weights.sum(3, keepdims=True)
    factors = np.minimum(_ALL_WEIGHTS / sums, _LARGEST_WEIGHT)
    y = np.rint(weights * factors) @ v / (factors * sums)
    return np.asarray(y, queries.dtype).swapaxes(1, 2)


rounded_attention = Primitive(
    "rounded_attention",
    175,
    _rule,
    _reference,
    kind=Kind.PRODUCT,
    axes=lambda node: dict.fromkeys(["queries", "keys", "values"], axes.only_batch(node.output)),
    native_dtypes=ONLY_FLOAT32,
    numpy_exact=False,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    traced=False,
)
