"""Pooling, over fixed windows or to a given size."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    convolution,
    reductions,
)
from edgeflow_converter.compose.convolution import Geometry
from edgeflow_converter.compose.pooling import places_of_maxima
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    as_type,
    channels_first,
    channels_last,
    for_each_axis,
    is_number,
)
from edgeflow_converter.ir import Value, dims


def _window(
    rank: int,
    size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> Geometry:
    listed = size, stride or size, padding, dilation
    if any(isinstance(entry, Value) for each in listed for entry in each):
        raise ConversionError("its window must have a fixed size")
    sizes, strides, pads, dilations = (for_each_axis(each, rank) for each in listed)
    rounding = p.Padding.CEIL if ceil_mode else p.Padding.EXPLICIT
    return Geometry.of(sizes, strides, dilations, rounding, pads * 2)


def _max_pool(
    rank: int,
    x: Value,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> tuple[Value, Value]:
    """The maxima, and their places within each channel's image."""
    window = _window(rank, kernel_size, stride, padding, dilation, ceil_mode)
    images = channels_last(x, rank)
    area = arrays.size_product(arrays.sizes(x)[-rank:])
    places = places_of_maxima(arrays.move_axis(images, -1, 1), window) % area
    return channels_first(convolution.max_pool(images, **vars(window)), x), channels_first(
        places, x
    )


def _average_pool(
    rank: int,
    x: Value,
    kernel_size: Sequence[ValueSize],
    stride: Sequence[int],
    padding: Sequence[int],
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Value:
    is_whole = tuple(map(dim_of, kernel_size)) == x.shape[-rank:] and not any(padding)
    if is_whole and divisor_override is None:
        return arrays.reduce(p.reduce_mean, x, range(-rank, 0), keepdims=True)
    window = _window(rank, kernel_size, stride, padding, [1], ceil_mode)  # type: ignore[arg-type]
    images = channels_last(x, rank)
    if divisor_override is None:
        y = convolution.average_pool(images, count_padding=count_include_pad, **vars(window))
    else:
        windows = convolution.patches(images, **vars(window))
        y = arrays.reduce(p.reduce_sum, windows, -2) / divisor_override
    return channels_first(y, x)


def _adaptive_windows(old: ValueSize, new: ValueSize) -> tuple[Value, Value]:
    """The places [new, taps] of each window, and which count. A short one repeats its last."""
    steps = arrays.expand_dims(p.iota(new), 1)
    starts, ends = steps * old / new, ((steps + 1) * old + (new - 1)) / new
    places = starts + p.iota(quotient(old, new) + 2)
    return p.minimum(places, ends - 1), places < ends


def _adaptive_average_pool(x: Value, output_size: Sequence[ValueSize]) -> Value:
    rank = len(output_size)
    if all(is_number(size, 1) for size in output_size):
        return arrays.reduce(p.reduce_mean, x, range(x.ndim - rank, x.ndim), keepdims=True)
    old, new = dims.static(x.shape[-rank:]), dims.static(map(dim_of, output_size))
    if old and new and not any(np.remainder(old, new)):
        size = np.floor_divide(old, new).tolist()
        return _average_pool(rank, x, size, size, [0], False, False)
    for axis, count in enumerate(output_size, x.ndim - rank):
        places, inside = _adaptive_windows(arrays.size(x, axis), count)
        weights = as_type(inside, x.dtype)
        x = p.interpolate(x, places, weights / p.reduce_sum(weights, [1]), axis=axis)
    return x


@handles("adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(x: Value, output_size: Sequence[int]) -> tuple[Value, Value]:
    image = arrays.sizes(x)[-len(output_size) :]
    numbers = arrays.broadcast(
        arrays.reshape(p.iota(arrays.size_product(image)), image), arrays.sizes(x)
    )
    # From the last axis, so that of equal maxima the first in the image is found.
    for axis, count in reversed(list(enumerate(output_size, x.ndim - len(image)))):
        places, _ = _adaptive_windows(arrays.size(x, axis), count)
        windows, candidates = arrays.take(x, places, axis), arrays.take(numbers, places, axis)
        best = reductions.argmax(windows, axis + 1, keepdims=True)
        numbers = arrays.squeeze(arrays.take_along_axis(candidates, best, axis + 1), axis + 1)
        x = arrays.reduce(p.reduce_max, windows, axis + 1)
    return x, numbers


for _rank in 1, 2, 3:
    handles(f"max_pool{_rank}d_with_indices")(partial(_max_pool, _rank))
    handles(f"avg_pool{_rank}d")(partial(_average_pool, _rank))
    handles(f"adaptive_avg_pool{_rank}d")(_adaptive_average_pool)
handles("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")(_adaptive_average_pool)
