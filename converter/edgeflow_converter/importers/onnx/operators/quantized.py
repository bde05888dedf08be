"""ONNX's quantized operators, as dequantize, a float operation and quantize."""

from __future__ import annotations

import math
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution, norms, products
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import channels_first, channels_last, scalar
from edgeflow_converter.importers.onnx.operators.convolution import (
    ConvAttributes,
    WindowAttributes,
    convolve,
    window,
    window_first,
)
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.importers.onnx.tensors import carrier_dtype, plain_dtype, type_name
from edgeflow_converter.ir import Value, constant, constant_of, dims

_NARROW_RANGES = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}


def _is_single(x: Value) -> bool:
    return dims.product(x.shape) == 1


def _parameters(
    x: Value, scale: Value, zero_point: Value | None, dtype: DTypeLike, axis: int, block: int
) -> tuple[tuple[Value, Value], dict[str, int]]:
    """The operands and attributes that `quantize` and `dequantize` share."""
    scale = arrays.cast(scale, np.float32)
    zero_point = constant(0, dtype) if zero_point is None else zero_point
    if _is_single(scale) and _is_single(zero_point):
        return (scalar(scale), scalar(zero_point)), {}
    if scale.shape != zero_point.shape:
        scale = arrays.broadcast(scale, p.shape_of(zero_point))
        zero_point = arrays.broadcast(zero_point, p.shape_of(scale))
    return (scale, zero_point), {"axis": arrays.axis_of(axis, x.ndim), "block": block}


def real(x: Value, scale: Value, zero_point: Value | None, axis: int = 1, block: int = 0) -> Value:
    """The float32 that integers stand for."""
    parameters, layout = _parameters(x, scale, zero_point, x.dtype, axis, block)
    return p.dequantize(x, *parameters, **layout)


def whole(
    x: Value,
    scale: Value,
    zero_point: Value | None,
    dtype: DTypeLike,
    axis: int = 1,
    block: int = 0,
) -> Value:
    """The integers that stand for floats: of the zero point's type, else of `dtype`."""
    parameters, layout = _parameters(x, scale, zero_point, dtype, axis, block)
    return p.quantize(arrays.cast(x, np.float32), *parameters, **layout)


def _scale_of_each(x: Value, scale: Value, axis: int, block: int) -> Value:
    """The scale of each of x's elements, in float32."""
    return real(arrays.full(arrays.sizes(x), 1, np.int8), scale, None, axis, block)


@handles(
    "QuantizeLinear",
    "com.microsoft.QuantizeLinear",
    ignores={"saturate": "it concerns 8-bit floats, which are refused"},
)
def quantize(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
    site: Site,
) -> Value:
    """Without a `precision` the division is in float32, as in ONNX Runtime."""
    code = (
        output_dtype or TensorProto.UINT8 if zero_point is None else site.element_type(zero_point)
    )
    if carrier_dtype(code).kind == "f":
        raise ConversionError(f"quantizing to {type_name(code)} is not supported")
    if precision not in (0, TensorProto.FLOAT):
        dtype, wide = plain_dtype(precision), np.float64
        dividend, divisor = (
            arrays.cast(arrays.cast(each, dtype), wide)
            for each in (x, _scale_of_each(x, scale, axis, block_size))
        )
        x = p.round_even(arrays.cast(dividend / divisor, dtype))
        scale = arrays.full_like(scale, 1)
    y = whole(x, scale, zero_point, carrier_dtype(code), axis, block_size)
    return clip(y, *_NARROW_RANGES.get(type_name(code), ()))


@handles("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    if x.dtype.kind == "f":
        zeros = 0 if zero_point is None else constant_of(zero_point)
        if zeros is None or np.any(zeros):
            raise ConversionError("the zero point of a narrow float must be a constant 0")
        y = x * _scale_of_each(x, scale, axis, block_size)
    else:
        y = real(x, scale, zero_point, axis, block_size)
    return arrays.cast(y, plain_dtype(output_dtype) if output_dtype else scale.dtype)


@handles("DynamicQuantizeLinear")
def quantize_dynamically(x: Value) -> tuple[Value, Value, Value]:
    low = p.minimum(arrays.reduce(p.reduce_min, x), 0)
    high = p.maximum(arrays.reduce(p.reduce_max, x), 0)
    scale = p.select(p.equal(low, high), 1, (high - low) / 255)
    zero_point = p.quantize(-low, scale, np.uint8(0))
    return p.quantize(x, scale, zero_point), scale, zero_point


def _centered(x: Value, zero_point: Value | None, axis: int) -> Value:
    """In int32. A vector of zero points lies along `axis`, and more axes broadcast."""
    x = arrays.cast(x, np.int32)
    if zero_point is None:
        return x
    zero_point = arrays.cast(scalar(zero_point) if _is_single(zero_point) else zero_point, np.int32)
    return x - (norms.along(zero_point, axis, x.ndim) if zero_point.ndim == 1 else zero_point)


def real_matrix(x: Value, scale: Value, zero_point: Value | None, axis: int) -> Value:
    """A product's operand, whose parameters may have an entry for each row or column of a batch."""
    if scale.ndim > 1 and not _is_single(scale):
        return arrays.cast(_centered(x, zero_point, axis), np.float32) * arrays.cast(
            scale, np.float32
        )
    return real(x, scale, zero_point, axis)


@handles("MatMulInteger")
def matmul_integer(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None, *, site: Site
) -> Value:
    y = products.matmul(_centered(a, a_zero, -2), _centered(b, b_zero, -1))

    def scaled(a_scale: Value, b_scale: Value) -> Value | None:
        simple = all(zero is None or zero.ndim <= 1 for zero in (a_zero, b_zero)) and b.ndim > 1
        if (
            not simple
            or a_scale.shape not in ((), (1,))
            or b_scale.shape not in ((), (1,), b.shape[-1:])
        ):
            return None
        return products.matmul(real(a, a_scale, a_zero, -2), real(b, b_scale, b_zero, -1))

    site.shared.scaled_products[y] = scaled
    return y


@handles("ConvInteger", passes_to=[window])
def convolve_integer(
    x: Value,
    weights: Value,
    x_zero: Value | None = None,
    weights_zero: Value | None = None,
    *,
    group: int = 1,
    site: Site,
    **sliding: Unpack[WindowAttributes],
) -> Value:
    """Exact, as a product of patches: the convolution primitive takes floats alone."""
    geometry = window(weights.shape[2:], **sliding)
    patches = convolution.patches(channels_last(_centered(x, x_zero, 1)), **vars(geometry))
    leading, (outputs, inputs, *_) = arrays.sizes(patches)[:-2], arrays.sizes(weights)
    places, taps = arrays.size_product(leading), math.prod(geometry.size)
    rows = arrays.move_axis(arrays.reshape(patches, [places, taps, group, inputs]), 2, 0)
    columns = window_first(_centered(weights, weights_zero, 0))
    columns = arrays.move_axis(
        arrays.reshape(columns, [taps * inputs, group, quotient(outputs, group)]), 1, 0
    )
    y = arrays.move_axis(arrays.reshape(rows, [group, places, taps * inputs]) @ columns, 0, 1)
    y = channels_first(arrays.reshape(y, [*leading, outputs]))

    def scaled(x_scale: Value, weights_scale: Value) -> Value | None:
        if not all(
            _is_single(scale) and scale.ndim <= x.ndim for scale in (x_scale, weights_scale)
        ):
            return None
        kernel = real(weights, weights_scale, weights_zero, 0)
        return convolve(real(x, x_scale, x_zero), kernel, group=group, **sliding)

    site.shared.scaled_products[y] = scaled
    return y


@handles("QLinearMatMul")
def matmul(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero_point: Value,
) -> Value:
    y = products.matmul(real_matrix(a, a_scale, a_zero, -2), real_matrix(b, b_scale, b_zero, -1))
    return whole(y, scale, zero_point, a.dtype)


@handles("QLinearConv", passes_to=[convolve, window])
def quantized_convolve(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    weights: Value,
    weights_scale: Value,
    weights_zero: Value,
    scale: Value,
    zero_point: Value,
    bias: Value | None = None,
    **options: Unpack[ConvAttributes],
) -> Value:
    addend = None if bias is None else real(bias, x_scale * weights_scale, None, 0)
    kernel = real(weights, weights_scale, weights_zero, 0)
    return whole(
        convolve(real(x, x_scale, x_zero), kernel, addend, **options), scale, zero_point, x.dtype
    )
