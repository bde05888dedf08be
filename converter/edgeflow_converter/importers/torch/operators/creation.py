"""Tensors that are made from sizes and numbers, or drawn at random."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    randomness,
    reductions,
)
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.importers.torch.handlers import Site, handles
from edgeflow_converter.importers.torch.operands import (
    Number,
    as_type,
    is_number,
)
from edgeflow_converter.ir import DType, Value

_NO_STRIDES = {"stride": "it says only how the tensor lies in memory"}


@handles("full")
def full(size: Sequence[ValueSize], fill_value: Number, result: DType) -> Value:
    return arrays.broadcast(as_type(fill_value, result), size)


@handles("empty.memory_format", "empty_strided", ignores=_NO_STRIDES)
@handles("empty_permuted", ignores={"physical_layout": _NO_STRIDES["stride"]})
def empty(size: Sequence[ValueSize], result: DType) -> Value:
    """PyTorch leaves the elements undefined. Zeros give the same bits everywhere."""
    return full(size, 0, result)


@handles("full_like")
def full_like(x: Value, fill_value: Number, result: DType) -> Value:
    return full(arrays.sizes(x), fill_value, result)


@handles("fill")
def fill(x: Value, value: Number) -> Value:
    return full_like(x, value, x.dtype)


@handles("scalar_tensor")
def scalar_tensor(number: Number, result: DType) -> Value:
    return as_type(number, result)


def _is_integer(x: Number) -> bool:
    return x.dtype.kind == "i" if isinstance(x, Value) else isinstance(x, int)


@handles("arange.start_step")
def arange(start: Number, end: Number, step: Number, result: DType) -> Value:
    wide = np.int64 if all(map(_is_integer, (start, end, step))) else np.float64
    first, stride = as_type(start, wide), as_type(step, wide)
    count = as_type(end, wide) - first
    if wide is np.float64 or not is_number(step, 1):
        count = as_type(p.ceil(as_type(count, np.float64) / as_type(step, np.float64)), np.int64)
    steps = as_type(p.iota(count), wide)
    steps = steps if is_number(step, 1) else steps * stride
    return as_type(steps if is_number(start, 0) else steps + first, result)


@handles("rand.default")
def uniform(size: Sequence[ValueSize], result: DType, site: Site) -> Value:
    return as_type(randomness.uniform(size, site.random_key()), result)


@handles("randn.default")
def normal(size: Sequence[ValueSize], result: DType, site: Site) -> Value:
    return as_type(randomness.normal(size, site.random_key()), result)


@handles("rand_like.default")
def uniform_like(x: Value, result: DType, site: Site) -> Value:
    return uniform(arrays.sizes(x), result, site)


@handles("randn_like.default")
def normal_like(x: Value, result: DType, site: Site) -> Value:
    return normal(arrays.sizes(x), result, site)


@handles("randperm.default")
def permutation(count: ValueSize, result: DType, site: Site) -> Value:
    _, order = reductions.top_k(randomness.uniform([count], site.random_key()), count)
    return as_type(order, result)
