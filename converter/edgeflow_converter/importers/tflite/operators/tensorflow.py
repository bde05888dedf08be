"""TensorFlow's operations that TFLite has no builtin for. They keep their names and attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution, products, reductions, selection
from edgeflow_converter.compose import math as composed
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite import handlers
from edgeflow_converter.importers.tflite.operators.indexing import strided_slice
from edgeflow_converter.importers.tflite.operators.reductions import fixed, fixed_axis
from edgeflow_converter.importers.tflite.operators.shaping import entries
from edgeflow_converter.ir import Value

# These attributes give the operands' types and number, which the tensors state too.
handles = partial(
    handlers.handles, ignores=("T", "Index", "N", "Taxis", "Tidx", "Tindex", "Tindices", "Tshift")
)
_PADDINGS = {"SAME": p.Padding.SAME_UPPER, "VALID": p.Padding.EXPLICIT}

_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "Acos": composed.acos, "Acosh": composed.acosh, "Asin": composed.asin, "Asinh": composed.asinh,
    "Atan": p.atan, "Atanh": composed.atanh, "Cosh": composed.cosh, "Sinh": composed.sinh,
    "Tan": composed.tan, "Erf": p.erf, "Erfc": lambda x: 1 - p.erf(x),
}  # fmt: skip
for _name, _function in _FUNCTIONS.items():
    handles(_name)(_function)

handles("StridedSlice")(strided_slice)


def _scatter(combine: p.Combine) -> Callable[..., Value]:
    def handler(x: Value, indices: Value, updates: Value, *, bad_indices_policy: str = "") -> Value:
        if bad_indices_policy not in ("", "DEFAULT", "ERROR"):
            raise OperandError(f"its bad_indices_policy {bad_indices_policy} is not supported")
        return p.scatter_nd(x, indices, updates, combine=combine)

    return handler


handles("TensorScatterUpdate")(_scatter(p.Combine.REPLACE))
handles("TensorScatterAdd")(_scatter(p.Combine.ADD))
handles("TensorScatterMin")(_scatter(p.Combine.MINIMUM))
handles("TensorScatterMax")(_scatter(p.Combine.MAXIMUM))


@handles("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    return products.einsum(equation, *operands)


@handles("Cumprod")
def cumulative_product(x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    along = fixed_axis(axis, x)
    return reductions.cumulate(x, along, product=True, exclusive=exclusive, reverse=reverse)


@handles("MatrixBandPart")
def band_part(x: Value, below: Value, above: Value) -> Value:
    """A negative number of diagonals keeps that whole side."""
    offsets = selection.diagonals(arrays.size(x, -2), arrays.size(x, -1))
    below, above = arrays.cast(below, np.int64), arrays.cast(above, np.int64)
    is_kept = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return p.select(is_kept, x, np.zeros((), x.dtype))


@handles("Roll")
def roll(x: Value, shifts: Value, axes: Value) -> Value:
    for shift, axis in zip(entries(shifts), fixed(axes, "the axes"), strict=True):
        size = arrays.size(x, axis)
        x = arrays.take(x, composed.floor_modulo(p.iota(size) - shift, size), axis)
    return x


def _pool(function: Callable[..., Value]) -> Callable[..., Value]:
    def handler(
        x: Value, *, ksize: Sequence[int], strides: Sequence[int], padding: str, data_format: str
    ) -> Value:
        if data_format != "NDHWC" or {ksize[0], ksize[-1], strides[0], strides[-1]} != {1}:
            raise OperandError("only the spatial axes of NDHWC can be pooled")
        return function(x, ksize[1:-1], strides=strides[1:-1], padding=_PADDINGS[padding])

    return handler


handles("MaxPool3D")(_pool(convolution.max_pool))
handles("AvgPool3D")(_pool(convolution.average_pool))
