"""Between floats and the integers that stand for them. Opcodes 120 to 129.

An integer q stands for (q - zero_point) * scale. `scale` is float32, and `zero_point` has its shape
and the integers' type. They are scalars (per tensor), vectors along `axis` (per channel), or, with
`block` above 0, of the tensor's shape with one entry for every `block` elements along `axis`.

Importers and the quantizer write dequantize, a float primitive, quantize. A pass then joins those
into integer primitives.
"""

from __future__ import annotations

import math
from typing import Annotated, TypeAlias

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import (
    EVERY_TYPE,
    AxisMap,
    IntegerForm,
    Kind,
)
from edgeflow_converter.ir.primitive import MultiResult, Primitive
from edgeflow_converter.ir.signature import (
    Choice,
    Range,
)
from edgeflow_converter.ir.types import FLOAT32, MAX_RANK, Array, TensorType, Typed
from edgeflow_converter.ir.value import Node, constant
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import (
    INTEGERS,
    common_dtype,
    require,
    require_axis,
    unify_shapes,
)

__all__ = ["Scope", "dequantize", "quantize", "quantize_dynamically"]


# It is not read where the parameters are scalars, so an importer's negative one may remain.
_AxisIfAny: TypeAlias = Annotated[int, Range(-MAX_RANK, MAX_RANK)]


def _require_parameters(x: Typed, scale: Typed, zero_point: Typed, axis: int, block: int) -> None:
    require(scale.dtype == FLOAT32, "the scale must be float32")
    require(common_dtype(INTEGERS, zero_point).itemsize <= 4, "the integers have at most 32 bits")
    unify_shapes(scale.shape, zero_point.shape, "the zero point does not fit the scale")
    require(block >= 0, "the block's size is negative")
    if scale.shape or block:
        require_axis(axis, x)
        expected: dims.Shape = (x.shape[axis],)
        if block:
            expected = (
                *x.shape[:axis],
                dims.ceil_divide(x.shape[axis], block),
                *x.shape[axis + 1 :],
            )
        unify_shapes(scale.shape, expected, "the scale does not fit the tensor")


def spread(parameter: Array, shape: tuple[int, ...], axis: int, block: int) -> Array:
    """A scale or zero point, made to broadcast against a tensor of `shape`."""
    if block:
        return parameter.take(np.arange(shape[axis]) // block, axis)
    return parameter.reshape(-1, *[1] * (len(shape) - axis - 1)) if parameter.ndim else parameter


def _quantize_rule(
    x: Typed, scale: Typed, zero_point: Typed, *, axis: _AxisIfAny = 0, block: int = 0
) -> TensorType:
    """x / scale, rounded to even, plus the zero point, saturated. NaN gives the zero point."""
    require(x.dtype == FLOAT32, "it takes float32")
    _require_parameters(x, scale, zero_point, axis, block)
    return TensorType(zero_point.dtype, x.shape)


def _quantize(x: Array, scale: Array, zero_point: Array, *, axis: int, block: int) -> Array:
    steps = np.nan_to_num(np.rint(x / spread(scale, x.shape, axis, block)).astype(np.float64))
    limits = np.iinfo(zero_point.dtype)
    shifted = steps + spread(zero_point, x.shape, axis, block)
    return np.asarray(np.clip(shifted, limits.min, limits.max)).astype(zero_point.dtype)


def _dequantize_rule(
    x: Typed, scale: Typed, zero_point: Typed, *, axis: _AxisIfAny = 0, block: int = 0
) -> TensorType:
    common_dtype(INTEGERS, x, zero_point)
    _require_parameters(x, scale, zero_point, axis, block)
    return TensorType(FLOAT32, x.shape)


def _dequantize(x: Array, scale: Array, zero_point: Array, *, axis: int, block: int) -> Array:
    steps = x.astype(np.int32 if x.dtype.itemsize < 4 else np.int64) - spread(
        zero_point, x.shape, axis, block
    )
    return np.asarray(steps.astype(FLOAT32) * spread(scale, x.shape, axis, block))


def _parameter_axes(node: Node) -> AxisMap:
    if node.attributes["block"]:
        return axes.mixes_all(node)
    along = (node.attributes["axis"],) * node.operands.scale.ndim
    return {"x": axes.all_but(node.operands.x), "scale": along, "zero_point": along}


quantize = Primitive(
    "quantize",
    120,
    _quantize_rule,
    _quantize,
    kind=Kind.QUANTIZATION,
    axes=_parameter_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
)
# Folding it would store the weights as floats again.
dequantize = Primitive(
    "dequantize",
    121,
    _dequantize_rule,
    _dequantize,
    kind=Kind.QUANTIZATION,
    axes=_parameter_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(0, 2),
    foldable=False,
)


class Scope(Choice):
    """The elements that share a scale which is found at run time, and that scale's shape."""

    TENSOR = 0  # []
    IMAGES = 1  # [the first axis]
    ROWS = 2  # the tensor's, with 1 for the last axis
    BLOCKS = 3  # the tensor's, with one for each `block` of the last axis, which `block` divides


def _dynamic_rule(
    x: Typed, *, scope: Scope, block: int = 0
) -> tuple[TensorType, TensorType, TensorType]:
    """The integers, their scale and their zero point.

    BLOCKS gives int8 about 0, with the largest size as 127. The others give uint8 from the least
    element to the greatest, 0 included, as ONNX's DynamicQuantizeLinear does. With a NaN among the
    elements the scale is NaN.
    """
    require(x.dtype == FLOAT32, "it takes float32")
    require(x.shape or scope == Scope.TENSOR, "it takes a tensor with axes")
    shape: dims.Shape = {Scope.TENSOR: (), Scope.IMAGES: x.shape[:1]}.get(scope, (*x.shape[:-1], 1))
    if scope == Scope.BLOCKS:
        length = x.shape[-1]
        whole = block > 0 and not (isinstance(length, int) and length % block)
        require(whole, f"blocks of {block} do not divide the last axis")
        shape = (*x.shape[:-1], dims.floor_divide(length, block))
    dtype = np.dtype(np.int8 if scope == Scope.BLOCKS else np.uint8)
    return TensorType(dtype, x.shape), TensorType(FLOAT32, shape), TensorType(dtype, shape)


def _quantize_dynamically(x: Array, *, scope: Scope, block: int) -> tuple[Array, ...]:
    _, parameters, _ = _dynamic_rule(constant(x), scope=scope, block=block)
    shape = dims.static(parameters.shape) or ()
    groups = x.reshape(math.prod(shape), x.size // max(math.prod(shape), 1))
    low, high = groups.min(1, initial=0), groups.max(1, initial=0)
    if scope == Scope.BLOCKS:
        scale, zero_point = np.abs(np.maximum(-low, high)) / 127, np.zeros(len(groups), np.int8)
    else:
        scale = np.where(low == high, 1, (high - low) / 255)
        zero_point = _quantize(-low, scale, np.zeros(len(groups), np.uint8), axis=0, block=0)
    integers = _quantize(groups, scale, zero_point, axis=0, block=0)
    return integers.reshape(x.shape), scale.reshape(shape), zero_point.reshape(shape)


def _dynamic_axes(node: Node) -> AxisMap:
    match node.attributes["scope"]:
        case Scope.TENSOR:
            return axes.mixes_all(node)
        case Scope.IMAGES:
            return axes.keeps_batch(node)
    return axes.mixes_last(node)


quantize_dynamically = MultiResult(
    "quantize_dynamically",
    122,
    _dynamic_rule,
    _quantize_dynamically,
    kind=Kind.QUANTIZATION,
    axes=_dynamic_axes,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    traced=False,
)
