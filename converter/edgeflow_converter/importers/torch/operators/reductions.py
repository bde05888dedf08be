"""Operators that combine or rank the elements along axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    norms,
    reductions,
    selection,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    as_type,
    with_an_axis,
)
from edgeflow_converter.ir import DType, Primitive, Value

# None or an empty list stands for all the axes.
Axes: TypeAlias = int | Sequence[int] | None


def _axes(x: Value, dim: Axes) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim
    return list(listed if listed and x.ndim else range(x.ndim))


def _reduce(
    reduction: Primitive, x: Value, result: DType, dim: Axes = None, keepdim: bool = False
) -> Value:
    # A sum or product of bools is their `any` or `all`.
    counts_bools = result == np.bool_ and reduction in (p.reduce_sum, p.reduce_product)
    x = as_type(as_type(x, result), np.int64 if counts_bools else result)
    return as_type(arrays.reduce(reduction, x, _axes(x, dim), keepdims=keepdim), result)


handles("sum")(partial(_reduce, p.reduce_sum))
handles("mean")(partial(_reduce, p.reduce_mean))
handles("prod")(partial(_reduce, p.reduce_product))
handles("amax", "max.default")(partial(_reduce, p.reduce_max))
handles("amin", "min.default")(partial(_reduce, p.reduce_min))


def _logical(
    reduction: Primitive, x: Value, result: DType, dim: Axes = None, keepdim: bool = False
) -> Value:
    """Here an empty list of axes reduces none."""
    axes = [] if dim is not None and not isinstance(dim, int) and not dim else _axes(x, dim)
    return as_type(arrays.reduce(reduction, as_type(x, np.bool_), axes, keepdims=keepdim), result)


handles("any")(partial(_logical, p.reduce_max))
handles("all")(partial(_logical, p.reduce_min))


@handles("var_mean.correction")
def variance_and_mean(
    x: Value, dim: Axes, correction: float | None, keepdim: bool
) -> tuple[Value, Value]:
    axes = _axes(x, dim)
    mean, biased = norms.moments(x, axes, keepdims=keepdim)
    if correction == 0:
        return biased, mean
    count = as_type(arrays.size_product([arrays.size(x, axis) for axis in axes]), x.dtype)
    freedom = p.maximum(count - (1 if correction is None else correction), 0)
    return biased * (count / freedom), mean


@handles("var.correction")
def variance(x: Value, dim: Axes, correction: float | None, keepdim: bool) -> Value:
    return variance_and_mean(x, dim, correction, keepdim)[0]


@handles("var.dim")
def variance_with_flag(x: Value, dim: Axes, unbiased: bool, keepdim: bool) -> Value:
    return variance(x, dim, int(unbiased), keepdim)


@handles("std.correction")
def deviation(x: Value, dim: Axes, correction: float | None, keepdim: bool) -> Value:
    return p.sqrt(variance(x, dim, correction, keepdim))


@handles("std_mean.correction")
def deviation_and_mean(
    x: Value, dim: Axes, correction: float | None, keepdim: bool
) -> tuple[Value, Value]:
    squared, mean = variance_and_mean(x, dim, correction, keepdim)
    return p.sqrt(squared), mean


@handles("logsumexp.default")
def log_sum_exp(x: Value, dim: Axes, keepdim: bool, result: DType) -> Value:
    y = reductions.log_sum_exp(as_type(x, result), _axes(x, dim))
    return y if keepdim else arrays.squeeze(y, *_axes(x, dim))


@handles("linalg_vector_norm")
def vector_norm(x: Value, ord: float, dim: Axes, keepdim: bool, result: DType) -> Value:
    x = as_type(x, result)
    total = partial(_reduce, p.reduce_sum, result=result, dim=dim, keepdim=keepdim)
    if math.isinf(ord):
        return _reduce(p.reduce_max if ord > 0 else p.reduce_min, abs(x), result, dim, keepdim)
    if ord == 0:
        return total(functions.not_equal(x, 0))
    if ord == 2:
        return p.sqrt(total(x * x))
    return total(abs(x)) if ord == 1 else total(abs(x) ** ord) ** (1 / ord)


@handles("_cdist_forward", ignores={"compute_mode": "it chooses between two ways to round"})
def distances(x1: Value, x2: Value, p: float) -> Value:
    differences = arrays.expand_dims(x1, -2) - arrays.expand_dims(x2, -3)
    return vector_norm(differences, p, -1, False, x1.dtype)


@handles("_pdist_forward")
def distances_within(x: Value, p: float) -> Value:
    count = arrays.size(x, 0)
    pairs = selection.true_indices(selection.diagonals(count, count) > 0)
    return arrays.take(selection.flatten(distances(x, x, p)), pairs)


def _cumulate(product: bool, x: Value, dim: int, result: DType) -> Value:
    x = as_type(x, result)
    return reductions.cumulate(x, dim, product=product) if x.ndim else x


handles("cumsum.default")(partial(_cumulate, False))
handles("cumprod.default")(partial(_cumulate, True))


@handles("topk", ignores={"sorted": "the results are always in order, which either value allows"})
def top_k(x: Value, k: ValueSize, dim: int, largest: bool) -> tuple[Value, Value]:
    if not x.ndim:
        return x, as_type(0, np.int64)
    ranked = as_type(x, np.uint8) if x.dtype == np.bool_ else x
    values, indices = reductions.top_k(ranked, k, dim, largest=largest)
    return as_type(values, x.dtype), indices


@handles("sort.default", "sort.stable", ignores={"stable": "the sort is always stable"})
def sort(x: Value, dim: int, descending: bool) -> tuple[Value, Value]:
    return top_k(x, arrays.size(with_an_axis(x), dim), dim, descending)


def _place_of_extreme(largest: bool, x: Value, dim: int | None, keepdim: bool) -> Value:
    if dim is None or not x.ndim:
        place = _place_of_extreme(largest, selection.flatten(x), 0, False)
        return arrays.reshape(place, [1] * x.ndim) if keepdim else place
    if x.dtype.kind == "f" and not largest:
        # PyTorch's minimum is a NaN if there is one, and `top_k` takes NaN as the largest.
        return reductions.argmax(-x, dim, keepdims=keepdim)
    return reductions.argmax(x, dim, keepdims=keepdim, largest=largest)


def _extreme(largest: bool, x: Value, dim: int, keepdim: bool) -> tuple[Value, Value]:
    values = _reduce(p.reduce_max if largest else p.reduce_min, x, x.dtype, dim, keepdim)
    return values, _place_of_extreme(largest, x, dim, keepdim)


handles("argmax")(partial(_place_of_extreme, True))
handles("argmin")(partial(_place_of_extreme, False))
handles("max.dim")(partial(_extreme, True))
handles("min.dim")(partial(_extreme, False))
