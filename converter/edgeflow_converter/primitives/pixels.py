"""Resizing the bytes of a photo as Pillow does. Opcodes 190 to 199."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.ir import dims
from edgeflow_converter.ir.facts import EVERY_TYPE, IntegerForm, Kind
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import Choice, Sizes
from edgeflow_converter.ir.types import INT64, Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import checked_size, require, sizes_in

__all__ = ["PixelFilter", "resize_pixels"]

_FRACTION_BITS = 22
_LONGEST_EDGE = 2**20
_LONGEST_RESIZED_EDGE = 2**30


class PixelFilter(Choice):
    NEAREST = 0
    BOX = 1
    BILINEAR = 2
    HAMMING = 3
    BICUBIC = 4
    LANCZOS = 5


# How far each filter reaches from its centre, in pixels of the coarser of the two images.
_RADIUS = {
    PixelFilter.BOX: 0.5,
    PixelFilter.BILINEAR: 1.0,
    PixelFilter.HAMMING: 1.0,
    PixelFilter.BICUBIC: 2.0,
    PixelFilter.LANCZOS: 3.0,
}


def _response(filter: PixelFilter, offsets: Array) -> Array:
    if filter == PixelFilter.BOX:
        return ((offsets > -0.5) & (offsets <= 0.5)).astype(np.float64)
    x = np.abs(offsets)
    if filter == PixelFilter.BILINEAR:
        curve = 1 - x
    elif filter == PixelFilter.HAMMING:
        curve = np.sinc(x) * (float(np.float32(0.54)) + float(np.float32(0.46)) * np.cos(np.pi * x))
    elif filter == PixelFilter.BICUBIC:
        curve = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (((x - 5) * x + 8) * x - 4) * -0.5)
    else:
        curve = np.sinc(x) * np.sinc(x / 3)
    return np.where(x < _RADIUS[filter], curve, 0)


def _resized_axis(x: Array, axis: int, length: int, kept: range, filter: PixelFilter) -> Array:
    """The places `kept` of an axis that is resized to `length`."""
    lines = np.moveaxis(x, axis, 0)
    step = len(lines) / length
    if filter == PixelFilter.NEAREST:
        # Pillow adds the step again and again, which rounds differently from multiplying it.
        places = np.cumsum(np.concatenate([[step / 2], np.full(kept.stop - 1, step)]))
        return x.take(places[kept.start :].astype(INT64), axis, mode="clip")
    stretch = max(step, 1.0)
    reach = _RADIUS[filter] * stretch
    resized = []
    for place in kept:
        centre = (place + 0.5) * step
        first, end = max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), len(lines))
        weights = _response(filter, (np.arange(first, end) - centre + 0.5) * (1 / stretch))
        weights = weights / (np.cumsum(weights)[-1] or 1) * 2**_FRACTION_BITS
        whole = (weights + np.copysign(0.5, weights)).astype(INT64)
        total = np.tensordot(whole, lines[first:end], 1) + 2 ** (_FRACTION_BITS - 1)
        resized.append(np.clip(total >> _FRACTION_BITS, 0, 255).astype(np.uint8))
    return np.stack(resized, axis)


def _resize_pixels_rule(
    x: Typed, size: Sizes, start: Sizes, extent: Sizes, fill: Typed, *, filter: PixelFilter
) -> TensorType:
    """A window on the image x [height, width, channels], once that is resized to `size`.

    The window has its corner at `start` and the size `extent`. Where it reaches beyond the image,
    it holds the pixel `fill`. Each axis is filtered in turn, with weights of 22 fractional bits,
    and is rounded to bytes. The width comes first, unless the height loses over twice as many
    pixels. These are the bytes of Pillow 13.
    """
    require(x.dtype == fill.dtype == np.uint8, "it takes uint8")
    require(len(x.shape) == 3, "the image must be [height, width, channels]")
    require(fill.shape in ((1,), (3,)), "a pixel has 1 or 3 channels")
    require(dims.may_equal(x.shape[2], fill.shape[0]), "the fill does not fit the image")
    sizes_in(start, "the window's corner", 2)
    for what, edges, longest in (
        ("the image", x.shape[:2], _LONGEST_EDGE),
        ("the resized image", sizes_in(size, "the size", 2), _LONGEST_RESIZED_EDGE),
    ):
        fixed = [edge for edge in edges if isinstance(edge, int)]
        require(
            all(1 <= edge <= longest for edge in fixed),
            f"an edge of {what} must have from 1 to {longest} pixels",
        )
    window = map(checked_size, sizes_in(extent, "the window's size", 2))
    return TensorType(x.dtype, (*window, *fill.shape))


def _resize_pixels(
    x: Array, size: Array, start: Array, extent: Array, fill: Array, *, filter: PixelFilter
) -> Array:
    window = np.tile(fill, (*extent.tolist(), 1))
    low, high = np.maximum(start, 0), np.minimum(start + extent, size)
    if (low >= high).any():
        return window
    lost_rows, lost_columns = x.shape[:2] - size
    for axis in (0, 1) if lost_rows > max(2 * lost_columns, 0) else (1, 0):
        x = _resized_axis(x, axis, int(size[axis]), range(low[axis], high[axis]), filter)
    window[tuple(map(slice, low - start, high - start))] = x
    return window


resize_pixels = Primitive(
    "resize_pixels",
    190,
    _resize_pixels_rule,
    _resize_pixels,
    kind=Kind.FUSED,
    axes=axes.mixes_all,
    native_dtypes=EVERY_TYPE,
    numpy_exact=True,
    integer_form=IntegerForm.NONE,
    layouts={},
    in_place=(),
    alike=(),
    traced=False,
)
