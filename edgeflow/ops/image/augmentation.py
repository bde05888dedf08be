"""Random changes to images. A stateless function takes its key, and the others draw one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from edgeflow.core.random_state import next_key
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import ShapeLike, TensorLike
from edgeflow.ops.elementwise import cast
from edgeflow.ops.image import colour
from edgeflow.ops.image.geometry import as_image, flip_left_right, flip_up_down
from edgeflow.ops.indexing import slice, where
from edgeflow.ops.random import stateless_uniform
from edgeflow.ops.shaping import shape
from edgeflow_converter.compose import arrays

_MOST_HUE_TURN = 0.5


def _perhaps(flip: Callable[[Tensor], Tensor], image: TensorLike, key: TensorLike) -> Tensor:
    """Each image of a batch has its own chance."""
    x = as_image(image)
    return where(stateless_uniform([*arrays.sizes(x)[:-3], 1, 1, 1], key) < 0.5, flip(x), x)


def _factor(lower: float, upper: float, key: TensorLike) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"lower must be 0 or more, and under upper, not {lower} and {upper}")
    return stateless_uniform([], key, lower, upper)


def _delta(max_delta: float, key: TensorLike, most: float = np.inf) -> Tensor:
    if not 0 <= max_delta <= most:
        raise ValueError(f"max_delta must be from 0 to {most}, not {max_delta}")
    return stateless_uniform([], key, -max_delta, max_delta)


def stateless_random_flip_left_right(image: TensorLike, seed: TensorLike) -> Tensor:
    return _perhaps(flip_left_right, image, seed)


def stateless_random_flip_up_down(image: TensorLike, seed: TensorLike) -> Tensor:
    return _perhaps(flip_up_down, image, seed)


def stateless_random_crop(
    value: TensorLike, size: ShapeLike, seed: TensorLike, name: str | None = None
) -> Tensor:
    x = operand(value)
    room = shape(x) - cast(size, np.int32) + 1
    return slice(x, stateless_uniform([x.ndim], seed, 0, room, np.int32), size)


def stateless_random_brightness(image: TensorLike, max_delta: float, seed: TensorLike) -> Tensor:
    return colour.adjust_brightness(image, _delta(max_delta, seed))


def stateless_random_contrast(
    image: TensorLike, lower: float, upper: float, seed: TensorLike
) -> Tensor:
    return colour.adjust_contrast(image, _factor(lower, upper, seed))


def stateless_random_saturation(
    image: TensorLike, lower: float, upper: float, seed: TensorLike
) -> Tensor:
    return colour.adjust_saturation(image, _factor(lower, upper, seed))


def stateless_random_hue(image: TensorLike, max_delta: float, seed: TensorLike) -> Tensor:
    return colour.adjust_hue(image, _delta(max_delta, seed, _MOST_HUE_TURN))


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    return stateless_random_flip_left_right(image, next_key(seed))


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    return stateless_random_flip_up_down(image, next_key(seed))


def random_crop(
    value: TensorLike, size: ShapeLike, seed: int | None = None, name: str | None = None
) -> Tensor:
    return stateless_random_crop(value, size, next_key(seed))


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    return stateless_random_brightness(image, max_delta, next_key(seed))


def random_contrast(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    return stateless_random_contrast(image, lower, upper, next_key(seed))


def random_saturation(
    image: TensorLike, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    return stateless_random_saturation(image, lower, upper, next_key(seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    return stateless_random_hue(image, max_delta, next_key(seed))
