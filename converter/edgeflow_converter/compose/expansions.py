"""Primitives that exist only for speed, written in terms of plainer ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.convolution import WindowGeometry
from edgeflow_converter.compose.past_attention import cached_attention_in_steps
from edgeflow_converter.ir import AnyOperand, Primitive, Value


def _weights_gradient(
    x: Value, gradient: Value, *, groups: int, **window: Unpack[WindowGeometry]
) -> Value:
    *places, outputs = arrays.sizes(gradient)
    count, (height, width) = arrays.size_product(places), window["size"]
    inputs, share = (p.divide(n, groups) for n in (arrays.size(x, 3), outputs))
    rows = arrays.reshape(p.patches(x, **window), [count, height * width, groups, inputs])
    rows = arrays.reshape(arrays.move_axis(rows, 2, 0), [groups, count, height * width * inputs])
    columns = arrays.move_axis(arrays.reshape(gradient, [count, groups, share]), 1, 0)
    y = arrays.move_axis(p.matmul(rows, columns, transpose_a=True), 0, 1)
    return arrays.reshape(y, [height, width, inputs, outputs])


def first_largest(x: AnyOperand, **window: Unpack[WindowGeometry]) -> AnyOperand:
    """A mask over the `patches` of x: in each window, the first tap that `max_pool` gives."""
    plane = arrays.full([1, *arrays.sizes(x)[1:3], 1], 1, x.dtype)
    taps = p.patches(x, **window)
    largest = p.equal(taps, arrays.expand_dims(p.max_pool(x, **window), 3)) | ~p.equal(taps, taps)
    largest = largest & (p.patches(plane, **window) > 0)
    return selection.one_hot(reductions.argmax(largest, 3), arrays.size(taps, 3), 3)


def _max_pool_gradient(x: Value, gradient: Value, **window: Unpack[WindowGeometry]) -> Value:
    given = p.select(first_largest(x, **window), arrays.expand_dims(gradient, 3), 0)
    return p.fold(given, arrays.size_vector(arrays.sizes(x)[1:3]), **window)


def _quantize_dynamically(x: Value, *, scope: p.Scope, block: int) -> tuple[Value, Value, Value]:
    sizes = arrays.sizes(x)
    shape: Sequence[Size]  # of the scales
    match scope:
        case p.Scope.TENSOR:
            shape = []
        case p.Scope.IMAGES:
            shape = sizes[:1]
        case p.Scope.BLOCKS:
            shape = [*sizes[:-1], p.divide(sizes[-1], block)]
        case _:
            shape = [*sizes[:-1], 1]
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
EXPANSIONS: dict[Primitive, Callable[..., Value | tuple[Value, ...]]] = {
    p.weights_gradient: _weights_gradient,
    p.max_pool_gradient: _max_pool_gradient,
    p.cached_attention: cached_attention_in_steps,
    p.cache_length: lambda past: p.gather(p.shape_of(past), 2),
    p.quantize_dynamically: _quantize_dynamically,
}
