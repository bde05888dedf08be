"""Resizing, cropping, padding and turning images."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeflow.core import eager_runtime
from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import ShapeLike, SizeLike, TensorLike
from edgeflow.ops import shaping
from edgeflow.ops.elementwise import cast, maximum, minimum, round
from edgeflow.ops.indexing import slice
from edgeflow.ops.shaping import as_sizes, reverse
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose import resize as composed
from edgeflow_converter.ir import AnyOperand

if TYPE_CHECKING:
    from edgeflow_converter.compose.resize import ResizeOptions

_METHODS: Mapping[str, ResizeOptions] = {
    "nearest": {"mode": "nearest", "coordinates": "tf_half_pixel_for_nn", "rounding": "floor"},
    "bilinear": {"mode": "linear"},
    "bicubic": {"mode": "cubic", "cubic_a": -0.5, "exclude_outside": True},
}


class ResizeMethod:
    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"


def as_image(image: TensorLike) -> Tensor:
    x = operand(image)
    if x.ndim not in (3, 4):
        raise ValueError(
            located(f"an image has 3 axes, or 4 with a batch, not the shape {x.shape}")
        )
    return x


def _extent(image: Tensor) -> Tensor:
    """Height and width, as int32."""
    return cast(operand(arrays.size_vector(arrays.sizes(image)[-3:-1])), np.int32)


def _resized_to(
    x: AnyOperand, *, sizes: Sequence[arrays.Size], method: str, antialias: bool
) -> AnyOperand:
    options = _METHODS[method]
    if method != "nearest":
        x = arrays.cast(x, np.float32)
        if antialias:
            options = {**options, "antialias": True, "exclude_outside": True}
    return composed.resize(x, sizes, (-3, -2), **options)


def resize(
    images: TensorLike,
    size: ShapeLike,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Gives float32, but for the nearest neighbour, which keeps the type."""
    if method not in _METHODS:
        raise ValueError(f"the method is one of {', '.join(_METHODS)}, not {method!r}")
    x = as_image(images)
    if preserve_aspect_ratio:
        extent = cast(_extent(x), np.float32)
        scale = arrays.reduce(p.reduce_min, cast(size, np.float32) / extent)
        size = maximum(cast(round(extent * scale), np.int32), 1)
    sizes = as_sizes(size)
    if eager_runtime.may_compile_whole():
        key = ("resize", *sizes, method, antialias)
        steps = functools.partial(_resized_to, sizes=sizes, method=method, antialias=antialias)
        return operand(eager_runtime.run_on_any_extent(key, steps, x.array))
    return operand(_resized_to(x, sizes=sizes, method=method, antialias=antialias))


def crop_to_bounding_box(
    image: TensorLike,
    offset_height: SizeLike,
    offset_width: SizeLike,
    target_height: SizeLike,
    target_width: SizeLike,
) -> Tensor:
    x = as_image(image)
    _require_inside([offset_height, offset_width], [target_height, target_width], _extent(x))
    leading = x.ndim - 3
    begin = [0] * leading + [offset_height, offset_width, 0]
    return slice(x, begin, [-1] * leading + [target_height, target_width, -1])


def pad_to_bounding_box(
    image: TensorLike,
    offset_height: SizeLike,
    offset_width: SizeLike,
    target_height: SizeLike,
    target_width: SizeLike,
) -> Tensor:
    x = as_image(image)
    offset, target = [offset_height, offset_width], [target_height, target_width]
    _require_inside(offset, _extent(x), target)
    after = cast(target, np.int32) - cast(offset, np.int32) - _extent(x)
    leading = [0] * (x.ndim - 3)
    padded = arrays.pad(x, [*leading, *as_sizes(offset), 0], [*leading, *as_sizes(after), 0])
    sizes = arrays.sizes(x)
    return shaping.reshape(padded, [*sizes[:-3], *as_sizes(target), sizes[-1]])


def _require_inside(offset: TensorLike, inner: TensorLike, outer: TensorLike) -> None:
    """Where the sizes are known now. In a run, the op that follows fails on them."""
    start, box, whole = (cast(each, np.int32).known for each in (offset, inner, outer))
    if start is None or box is None or whole is None:
        return
    if (start < 0).any() or (box < 1).any() or (start + box > whole).any():
        where = f"a box of {box.tolist()} at {start.tolist()}"
        raise ValueError(located(f"{where} does not lie inside {whole.tolist()}"))


def resize_with_crop_or_pad(image: TensorLike, target_height: int, target_width: int) -> Tensor:
    """Keeps the middle, or surrounds the image with zeros."""
    x, target = as_image(image), cast([target_height, target_width], np.int32)
    extra = _extent(x) - target
    kept = as_sizes(minimum(_extent(x), target))
    x = crop_to_bounding_box(x, *as_sizes(maximum(extra // 2, 0)), *kept)
    top, left = as_sizes(maximum(-extra // 2, 0))
    return pad_to_bounding_box(x, top, left, target_height, target_width)


def resize_with_pad(
    image: TensorLike,
    target_height: int,
    target_width: int,
    method: str = "bilinear",
    antialias: bool = False,
) -> Tensor:
    """Keeps the aspect ratio, and fills the rest with zeros."""
    x, target = as_image(image), cast([target_height, target_width], np.float32)
    extent = cast(_extent(x), np.float32)
    exact = extent / arrays.reduce(p.reduce_max, extent / target)
    top, left = as_sizes(maximum(cast(p.floor((target - exact) / 2.0), np.int32), 0))
    resized = resize(x, cast(p.floor(exact), np.int32), method, antialias=antialias)
    return pad_to_bounding_box(resized, top, left, target_height, target_width)


def central_crop(image: TensorLike, central_fraction: float) -> Tensor:
    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_fraction is above 0 and at most 1, not {central_fraction}")
    x = as_image(image)
    extent = cast(_extent(x), np.float64)
    margin = cast((extent - extent * float(central_fraction)) / 2.0, np.int32)
    return crop_to_bounding_box(x, *as_sizes(margin), *as_sizes(_extent(x) - 2 * margin))


def flip_left_right(image: TensorLike) -> Tensor:
    return reverse(as_image(image), -2)


def flip_up_down(image: TensorLike) -> Tensor:
    return reverse(as_image(image), -3)


def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    return operand(arrays.move_axis(as_image(image), -3, -2))


def rot90(image: TensorLike, k: int = 1, name: str | None = None) -> Tensor:
    """Counter-clockwise, `k` times."""
    x = as_image(image)
    for _ in range(int(k) % 4):
        x = transpose(flip_left_right(x))
    return x
