"""Distributions, as pure functions of the int64 key (seed, draw) of `random_uniform`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.ir import AnyOperand


def uniform(shape: Sequence[Size], key: AnyOperand) -> AnyOperand:
    """float32 in [0, 1)."""
    return p.random_uniform(arrays.size_vector(shape), key)


def normal(shape: Sequence[Size], key: AnyOperand) -> AnyOperand:
    """Standard normal float32, by the Box-Muller transform."""
    draws = uniform([2, arrays.size_product(shape)], key)
    radius = p.sqrt(-2 * p.log(1 - p.gather(draws, 0)))
    return arrays.reshape(radius * p.cos(p.gather(draws, 1) * (2 * math.pi)), shape)


def categorical(logits: AnyOperand, count: Size, key: AnyOperand) -> AnyOperand:
    """int64 [batch, count] classes, drawn by the log-probabilities [batch, classes]."""
    bounds = p.cumulate(p.softmax(arrays.cast(logits, "float32")))
    draws = uniform([arrays.size(logits, 0), count], key) * arrays.slice_axis(bounds, 1, -1)
    inner_bounds = arrays.expand_dims(arrays.slice_axis(bounds, 1, 0, -1), 1)
    passed = inner_bounds <= arrays.expand_dims(draws, 2)
    return arrays.reduce(p.reduce_sum, arrays.cast(passed, "int64"), 2)
