"""Histograms, distinct elements and order statistics."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, larger
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import as_type
from edgeflow_converter.ir import DType, Value

_WANTED = dict.fromkeys(
    ["return_inverse", "return_counts"], "a result that nothing reads is dropped"
)


def _totals(count: ValueSize, places: Value, amounts: Value) -> Value:
    zeros = arrays.full([count], 0, amounts.dtype)
    return p.scatter_nd(zeros, arrays.expand_dims(places, 1), amounts, combine=p.Combine.ADD)


@handles("histc")
def histogram(x: Value, bins: int, min: float, max: float) -> Value:
    """Equal bounds stand for the data's own range."""
    values = as_type(selection.flatten(x), x.dtype if x.dtype.kind == "f" else np.float64)
    low, high = as_type(min, values.dtype), as_type(max, values.dtype)
    if min == max:
        low, high = arrays.reduce(p.reduce_min, values), arrays.reduce(p.reduce_max, values)
        margin = as_type(p.equal(low, high), values.dtype)
        low, high = low - margin, high + margin
    places = functions.clip(as_type((values - low) * bins / (high - low), np.int64), 0, bins - 1)
    return _totals(bins, places, as_type((values >= low) & (values <= high), x.dtype))


@handles("bincount")
def count_integers(x: Value, weights: Value | None, minlength: ValueSize, result: DType) -> Value:
    places = as_type(x, np.int64)
    count = larger(arrays.reduce(p.reduce_max, places) + 1, minlength)
    return _totals(
        count, places, as_type(arrays.full_like(x, 1) if weights is None else weights, result)
    )


@handles("unique_consecutive", ignores=_WANTED)
def runs(x: Value) -> tuple[Value, Value, Value]:
    """The value of each run of equal elements, the run of each element, and the runs' lengths."""
    flat = selection.flatten(x)
    places = p.iota(arrays.size(flat, 0))
    starts = p.equal(places, 0) | functions.not_equal(flat, arrays.take(flat, places - 1))
    run, distinct = (
        p.cumulate(as_type(starts, np.int64)) - 1,
        arrays.take(flat, selection.true_indices(starts)),
    )
    lengths = _totals(arrays.size(distinct, 0), run, arrays.full_like(run, 1))
    return distinct, arrays.reshape(run, arrays.sizes(x)), lengths


@handles("_unique2", ignores=_WANTED | {"sorted": "either value allows a sorted result"})
def distinct(x: Value) -> tuple[Value, Value, Value]:
    flat = selection.flatten(x)
    ranked = as_type(flat, np.uint8) if x.dtype == np.bool_ else flat
    _, order = reductions.top_k(ranked, arrays.size(flat, 0), largest=False)
    values, run, lengths = runs(arrays.take(flat, order))
    return (
        values,
        arrays.reshape(_totals(arrays.size(flat, 0), order, run), arrays.sizes(x)),
        lengths,
    )


@handles("kthvalue.default")
def kth_smallest(x: Value, k: ValueSize, dim: int, keepdim: bool) -> list[Value]:
    last = np.array([-1] if keepdim else -1)
    return [arrays.take(y, last, dim) for y in reductions.top_k(x, k, dim, largest=False)]


@handles("median.dim")
def median_along(x: Value, dim: int, keepdim: bool) -> list[Value]:
    """The lower of two middle elements, or a NaN if there is one."""
    value, place = kth_smallest(x, quotient(arrays.size(x, dim) + 1, 2), dim, keepdim)
    largest = arrays.reduce(p.reduce_max, x, dim, keepdims=keepdim)
    has_nan = functions.is_nan(largest)
    return [
        p.select(has_nan, largest, value),
        p.select(has_nan, reductions.argmax(x, dim, keepdims=keepdim), place),
    ]


@handles("median.default")
def median(x: Value) -> Value:
    return median_along(selection.flatten(x), 0, False)[0]
