"""Primitives that are there for speed alone, in plainer ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.ir import Operand, Primitive


def _weights_gradient(x: Operand, gradient: Operand, *, groups: int, **window: Any) -> Any:
    *places, outputs = arrays.sizes(gradient)
    count, (height, width) = arrays.size_product(places), window["size"]
    inputs, share = (p.divide(n, groups) for n in (arrays.size(x, 3), outputs))
    rows = arrays.reshape(p.patches(x, **window), [count, height * width, groups, inputs])
    rows = arrays.reshape(arrays.move_axis(rows, 2, 0), [groups, count, height * width * inputs])
    columns = arrays.move_axis(arrays.reshape(gradient, [count, groups, share]), 1, 0)
    y = arrays.move_axis(p.matmul(rows, columns, transpose_a=True), 0, 1)
    return arrays.reshape(y, [height, width, inputs, outputs])


def first_largest(x: Operand, **window: Any) -> Any:
    """A mask over the `patches` of x: in each window, the first tap that `max_pool` gives."""
    plane = arrays.full([1, *arrays.sizes(x)[1:3], 1], 1, x.dtype)
    taps = p.patches(x, **window)
    largest = p.equal(taps, arrays.expand_dims(p.max_pool(x, **window), 3)) | ~p.equal(taps, taps)
    largest = largest & (p.patches(plane, **window) > 0)
    return selection.one_hot(reductions.argmax(largest, 3), taps.shape[3], 3)


def _max_pool_gradient(x: Operand, gradient: Operand, **window: Any) -> Any:
    given = p.select(first_largest(x, **window), arrays.expand_dims(gradient, 3), 0)
    return p.fold(given, arrays.size_vector(arrays.sizes(x)[1:3]), **window)


def _quantize_dynamically(x: Operand, *, scope: p.Scope, block: int) -> Any:
    sizes = arrays.sizes(x)
    shape = {p.Scope.TENSOR: [], p.Scope.IMAGES: sizes[:1]}.get(scope, [*sizes[:-1], 1])
    if scope == p.Scope.BLOCKS:
        shape[-1] = p.divide(sizes[-1], block)
    groups = arrays.reshape(x, [arrays.size_product(shape), -1])
    low = p.minimum(arrays.reduce(p.reduce_min, groups, 1), 0)
    high = p.maximum(arrays.reduce(p.reduce_max, groups, 1), 0)
    if scope == p.Scope.BLOCKS:
        scale = p.absolute(p.maximum(-low, high)) / 127
        zero_point = arrays.full(arrays.sizes(scale), 0, np.int8)
    else:
        scale = p.select(p.equal(low, high), 1, (high - low) / 255)
        zero_point = p.quantize(-low, scale, arrays.full(arrays.sizes(scale), 0, np.uint8))
    integers = arrays.reshape(p.quantize(groups, scale, zero_point), sizes)
    return integers, arrays.reshape(scale, shape), arrays.reshape(zero_point, shape)


# Each takes the primitive's operands and attributes.
EXPANSIONS: dict[Primitive, Callable[..., Any]] = {
    p.weights_gradient: _weights_gradient,
    p.max_pool_gradient: _max_pool_gradient,
    p.quantize_dynamically: _quantize_dynamically,
}
