"""Reductions, running sums, and picking elements by their values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Value, constant_of
from edgeflow_converter.tflite.handlers import Operands, handles


def fixed(x: Value, what: str) -> list[int]:
    """The elements of an operand that must be known at conversion, since a rank depends on it."""
    array = constant_of(x)
    if array is None:
        raise OperandError(f"{what} must be constant")
    return [int(element) for element in array.flat]


def fixed_axis(axis: Value, x: Value) -> int:
    (only,) = fixed(axis, "the axis")
    return arrays.axis_of(only, x.ndim)


def _mean(x: Value, axes: Any) -> Any:
    if x.dtype.kind == "f":
        return p.reduce_mean(x, axes)
    total = p.reduce_sum(arrays.cast(x, np.int64), axes)
    count = arrays.size_product(arrays.sizes(x))
    return total / p.divide(count, arrays.size_product(arrays.sizes(total)))


def _reduction(function: Any) -> Callable[..., Any]:
    def handler(x: Value, axes: Value, *, keep_dims: bool = False) -> Any:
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


def _place_of_extreme(*, largest: bool) -> Callable[..., Any]:
    def handler(x: Value, axis: Value) -> Any:
        rows = arrays.move_axis(x, fixed_axis(axis, x), -1)
        numbers = arrays.cast(rows, np.uint8) if x.dtype == np.bool_ else rows
        return arrays.squeeze(p.top_k(numbers, 1, largest=largest)[1], -1)

    return handler


handles("ARG_MAX", operands=Operands.STORED)(_place_of_extreme(largest=True))
handles("ARG_MIN", operands=Operands.STORED)(_place_of_extreme(largest=False))


@handles("TOPK_V2")
def top_k(x: Value, k: Value) -> Any:
    return p.top_k(x, arrays.cast(arrays.reshape(k, []), np.int64))


@handles("CUMSUM")
def cumsum(x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Any:
    place = fixed_axis(axis, x)
    rows = arrays.move_axis(x, place, -1)
    sums = p.cumulate(arrays.flip(rows, -1) if reverse else rows)
    if exclusive:
        shifted = arrays.pad(sums, [0] * (x.ndim - 1) + [1], [0] * x.ndim)
        sums = arrays.slice_axis(shifted, -1, 0, -1)
    return arrays.move_axis(arrays.flip(sums, -1) if reverse else sums, -1, place)


def _true_places(mask: Value) -> Any:
    places, count = p.true_places(mask)
    return arrays.slice_axis(places, 0, 0, count)


@handles("WHERE")
def where(x: Value) -> Any:
    places = _true_places(arrays.reshape(arrays.cast(x, np.bool_), [-1]))
    sizes = arrays.sizes(x)
    strides = arrays.size_vector([arrays.size_product(sizes[a + 1 :]) for a in range(x.ndim)])
    return arrays.expand_dims(places, 1) / strides % p.shape_of(x)


@handles("UNIQUE")
def unique(x: Value) -> Any:
    """The distinct elements in order of first appearance, and each element's place among them."""
    count = arrays.size(x, 0)
    ordered, origins = p.top_k(x, count, largest=False)
    steps = p.iota(count)
    starts = p.equal(steps, 0) | ~p.equal(ordered, p.gather(ordered, p.maximum(steps - 1, 0)))
    groups = p.cumulate(arrays.cast(starts, np.int64)) - 1
    # The sort is stable, so each run of equal elements starts with the earliest.
    earliest = p.gather(p.gather(origins, _true_places(starts)), groups)
    firsts = p.scatter_nd(steps, arrays.expand_dims(origins, 1), earliest)
    is_first = p.equal(firsts, steps)
    ranks = p.cumulate(arrays.cast(is_first, np.int64)) - 1
    return p.gather(x, _true_places(is_first)), p.gather(ranks, firsts)
