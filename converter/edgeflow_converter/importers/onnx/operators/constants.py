"""Operators that make a tensor from attributes and sizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, math, selection
from edgeflow_converter.importers.onnx.operands import integer, number, scalar, stashed
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.tensors import plain_dtype
from edgeflow_converter.ir import Value, constant


@handles("Constant")
def literal(
    *,
    value: Value | None = None,
    sparse_value: Value | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Value:
    floats = None if value_floats is None else np.array(value_floats, np.float32)
    forms = value, sparse_value, value_float, floats, value_int, value_ints
    (given,) = (form for form in forms if form is not None)
    return constant(given)


@handles("ConstantOfShape")
def constant_of_shape(shape: Value, *, value: Value | None = None) -> Value:
    return arrays.broadcast(constant(0.0) if value is None else scalar(value), shape)


@handles("EyeLike")
def eye_like(x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    diagonal = p.equal(selection.diagonals(*arrays.sizes(x)), k)
    return arrays.cast(diagonal, x.dtype if dtype is None else plain_dtype(dtype))


@handles("Range")
def number_range(start: Value, limit: Value, delta: Value, *, stash_type: int = 1) -> Value:
    real = start.dtype.kind == "f"
    first, last, step = (scalar(x) for x in (start, limit, delta))
    if start.dtype == np.float16:
        first, last, step = (stashed(x, stash_type) for x in (first, last, step))
    elif not real:
        first, last, step = (arrays.cast(x, np.int64) for x in (first, last, step))
    unit = number(step) == 1
    if real:
        count = p.ceil(arrays.cast(last - first, np.float64) / arrays.cast(step, np.float64))
    else:
        count = last - first if unit else -math.floor_divide(first - last, step)
    places = arrays.cast(p.iota(p.maximum(integer(count), 0)), first.dtype)
    offsets = places if unit else places * step
    return arrays.cast(offsets if number(first) == 0 else offsets + first, start.dtype)
