"""Changing an image's type and colours, and measuring it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.shapes import as_dtype
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.ops.elementwise import abs, cast, clip_by_value, maximum, sqrt, square
from edgeflow.ops.image.geometry import as_image
from edgeflow.ops.indexing import where
from edgeflow.ops.reductions import reduce_max, reduce_mean, reduce_min, reduce_sum
from edgeflow.ops.shaping import concat, size, stack
from edgeflow_converter import primitives as p

_LUMA = (0.2989, 0.5870, 0.1140)
_IMAGE_AXES = (-3, -2, -1)


def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Floats run from 0 to 1, and integers to their type's largest. Floats always saturate."""
    x, target = operand(image), as_dtype(dtype)
    if "b" in (x.dtype.kind, target.kind):
        raise TypeError(located("an image holds integers or floats, not bools"))
    if x.dtype == target or x.dtype.kind == target.kind == "f":
        return cast(x, target)
    if target.kind == "f":
        return cast(x, target) * (1 / np.iinfo(x.dtype).max)
    if x.dtype.kind == "f":
        return cast(x * (np.iinfo(target).max + 0.5), target)
    levels, wanted = np.iinfo(x.dtype).max + 1, np.iinfo(target).max + 1
    if levels <= wanted:
        return cast(x, target) * (wanted // levels)
    scaled = x // (levels // wanted)
    return cast(maximum(scaled, 0) if saturate and target.kind == "u" else scaled, target)


def _as_floats(change: Callable[[Tensor], Tensor], image: TensorLike) -> Tensor:
    """Applies `change` to the image as floats, and gives the result the image's own type."""
    x = operand(image)
    floats = x if x.dtype in (np.float16, np.float32) else convert_image_dtype(x, np.float32)
    return convert_image_dtype(change(floats), x.dtype, saturate=True)


def _channels(image: TensorLike, count: int) -> list[Tensor]:
    x = operand(image)
    if x.shape[-1:] != (count,):
        raise ValueError(located(f"the last axis of {x.shape} must have {count} channels"))
    return [x[..., channel] for channel in range(count)]


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    def luma(x: Tensor) -> Tensor:
        red, green, blue = (
            each * weight for each, weight in zip(_channels(x, 3), _LUMA, strict=True)
        )
        return (red + green + blue)[..., None]

    return _as_floats(luma, images)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    return stack(_channels(images, 1) * 3, -1)


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    red, green, blue = _channels(images, 3)
    value = reduce_max(images, -1)
    spread = value - reduce_min(images, -1)
    saturation = where(value > 0, spread / where(value > 0, value, 1.0), 0.0)
    # Hue goes round a hexagon, on which red, green and blue are at the sixths 0, 2 and 4.
    divisor = where(spread > 0, spread, 1.0)
    not_red = where(green == value, (blue - red) / divisor + 2.0, (red - green) / divisor + 4.0)
    hue = where(red == value, (green - blue) / divisor, not_red) / 6.0
    return stack([where(hue < 0, hue + 1.0, hue), saturation, value], -1)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    hue, saturation, value = (each[..., None] for each in _channels(images, 3))
    sixths = hue * 6.0
    pure = [abs(sixths - 3.0) - 1.0, 2.0 - abs(sixths - 2.0), 2.0 - abs(sixths - 4.0)]
    return (1.0 - saturation + saturation * clip_by_value(concat(pure, -1), 0.0, 1.0)) * value


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    return _as_floats(lambda x: x + cast(delta, x.dtype), image)


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    def stretched(x: Tensor) -> Tensor:
        mean = reduce_mean(x, (-3, -2), keepdims=True)
        return (x - mean) * cast(contrast_factor, x.dtype) + mean

    return _as_floats(stretched, images)


def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    return _as_floats(lambda x: x ** cast(gamma, x.dtype) * cast(gain, x.dtype), image)


def adjust_saturation(
    image: TensorLike, saturation_factor: TensorLike, name: str | None = None
) -> Tensor:
    def saturated(x: Tensor) -> Tensor:
        hue, saturation, value = _channels(rgb_to_hsv(x), 3)
        saturation = clip_by_value(saturation * cast(saturation_factor, x.dtype), 0.0, 1.0)
        return hsv_to_rgb(stack([hue, saturation, value], -1))

    return _as_floats(saturated, image)


def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    def turned(x: Tensor) -> Tensor:
        hue, saturation, value = _channels(rgb_to_hsv(x), 3)
        return hsv_to_rgb(stack([(hue + cast(delta, x.dtype)) % 1.0, saturation, value], -1))

    return _as_floats(turned, image)


def per_image_standardization(image: TensorLike) -> Tensor:
    """The deviation has a floor, so that an even image gives zeros."""
    x = cast(as_image(image), np.float32)
    centred = x - reduce_mean(x, _IMAGE_AXES, keepdims=True)
    deviation = sqrt(reduce_mean(square(centred), _IMAGE_AXES, keepdims=True))
    count = cast(size(x) // size(deviation), np.float32)
    return centred / maximum(deviation, 1.0 / sqrt(count))


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    x = as_image(images)
    down, across = x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]
    return reduce_sum(abs(down), _IMAGE_AXES) + reduce_sum(abs(across), _IMAGE_AXES)


def psnr(a: TensorLike, b: TensorLike, max_val: float, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio, in decibels."""
    first = as_image(a)
    peak = convert_image_dtype(cast(max_val, first.dtype), np.float32)
    error = convert_image_dtype(first, np.float32) - convert_image_dtype(b, np.float32)
    return p.log(square(peak) / reduce_mean(square(error), _IMAGE_AXES)) * (10 / np.log(10))
