"""Operators that pick or count elements by their values."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control, math, reductions, selection
from edgeflow_converter.importers.onnx.operands import choose, integer
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Array, Value


@handles("ArgMax")
def argmax(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    return reductions.argmax(x, axis, keepdims=bool(keepdims), last=bool(select_last_index))


@handles("ArgMin")
def argmin(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
    return reductions.argmin(x, axis, keepdims=bool(keepdims), last=bool(select_last_index))


@handles("TopK", ignores={"sorted": "0 allows any order, and so a sorted one"})
def top_k(
    x: Value, k: Value, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[Value, Value]:
    return reductions.top_k(x, integer(k), axis, largest=bool(largest))


@handles("NonZero")
def nonzero(x: Value) -> Value:
    return selection.nonzero(x, axis=0)


@handles("Compress")
def compress(x: Value, condition: Value, *, axis: int | None = None) -> Value:
    places = selection.true_indices(condition)
    return p.gather(selection.flatten(x), places) if axis is None else arrays.take(x, places, axis)


def _ascending(keys: Value) -> Value:
    return p.top_k(keys, arrays.size(keys, 0), largest=False)[1]


def _inverse(order: Value) -> Value:
    return p.scatter_nd(order, arrays.expand_dims(order, 1), p.iota(arrays.size(order, 0)))


@handles("Unique")
def unique(x: Value, *, axis: int | None = None, sorted: int = 1) -> tuple[Value, ...]:
    x, axis = (selection.flatten(x), 0) if axis is None else (x, axis)
    columns = arrays.move_axis(arrays.cast(x, np.uint8) if x.dtype == np.bool_ else x, axis, -1)
    *others, count = arrays.sizes(columns)
    columns = arrays.reshape(columns, [arrays.size_product(others), count])

    # Stable sorts, from the last element of each slice to its first, order the slices.
    def refine(order: Value, keys: Value) -> list[Value]:
        return [p.gather(order, _ascending(p.gather(keys, order)))]

    places = p.iota(count)
    (order,) = control.scan(refine, [places], [columns], reverse=True)
    current, previous = (p.gather(columns, i, axis=1) for i in (order, p.gather(order, places - 1)))
    fresh = arrays.reduce(p.reduce_max, math.not_equal(current, previous), 0) | p.equal(places, 0)
    starts = selection.true_indices(fresh)
    counts = arrays.slice_axis(arrays.pad(starts, [0], [1], count), 0, 1) - starts
    firsts = p.gather(order, starts)
    groups = p.gather(p.cumulate(arrays.cast(fresh, np.int64)) - 1, _inverse(order))
    if not sorted:
        seen = _ascending(firsts)
        firsts, counts = p.gather(firsts, seen), p.gather(counts, seen)
        groups = p.gather(_inverse(seen), groups)
    return arrays.take(x, firsts, axis), firsts, groups, counts


def _count_grams(rows: Value, grams: Array, gap: int) -> Value:
    """How often each row of `grams` occurs in each of `rows`, with its words `gap` apart."""
    length = grams.shape[1]
    starts = p.iota(p.maximum(arrays.size(rows, 1) - (length - 1) * gap, 0))
    windows = p.gather(rows, arrays.expand_dims(starts, 1, 2) + np.arange(length) * gap, axis=1)
    found = arrays.reduce(p.reduce_min, p.equal(windows, grams), 3)
    return arrays.reduce(p.reduce_sum, arrays.cast(found, np.float32), 1)


@handles("TfIdfVectorizer")
def count_grams(
    x: Value,
    *,
    mode: str,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    ngram_counts: Sequence[int],
    ngram_indexes: Sequence[int],
    pool_int64s: Sequence[int],
    weights: Sequence[float] = (),
) -> Value:
    rows = arrays.cast(arrays.expand_dims(x, 0) if x.ndim == 1 else x, np.int64)
    y = arrays.full([max(ngram_indexes) + 1, arrays.size(rows, 0)], 0, np.float32)
    slots = np.array(ngram_indexes, np.int64).reshape(-1, 1)
    for length, words in enumerate(np.split(np.array(pool_int64s), ngram_counts[1:]), 1):
        grams = words.reshape(-1, length)
        own, slots = np.split(slots, [len(grams)])
        if min_gram_length <= length <= max_gram_length and len(grams):
            for gap in range(1, max_skip_count + 2 if length > 1 else 2):
                counts = arrays.move_axis(_count_grams(rows, grams, gap), 1, 0)
                y = p.scatter_nd(y, own, counts, combine=p.Combine.ADD)
    capped = choose(mode, {"TF": False, "IDF": True, "TFIDF": False}, "mode")
    weighted = mode != "TF"
    y = arrays.move_axis(p.minimum(y, 1) if capped else y, 0, 1)
    y = y * np.array(weights, np.float32) if weighted and weights else y
    return arrays.squeeze(y, 0) if x.ndim == 1 else y
