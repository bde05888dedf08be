"""Reductions, running sums, and picking elements by their values."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.reductions import argmax, argmin, cumulate
from edgeflow_converter.compose.selection import nonzero, true_indices
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import TYPE_OPTIONS, Operands, handles
from edgeflow_converter.ir import Array, Value, constant_of

Reduction: TypeAlias = Callable[[Value, Value | Array], Value]


def fixed(x: Value, what: str) -> list[int]:
    """The elements of an operand that must be known at conversion, since a rank depends on it."""
    array = constant_of(x)
    if array is None:
        raise OperandError(f"{what} must be constant")
    return [int(element) for element in array.flat]


def fixed_axis(axis: Value, x: Value) -> int:
    (only,) = fixed(axis, "the axis")
    return arrays.axis_of(only, x.ndim)


def _mean(x: Value, axes: Value | Array) -> Value:
    if x.dtype.kind == "f":
        return p.reduce_mean(x, axes)
    total = p.reduce_sum(arrays.cast(x, np.int64), axes)
    count = arrays.size_product(arrays.sizes(x))
    return total / p.divide(count, arrays.size_product(arrays.sizes(total)))


def _reduction(function: Reduction) -> Callable[..., Value]:
    def handler(x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
        if x.ndim == 0:
            return x
        if keep_dims and constant_of(axes) is None:
            return function(x, arrays.size_vector(arrays.reshape(axes, [-1])))
        return arrays.reduce(function, x, fixed(axes, "the axes"), keepdims=keep_dims)

    return handler


handles("MEAN")(_reduction(_mean))
handles("SUM")(_reduction(p.reduce_sum))
handles("REDUCE_PROD")(_reduction(p.reduce_product))
handles("REDUCE_MAX", "REDUCE_ANY", operands=Operands.MOVED)(_reduction(p.reduce_max))
handles("REDUCE_MIN", "REDUCE_ALL", operands=Operands.MOVED)(_reduction(p.reduce_min))


handles("ARG_MAX", operands=Operands.STORED, ignores=TYPE_OPTIONS)(
    lambda x, axis: argmax(x, fixed_axis(axis, x))
)
handles("ARG_MIN", operands=Operands.STORED, ignores=TYPE_OPTIONS)(
    lambda x, axis: argmin(x, fixed_axis(axis, x))
)
handles("WHERE")(lambda x: nonzero(x))


@handles("TOPK_V2")
def top_k(x: Value, k: Value) -> tuple[Value, ...]:
    return p.top_k(x, arrays.cast(arrays.reshape(k, []), np.int64))


@handles("CUMSUM")
def cumsum(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return cumulate(x, fixed_axis(axis, x), exclusive=exclusive, reverse=reverse)


@handles("UNIQUE", ignores=TYPE_OPTIONS)
def unique(x: Value) -> tuple[Value, Value]:
    """The distinct elements in order of first appearance, and each element's place among them."""
    count = arrays.size(x, 0)
    ordered, origins = p.top_k(x, count, largest=False)
    steps = p.iota(count)
    starts = p.equal(steps, 0) | ~p.equal(ordered, p.gather(ordered, p.maximum(steps - 1, 0)))
    groups = p.cumulate(arrays.cast(starts, np.int64)) - 1
    # The sort is stable, so each run of equal elements starts with the earliest.
    earliest = p.gather(p.gather(origins, true_indices(starts)), groups)
    firsts = p.scatter_nd(steps, arrays.expand_dims(origins, 1), earliest)
    is_first = p.equal(firsts, steps)
    ranks = p.cumulate(arrays.cast(is_first, np.int64)) - 1
    return p.gather(x, true_indices(is_first)), p.gather(ranks, firsts)
