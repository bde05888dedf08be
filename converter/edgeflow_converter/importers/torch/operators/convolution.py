"""Convolutions. PyTorch has the channels first, so each sits between two transposes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from edgeflow_converter.compose import (
    arrays,
    convolution,
    norms,
)
from edgeflow_converter.compose.convolution import Geometry
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, pad_or_crop
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    channels_first,
    channels_last,
    for_each_axis,
)
from edgeflow_converter.ir import Value, dims


def _geometry(
    size: Sequence[dims.Dim], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int]
) -> Geometry:
    if any(isinstance(each, Value) for each in (*stride, *padding, *dilation)):
        raise ConversionError("its strides, padding and dilations must be fixed")
    strides, pads, dilations = (
        for_each_axis(each, len(size)) for each in (stride, padding, dilation)
    )
    return Geometry.of(size, strides, dilations, pads=pads * 2)


def _transposed(
    x: Value, weights: Value, window: Geometry, extra: Sequence[int], groups: int
) -> Value:
    """`extra` is PyTorch's `output_padding`."""
    if all(more < stride for more, stride in zip(extra, window.strides, strict=True)):
        sizes = [
            (count - 1) * window.strides[axis]
            + (window.extent(axis) - 2 * window.pads[axis] + extra[axis])
            for axis, count in enumerate(arrays.sizes(x)[1:-1])
        ]
        return convolution.convolve_transposed(
            x, weights, sizes=sizes, groups=groups, **window.sliding()
        )
    # A fold can leave less than one stride of its image beyond the last window.
    whole = convolution.convolve_transposed(
        x, weights, groups=groups, strides=window.strides, dilations=window.dilations
    )
    before = [-pad for pad in window.pads[: window.rank]]
    after = [cut + more for cut, more in zip(before, extra, strict=True)]
    return pad_or_crop(whole, [0, *before, 0], [0, *after, 0])


@handles("convolution")
def convolve(
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: ValueSize,
) -> Value:
    if isinstance(groups, Value):
        raise ConversionError("its number of groups must be fixed")
    window = _geometry(weight.shape[2:], stride, padding, dilation)
    images = channels_last(x, window.rank)
    weights = arrays.transpose(weight, [*range(2, weight.ndim), 1, 0])
    if transposed:
        y = _transposed(images, weights, window, for_each_axis(output_padding, window.rank), groups)
    else:
        y = convolution.convolve(images, weights, groups=groups, **window.sliding())
    return channels_first(norms.affine(y, None, bias), x)


@handles("im2col")
def windows_as_columns(
    x: Value,
    kernel_size: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
    stride: Sequence[int],
) -> Value:
    window = _geometry(for_each_axis(kernel_size, 2), stride, padding, dilation)
    windows = convolution.patches(channels_last(x, 2), **vars(window))
    _, rows, columns, taps, channels = arrays.sizes(windows)
    shape = [*arrays.sizes(x)[:-3], channels * taps, rows * columns]
    return arrays.reshape(arrays.transpose(windows, [0, 4, 3, 1, 2]), shape)


@handles("col2im")
def columns_as_image(
    x: Value,
    output_size: Sequence[ValueSize],
    kernel_size: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[int],
    stride: Sequence[int],
) -> Value:
    window = _geometry(for_each_axis(kernel_size, 2), stride, padding, dilation)
    *leading, depth, _ = arrays.sizes(x)
    taps = math.prod(window.size)
    counts = [
        quotient(size + (2 * window.pads[axis] - window.extent(axis) + step), step)
        for axis, (size, step) in enumerate(zip(output_size, window.strides, strict=True))
    ]
    windows = arrays.reshape(
        x, [arrays.size_product(leading), quotient(depth, taps), taps, *counts]
    )
    y = convolution.fold(arrays.transpose(windows, [0, 3, 4, 2, 1]), output_size, **vars(window))
    y = arrays.move_axis(y, -1, 1)
    return y if leading else arrays.squeeze(y, 0)
