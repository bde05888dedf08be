"""Images of [height, width, channels], with or without a batch axis before."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgeflow.core.location import located
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import ShapeLike, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.indexing import slice, where
from edgeflow.ops.random import uniform
from edgeflow.ops.shaping import as_sizes, reverse, shape
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose import resize as composed

__all__ = ["flip_left_right", "flip_up_down", "random_crop", "random_flip_left_right", "resize"]

_METHODS: dict[str, dict[str, Any]] = {
    "nearest": {"mode": "nearest", "coordinates": "tf_half_pixel_for_nn", "rounding": "floor"},
    "bilinear": {"mode": "linear"},
    "bicubic": {"mode": "cubic", "cubic_a": -0.5, "exclude_outside": True},
}


def _image(image: TensorLike) -> Tensor:
    x = operand(image)
    if x.ndim not in (3, 4):
        raise ValueError(
            located(f"an image has 3 axes, or 4 with a batch, not the shape {x.shape}")
        )
    return x


def resize(
    images: TensorLike,
    size: ShapeLike,
    method: str = "bilinear",
    *,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Gives float32, but for the nearest neighbour, which keeps the type."""
    if method not in _METHODS:
        raise ValueError(f"the method is one of {', '.join(_METHODS)}, not {method!r}")
    x, options = _image(images), _METHODS[method]
    if method != "nearest":
        x = cast(x, np.float32)
        options = options | ({"antialias": True, "exclude_outside": True} if antialias else {})
    return operand(composed.resize(x, as_sizes(size), (-3, -2), **options))


def flip_left_right(image: TensorLike) -> Tensor:
    return reverse(_image(image), -2)


def flip_up_down(image: TensorLike) -> Tensor:
    return reverse(_image(image), -3)


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    x = _image(image)
    return where(uniform([*arrays.sizes(x)[:-3], 1, 1, 1], seed=seed) < 0.5, flip_left_right(x), x)


def random_crop(
    value: TensorLike, size: ShapeLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    x = operand(value)
    room = shape(x) - cast(size, np.int32) + 1
    return slice(x, uniform([x.ndim], 0, room, np.int32, seed), size)
