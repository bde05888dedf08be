"""Convolution and pooling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Value, dims
from edgeflow_converter.primitives import Padding
from edgeflow_converter.tflite.handlers import Operands, handles
from edgeflow_converter.tflite.operators.activations import fused
from edgeflow_converter.tflite.operators.products import biased
from edgeflow_converter.tflite.quantized import rearranged

PADDINGS = {0: Padding.SAME_UPPER, 1: Padding.EXPLICIT}  # the schema's SAME and VALID


def _convolution(axes: tuple[int, ...]) -> Callable[..., Any]:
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
    ) -> Any:
        kernel = rearranged(weights, axes)
        groups = dims.floor_divide(x.shape[3], kernel.shape[2])
        if not isinstance(groups, int):
            groups = kernel.shape[3] if axes[3] == 3 and kernel.shape[2] == 1 else 1
        y = p.convolution(
            x,
            kernel,
            strides=(stride_h, stride_w),
            dilations=(dilation_h_factor, dilation_w_factor),
            padding=PADDINGS[padding],
            groups=groups,
        )
        return fused(biased(y, bias), fused_activation_function)

    return handler


handles("CONV_2D", operands=Operands.WEIGHTED)(_convolution((1, 2, 3, 0)))
handles("DEPTHWISE_CONV_2D", operands=Operands.WEIGHTED)(_convolution((1, 2, 0, 3)))


def _pool(function: Callable[..., Any]) -> Callable[..., Any]:
    def handler(
        x: Value,
        *,
        padding: int,
        stride_h: int,
        stride_w: int,
        filter_height: int,
        filter_width: int,
        fused_activation_function: int,
    ) -> Any:
        size, strides = (filter_height, filter_width), (stride_h, stride_w)
        y = function(x, size=size, strides=strides, padding=PADDINGS[padding])
        return fused(y, fused_activation_function)

    return handler


handles("MAX_POOL_2D")(_pool(p.max_pool))
handles("AVERAGE_POOL_2D")(_pool(p.average_pool))
handles("L2_POOL_2D")(_pool(lambda x, **window: p.sqrt(p.average_pool(x * x, **window))))
