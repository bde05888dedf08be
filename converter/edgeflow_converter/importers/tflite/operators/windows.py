"""Convolution, pooling and resizing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution
from edgeflow_converter.compose.convolution import Sliding
from edgeflow_converter.compose.resize import resize, resize_axis
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import (
    COUNT_OPTIONS,
    ROUNDING_OPTIONS,
    Operands,
    handles,
)
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.operators.products import biased, hybrid_input
from edgeflow_converter.importers.tflite.operators.shaping import entries
from edgeflow_converter.importers.tflite.quantized import rearranged
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value, dims
from edgeflow_converter.primitives import Padding

PADDINGS = {0: Padding.SAME_UPPER, 1: Padding.EXPLICIT}  # the schema's SAME and VALID


def _convolution(axes: tuple[int, ...]) -> Callable[..., Value]:
    """`axes` bring the operator's weights to [height, width, inputs / groups, outputs]."""

    def handler(
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        padding: int,
        stride_h: int,
        stride_w: int,
        dilation_h_factor: int,
        dilation_w_factor: int,
        fused_activation_function: int,
        site: Site,
    ) -> Value:
        kernel = rearranged(weights, axes)
        groups = dims.floor_divide(x.shape[3], kernel.shape[2])
        if not isinstance(groups, int):
            groups = kernel.shape[3] if axes[3] == 3 and kernel.shape[2] == 1 else 1
        y = p.convolution(
            hybrid_input(x, site, p.Scope.IMAGES) if groups == 1 else x,
            kernel,
            strides=(stride_h, stride_w),
            dilations=(dilation_h_factor, dilation_w_factor),
            padding=PADDINGS[padding],
            groups=groups,
        )
        return fused(biased(y, bias), fused_activation_function)

    return handler


handles("CONV_2D", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)(_convolution((1, 2, 3, 0)))
handles("DEPTHWISE_CONV_2D", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS + COUNT_OPTIONS)(
    _convolution((1, 2, 0, 3))
)


@handles("TRANSPOSE_CONV", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def transpose_conv(
    shape: Value | None,
    weights: Value,
    x: Value,
    bias: Value | None = None,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
    fused_activation_function: int = 0,
) -> Value:
    y = convolution.convolve_transposed(
        x,
        rearranged(weights, (1, 2, 0, 3)),
        sizes=None if shape is None else entries(shape)[1:3],
        strides=(stride_h, stride_w),
        padding=PADDINGS[padding],
    )
    return fused(biased(y, bias), fused_activation_function)


def _volumetric(function: Callable[..., Value]) -> Callable[..., Value]:
    def handler(
        first: Value,
        weights: Value,
        *others: Value | None,
        padding: int,
        stride_d: int,
        stride_h: int,
        stride_w: int,
        dilation_d_factor: int,
        dilation_h_factor: int,
        dilation_w_factor: int,
        fused_activation_function: int,
    ) -> Value:
        y = function(
            first,
            weights,
            *others,
            strides=(stride_d, stride_h, stride_w),
            dilations=(dilation_d_factor, dilation_h_factor, dilation_w_factor),
            padding=PADDINGS[padding],
        )
        return fused(y, fused_activation_function)

    return handler


@handles("CONV_3D")
@_volumetric
def conv_3d(
    x: Value, weights: Value, bias: Value | None = None, **geometry: Unpack[Sliding]
) -> Value:
    return biased(convolution.convolve(x, weights, **geometry), bias)


@handles("CONV_3D_TRANSPOSE")
@_volumetric
def conv_3d_transpose(
    shape: Value, weights: Value, x: Value, bias: Value | None = None, **geometry: Unpack[Sliding]
) -> Value:
    y = convolution.convolve_transposed(x, weights, sizes=entries(shape)[1:4], **geometry)
    return biased(y, bias)


def _pool(function: Callable[..., Value]) -> Callable[..., Value]:
    def handler(
        x: Value,
        *,
        padding: int,
        stride_h: int,
        stride_w: int,
        filter_height: int,
        filter_width: int,
        fused_activation_function: int,
    ) -> Value:
        size, strides = (filter_height, filter_width), (stride_h, stride_w)
        y = function(x, size=size, strides=strides, padding=PADDINGS[padding])
        return fused(y, fused_activation_function)

    return handler


handles("MAX_POOL_2D")(_pool(p.max_pool))
handles("AVERAGE_POOL_2D")(_pool(p.average_pool))
handles("L2_POOL_2D")(_pool(lambda x, **window: p.sqrt(p.average_pool(x * x, **window))))


@handles("RESIZE_BILINEAR")
def resize_bilinear(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    if align_corners and half_pixel_centers:
        raise OperandError("corners cannot be aligned with half-pixel centres")
    mapping = "half_pixel" if half_pixel_centers else "asymmetric"
    return resize(x, entries(size), coordinates="align_corners" if align_corners else mapping)


@handles("RESIZE_NEAREST_NEIGHBOR", operands=Operands.MOVED)
def resize_nearest_neighbor(
    x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """TFLite multiplies by a float32 ratio, whose rounding decides which pixel a tie goes to."""
    height, width = entries(size)
    for axis, length in (2, width), (1, height):
        old, new = (p.cast(n, dtype=np.float32) for n in (arrays.size(x, axis), length))
        step = p.select(new > 1, (old - 1) / (new - 1), old) if align_corners else old / new
        x = resize_axis(
            x,
            axis,
            length,
            scale=1 / arrays.cast(step, np.float64),
            mode="nearest",
            coordinates="tf_half_pixel_for_nn" if half_pixel_centers else "asymmetric",
            rounding="round_prefer_ceil" if align_corners else "floor",
        )
    return x
