"""Resizing, one axis at a time. The modes and their names are those of ONNX's Resize.

TensorFlow's nearest neighbour with half-pixel centres is `tf_half_pixel_for_nn` with `floor`, and
with aligned corners it rounds by `round_prefer_ceil`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypedDict, Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.norms import along
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import AnyOperand, Operand, constant

# Each takes coordinates, and how near to a half one must be to count as a tie.
_ROUNDINGS: dict[str, Callable[[Operand, float], Operand]] = {
    "round_prefer_floor": lambda x, margin: p.ceil(x - (0.5 + margin)),
    "round_prefer_ceil": lambda x, margin: p.floor(x + (0.5 + margin)),
    "floor": lambda x, margin: p.floor(x),
    "ceil": lambda x, margin: p.ceil(x),
}


def _real(x: Operand | float) -> Operand:
    return arrays.cast(x, np.float64) if isinstance(x, Operand) else constant(x, np.float64)


def _sources(
    places: Operand,
    old: Operand,
    new: Operand,
    scale: Operand | None,
    coordinates: str,
    region: Sequence[Operand | float],
) -> Operand:
    """Where on the old axis each place of the new one lies."""

    def unscaled(x: Operand) -> Operand:
        # A ratio of sizes gives exact ties. A scale was rounded to float32, so the quotient is too.
        return x * old / new if scale is None else _real(arrays.cast(x / scale, np.float32))

    match coordinates:
        case "half_pixel":
            return unscaled(places + 0.5) - 0.5
        case "half_pixel_symmetric":
            return unscaled(places + 0.5 - new / 2) + old / 2 - 0.5
        case "pytorch_half_pixel":
            return p.select(new > 1, unscaled(places + 0.5) - 0.5, 0)
        case "tf_half_pixel_for_nn":
            return unscaled(places + 0.5)
        case "asymmetric":
            return unscaled(places)
        case "align_corners":
            return p.select(new > 1, places * (old - 1) / (new - 1), 0)
        case "tf_crop_and_resize":
            start, end = map(_real, region)
            spread = start * (old - 1) + places * (end - start) * (old - 1) / (new - 1)
            return p.select(new > 1, spread, (start + end) * (old - 1) / 2)
    raise OperandError(f'"{coordinates}" is not a way to map coordinates')


def cubic_kernel(distance: AnyOperand, a: float) -> AnyOperand:
    """Keys' convolution kernel, at distances that are not negative."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return p.select(distance <= 1, near, p.select(distance < 2, far, 0))


def _taps(
    sources: Operand, mode: str, cubic_a: float, shrink: Operand | None
) -> tuple[Operand, Operand]:
    """The places and weights, [new, taps], of a kernel that is widened by 1 / `shrink`."""
    reach: Size = 1 if mode == "linear" else 2
    if shrink is not None:
        reach = arrays.cast(p.ceil(reach / shrink), np.int64)
    sources = arrays.expand_dims(sources, 1)
    places = p.floor(sources) + _real(p.iota(2 * reach) + (1 - reach))
    distance = abs(places - sources) if shrink is None else abs(places - sources) * shrink
    if mode == "linear":
        return places, p.maximum(1 - distance, 0)
    return places, cubic_kernel(distance, cubic_a)


def resize_axis(
    x: AnyOperand,
    axis: int,
    size: Size,
    *,
    scale: Operand | float | None = None,
    mode: str = "linear",
    coordinates: str = "half_pixel",
    rounding: str = "round_prefer_floor",
    tie_margin: float = 0.0,
    cubic_a: float = -0.75,
    antialias: bool = False,
    exclude_outside: bool = False,
    region: Sequence[Operand | float] = (0, 1),
    outside: float = 0.0,
) -> AnyOperand:
    """`mode` is nearest, linear or cubic; the last two take floats.

    `scale` maps coordinates in place of the ratio of the sizes. `tf_crop_and_resize` reads the
    `region` (start, end) as fractions of the axis, and gives `outside` beyond the axis.
    """
    if mode not in ("nearest", "linear", "cubic") or rounding not in _ROUNDINGS:
        raise OperandError(f'"{mode}" with "{rounding}" is not a way to resize')
    axis = arrays.axis_of(axis, x.ndim)
    size = arrays.cast(size, np.int64) if isinstance(size, Operand) else size
    old, new = _real(arrays.size(x, axis)), _real(size)
    scale = None if scale is None else _real(scale)
    sources = _sources(_real(p.iota(size)), old, new, scale, coordinates, region)

    def indices(places: Operand) -> Operand:
        return arrays.cast(clip(places, 0, old - 1), np.int64)

    if mode == "nearest":
        y = p.gather(x, indices(_ROUNDINGS[rounding](sources, tie_margin)), axis=axis)
    else:
        shrink = p.minimum(new / old if scale is None else scale, 1) if antialias else None
        places, weights = _taps(sources, mode, cubic_a, shrink)
        if exclude_outside:
            weights = p.select((places >= 0) & (places < old), weights, 0)
        if exclude_outside or antialias:
            weights = weights / arrays.reduce(p.reduce_sum, weights, 1, keepdims=True)
        y = p.interpolate(x, indices(places), arrays.cast(weights, x.dtype), axis=axis)
    if coordinates != "tf_crop_and_resize":
        return y
    inside = along((sources >= 0) & (sources <= old - 1), axis, x.ndim)
    return arrays.where(inside, y, outside)


def cheapest_order(x: Operand, axes: Sequence[int], sizes: Sequence[Size]) -> list[int]:
    """The order in which to resize, as indices into `axes`.

    An inner axis is the slowest to resize, so it goes where the tensor is smallest: axes that
    shrink come first, from the outermost, and then the others, from the innermost. A free size
    is taken to grow.
    """

    def priority(place: int) -> tuple[int, int]:
        axis, new = arrays.axis_of(axes[place], x.ndim), sizes[place]
        old = x.shape[axis]
        shrinks = isinstance(old, int) and not isinstance(new, Operand) and new < old
        return (0, axis) if shrinks else (1, -axis)

    return sorted(range(len(axes)), key=priority)


class ResizeOptions(TypedDict, total=False):
    """Those of `resize_axis` that are the same for every axis."""

    mode: str
    coordinates: str
    rounding: str
    tie_margin: float
    cubic_a: float
    antialias: bool
    exclude_outside: bool


def resize(
    x: AnyOperand,
    sizes: Sequence[Size],
    axes: Sequence[int] = (1, 2),
    **options: Unpack[ResizeOptions],
) -> AnyOperand:
    """To `sizes` along `axes`, by default those of a channels-last image. See `resize_axis`."""
    if len(axes) != len(sizes):
        raise OperandError(f"{len(sizes)} sizes do not fit {len(axes)} axes")
    for place in cheapest_order(x, axes, sizes):
        x = resize_axis(x, axes[place], sizes[place], **options)
    return x
