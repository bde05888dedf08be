"""Convolution and pooling. ONNX has the channels first, so each sits between two transposes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TypeAlias, TypedDict, Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution, sampling, selection
from edgeflow_converter.compose.convolution import Geometry
from edgeflow_converter.compose.norms import affine
from edgeflow_converter.compose.pooling import places_of_maxima
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, larger, pad_or_crop
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.operands import channels_first, channels_last
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value, constant, dims

Ints: TypeAlias = Sequence[int] | None
_PADDINGS = {
    "NOTSET": p.Padding.EXPLICIT,
    "VALID": p.Padding.EXPLICIT,
    "SAME_UPPER": p.Padding.SAME_UPPER,
    "SAME_LOWER": p.Padding.SAME_LOWER,
}


class SlidingAttributes(TypedDict, total=False):
    """Those that a handler passes on to `window`."""

    auto_pad: str
    ceil_mode: int
    dilations: Ints
    pads: Ints
    strides: Ints


class WindowAttributes(SlidingAttributes, total=False):
    kernel_shape: Ints


class ConvAttributes(WindowAttributes, total=False):
    group: int


def window(
    size: Sequence[dims.Dim],
    *,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = None,
    kernel_shape: Ints = None,
    pads: Ints = None,
    strides: Ints = None,
) -> Geometry:
    """The attributes that all these operators share."""
    if kernel_shape and list(kernel_shape) != list(size):
        raise ConversionError(f"kernel_shape is {kernel_shape}, but the weights have {list(size)}")
    padding = operands.choose(auto_pad or "NOTSET", _PADDINGS, "auto_pad")
    if padding != p.Padding.EXPLICIT:
        # SAME gives one size, whichever way it is rounded.
        return Geometry.of(size, strides, dilations, padding)
    # ONNX Runtime lets auto_pad overrule the pads that some exporters write beside it.
    pads = None if auto_pad == "VALID" else pads
    return Geometry.of(size, strides, dilations, p.Padding.CEIL if ceil_mode else padding, pads)


def window_first(weights: Value) -> Value:
    """[a, b, *window] as [*window, b, a]."""
    return arrays.transpose(weights, [*range(2, weights.ndim), 1, 0])


def _sized(weights: Value, kernel_shape: Ints) -> Value:
    """Weights that are computed may have a window that only the attribute tells."""
    if not kernel_shape or dims.is_static(weights.shape[2:]):
        return weights
    return arrays.reshape(weights, [*arrays.sizes(weights)[:2], *kernel_shape])


@handles("Conv", passes_to=[window])
def convolve(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    **sliding: Unpack[WindowAttributes],
) -> Value:
    weights = _sized(weights, sliding.get("kernel_shape"))
    geometry = window(weights.shape[2:], **sliding).sliding()
    y = convolution.convolve(channels_last(x), window_first(weights), groups=group, **geometry)
    return channels_first(affine(y, None, bias))


@handles("ConvTranspose", passes_to=[window])
def convolve_transposed(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    output_padding: Ints = None,
    output_shape: Ints = None,
    **sliding: Unpack[WindowAttributes],
) -> Value:
    weights = _sized(weights, sliding.get("kernel_shape"))
    geometry = window(weights.shape[2:], **sliding)
    before, after, sizes = [], [], []
    for axis, count in enumerate(arrays.sizes(x)[2:]):
        stride, extra = geometry.strides[axis], output_padding[axis] if output_padding else 0
        whole = (count - 1) * stride + geometry.extent(axis)
        start: ValueSize = geometry.pads[axis]
        cut: ValueSize = sum(geometry.margins(axis)) - extra
        if output_shape or geometry.padding != p.Padding.EXPLICIT:
            same = geometry.extent(axis) - stride
            cut = whole - output_shape[axis - geometry.rank] if output_shape else same
            total = larger(cut + extra, 0)
            start = quotient(total + int(geometry.padding != p.Padding.SAME_UPPER), 2)
        before.append(start)
        after.append(cut - start)
        sizes.append(whole - cut)
    transposed = partial(
        convolution.convolve_transposed,
        channels_last(x),
        window_first(weights),
        groups=group,
        strides=geometry.strides,
        dilations=geometry.dilations,
    )
    # A fold can leave less than one stride of its image beyond the last window.
    if (
        operands.all_fixed(before)
        and operands.all_fixed(after)
        and all(np.add(after, geometry.strides) > 0)
    ):
        pads = [*before, *(max(end, 0) for end in after)]
        y = transposed(sizes=sizes, pads=pads)
    else:
        y = pad_or_crop(transposed(), [0, *(-n for n in before), 0], [0, *(-n for n in after), 0])
    return channels_first(affine(y, None, bias))


@handles("DeformConv", passes_to=[window])
def convolve_deformed(
    x: Value,
    weights: Value,
    offsets: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    group: int = 1,
    offset_group: int = 1,
    **sliding: Unpack[WindowAttributes],
) -> Value:
    geometry = window(weights.shape[2:], **sliding)
    (batch, channels, *image), (_, _, *counts) = arrays.sizes(x), arrays.sizes(offsets)
    rank, taps, sets = geometry.rank, math.prod(geometry.size), batch * offset_group
    offsets = arrays.reshape(offsets, [sets, taps, rank, *counts])
    coordinates = []
    for axis, places in enumerate(np.indices(geometry.size).reshape(rank, taps, *[1] * rank)):
        starts = arrays.expand_dims(p.iota(counts[axis]), *range(1, rank - axis))
        grid = starts * geometry.strides[axis] + places * geometry.dilations[axis]
        regular = arrays.cast(grid - geometry.pads[axis], x.dtype)
        coordinates.append(regular + p.gather(offsets, axis, axis=2))
    images = channels_last(arrays.reshape(x, [sets, quotient(channels, offset_group), *image]))
    samples = channels_first(sampling.sample(images, coordinates))
    if mask is not None:
        samples = samples * arrays.reshape(mask, [sets, 1, taps, *counts])
    outputs, inputs = arrays.sizes(weights)[:2]
    columns = arrays.reshape(samples, [batch, group, inputs * taps, arrays.size_product(counts)])
    y = arrays.reshape(weights, [group, quotient(outputs, group), inputs * taps]) @ columns
    y = channels_last(arrays.reshape(y, [batch, outputs, *counts]))
    return channels_first(affine(y, None, bias))


@handles("Col2Im", passes_to=[window])
def fold_columns(
    columns: Value, image_shape: Value, block_shape: Value, **sliding: Unpack[WindowAttributes]
) -> Value:
    """A scatter rather than a `fold`, since the block's size may be known only at run time."""
    image, block = operands.integers(image_shape), operands.integers(block_shape)
    rank, geometry = len(image), window([1] * len(image), **sliding)
    before, after = geometry.pads[:rank], geometry.pads[rank:]
    canvas = [size + sum(geometry.margins(axis)) for axis, size in enumerate(image)]
    places = constant(np.zeros((1, 1), np.int64))
    for size, taps, stride, gap in zip(
        canvas, block, geometry.strides, geometry.dilations, strict=True
    ):
        count = quotient(size - (taps - 1) * gap - 1, stride) + 1
        own = arrays.expand_dims(p.iota(taps) * gap, 1, 2) + p.iota(count) * stride
        joined = arrays.expand_dims(p.multiply(places, size), 1, 3) + own
        shape = arrays.sizes(joined)
        places = arrays.reshape(joined, [shape[0] * shape[1], shape[2] * shape[3]])
    batch, rows, windows = arrays.sizes(columns)
    channels = quotient(rows, arrays.size_product(block))
    updates = arrays.reshape(columns, [batch, channels, arrays.size_product(block), windows])
    flat = p.scatter_nd(
        arrays.full([arrays.size_product(canvas), batch, channels], 0, columns.dtype),
        arrays.expand_dims(places, 2),
        arrays.transpose(updates, [2, 3, 0, 1]),
        combine=p.Combine.ADD,
    )
    y = arrays.reshape(arrays.move_axis(flat, 0, 2), [batch, channels, *canvas])
    return pad_or_crop(y, [0, 0, *(-n for n in before)], [0, 0, *(-n for n in after)])


@handles("MaxPool", passes_to=[window])
def max_pool(
    x: Value,
    *,
    kernel_shape: Sequence[int],
    storage_order: int = 0,
    **sliding: Unpack[SlidingAttributes],
) -> tuple[Value, Value]:
    geometry = window(kernel_shape, **sliding)
    y = convolution.max_pool(channels_last(x), **vars(geometry))
    return channels_first(y), channels_first(places_of_maxima(x, geometry, bool(storage_order)))


@handles("MaxUnpool", passes_to=[window])
def max_unpool(
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: Sequence[int],
    **sliding: Unpack[SlidingAttributes],
) -> Value:
    geometry, shape = window(kernel_shape, **sliding), arrays.sizes(x)
    for axis, stride in enumerate(geometry.strides):
        margins = sum(geometry.margins(axis))
        shape[axis + 2] = (shape[axis + 2] - 1) * stride + (geometry.size[axis] - margins)
    shape = shape if output_shape is None else operands.integers(output_shape)
    places = arrays.expand_dims(selection.flatten(indices), 1)
    zeros = arrays.full([arrays.size_product(shape)], 0, x.dtype)
    return arrays.reshape(p.scatter_nd(zeros, places, selection.flatten(x)), shape)


@handles("AveragePool", passes_to=[window])
def average_pool(
    x: Value,
    *,
    kernel_shape: Sequence[int],
    count_include_pad: int = 0,
    **sliding: Unpack[SlidingAttributes],
) -> Value:
    geometry = vars(window(kernel_shape, **sliding))
    if (
        count_include_pad
        and geometry["padding"] == p.Padding.CEIL
        and max(geometry["dilations"]) > 1
    ):
        raise ConversionError(
            "with dilations, ceil_mode and count_include_pad together, ONNX's reference counts a "
            "window's overhang and ONNX Runtime does not. Pad explicitly, and turn ceil_mode off"
        )
    y = convolution.average_pool(
        channels_last(x), count_padding=bool(count_include_pad), **geometry
    )
    return channels_first(y)


def _norm(x: Value, order: int, axes: Sequence[int], *, keepdims: bool) -> Value:
    powers = abs(operands.at_least_single(x)) ** order
    y = arrays.reduce(p.reduce_sum, powers, axes, keepdims=keepdims) ** (1 / order)
    return arrays.cast(y, x.dtype)


@handles("LpPool", passes_to=[window])
def norm_pool(
    x: Value, *, kernel_shape: Sequence[int], p: int = 2, **sliding: Unpack[SlidingAttributes]
) -> Value:
    windows = convolution.patches(channels_last(x), **vars(window(kernel_shape, **sliding)))
    return channels_first(_norm(windows, p, [-2], keepdims=False))


@handles("GlobalLpPool")
def global_norm_pool(x: Value, *, p: int = 2) -> Value:
    return _norm(x, p, range(2, x.ndim), keepdims=True)


@handles("GlobalAveragePool")
def global_average_pool(x: Value) -> Value:
    return arrays.reduce(p.reduce_mean, x, range(2, x.ndim), keepdims=True)


@handles("GlobalMaxPool")
def global_max_pool(x: Value) -> Value:
    return arrays.reduce(p.reduce_max, x, range(2, x.ndim), keepdims=True)
