"""Layers that vary each image at random in training, and do nothing at inference."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.layers.dropout import _Noise
from edgeflow.keras.layers.preprocessing import cropped_or_enlarged, cropped_to_proportion
from edgeflow.keras.layers.spatial import _Spatial
from edgeflow_converter.compose import arrays, randomness, sampling

_OUTSIDE = {"reflect": "symmetric", "nearest": "edge", "constant": "zeros", "wrap": "edge"}
_INTERPOLATIONS = {"bilinear": "linear", "nearest": "nearest"}


@builtin
class _Augmenting(_Noise, _Spatial):
    _: KW_ONLY
    seed: int | None = None

    rank = 2
    supports_masking = False
    _takes_integers = False

    def call(self, inputs: Tensor, training: bool | None = True) -> Tensor:
        """As in Keras it acts unless told not to, so that a Dataset's `map` can call it."""
        return super().call(inputs, training)

    def _disturbed(self, x: Tensor) -> Tensor:
        return self._on_images(x, self._apply)

    def _draw(self, images: Tensor, factor: Any) -> Tensor:
        """[batch, 1, 1], uniform between a pair of bounds, or within a number of 0."""
        low, high = factor if isinstance(factor, list | tuple) else (-factor, factor)
        unit = randomness.uniform([arrays.size(images, 0), 1, 1], self.seed_generator.next())
        return ef.cast(unit * (high - low) + low, images.dtype)


@builtin
class RandomFlip(_Augmenting):
    """`mode` is "horizontal", "vertical" or "horizontal_and_vertical"."""

    mode: str = "horizontal_and_vertical"

    def __post_init__(self) -> None:
        if self.mode not in ("horizontal", "vertical", "horizontal_and_vertical"):
            raise ValueError(f"{self.mode!r} is not a mode of flipping")
        super().__post_init__()

    def _apply(self, x: Tensor) -> Tensor:
        for axis, direction in (1, "vertical"), (2, "horizontal"):
            if direction in self.mode:
                x = ef.where(self._draw(x, 1.0)[..., None] < 0, ef.reverse(x, [axis]), x)
        return x


@builtin
class RandomCrop(_Augmenting):
    """One random window for a batch. At inference, the middle is resized to the window's size."""

    height: int
    width: int

    def call(self, inputs: Tensor, training: bool | None = True) -> Tensor:
        if training:
            return super().call(inputs, training)
        if Quirk.KEEPS_SIZE_AT_INFERENCE in self._quirks:
            return inputs
        return self._on_images(inputs, self._fitted)

    def _fitted(self, x: Tensor) -> Tensor:
        middle = cropped_to_proportion(x, self.height, self.width)
        if Quirk.CROPS_CORNER_AT_INFERENCE in self._quirks:
            pairs = zip(arrays.sizes(x)[1:3], arrays.sizes(middle)[1:3], strict=True)
            top, left = ((whole - kept) // 2 for whole, kept in pairs)
            middle = x[:, top : top + self.height, left : left + self.width]
        return ef.image.resize(middle, [self.height, self.width])

    def _apply(self, x: Tensor) -> Tensor:
        keys = iter([self.seed_generator.next(), self.seed_generator.next()])

        def start(room: int | Tensor) -> Tensor:
            return ef.random.stateless_uniform([], next(keys), 0, room + 1, "int32")

        return cropped_or_enlarged(x, self.height, self.width, start)


@builtin
class _Warping(_Augmenting):
    _: KW_ONLY
    fill_mode: str = "reflect"
    interpolation: str = "bilinear"
    fill_value: float = 0.0

    def __post_init__(self) -> None:
        if self.fill_mode not in _OUTSIDE or self.interpolation not in _INTERPOLATIONS:
            raise ValueError(
                f"fill_mode is one of {list(_OUTSIDE)}, interpolation of {list(_INTERPOLATIONS)}"
            )
        super().__post_init__()

    def _source(self, x: Tensor, rows: Any, columns: Any) -> tuple[Any, Any]:
        """Where each pixel is read from. Rows and columns count from the image's centre."""
        raise NotImplementedError

    def _apply(self, x: Tensor) -> Tensor:
        middles = [(_length(x, axis) - 1.0) / 2 for axis in (1, 2)]
        rows, columns = (ef.cast(ef.range(arrays.size(x, axis)), x.dtype) for axis in (1, 2))
        source = self._source(x, rows[:, None] - middles[0], columns - middles[1])
        places = [
            ef.broadcast_to(place + middle, arrays.sizes(x)[:3])
            for place, middle in zip(source, middles, strict=True)
        ]
        for axis in (1, 2) if self.fill_mode == "wrap" else ():
            places[axis - 1] %= _length(x, axis)
            x = ef.concat([x, arrays.slice_axis(x, axis, 0, 1)], axis)
        mode, outside = _INTERPOLATIONS[self.interpolation], _OUTSIDE[self.fill_mode]
        if self.fill_mode == "constant" and self.fill_value:
            return (
                sampling.sample(x - self.fill_value, places, mode=mode, outside=outside)
                + self.fill_value
            )
        return sampling.sample(x, places, mode=mode, outside=outside)


def _length(x: Tensor, axis: int) -> Tensor:
    return ef.cast(arrays.size(x, axis), x.dtype)


@builtin
class RandomRotation(_Warping):
    """Counter-clockwise by `factor` of a full turn."""

    factor: Any

    def _source(self, x: Tensor, rows: Any, columns: Any) -> tuple[Any, Any]:
        angle = self._draw(x, self.factor) * (2 * math.pi)
        cosine, sine = ef.cos(angle), ef.sin(angle)
        return rows * cosine + columns * sine, columns * cosine - rows * sine


@builtin
class RandomZoom(_Warping):
    """Out for positive factors, in for negative. Without `width_factor` both axes zoom alike."""

    height_factor: Any
    width_factor: Any = None

    def _source(self, x: Tensor, rows: Any, columns: Any) -> tuple[Any, Any]:
        down = self._draw(x, self.height_factor)
        across = down if self.width_factor is None else self._draw(x, self.width_factor)
        return rows * (down + 1.0), columns * (across + 1.0)


@builtin
class RandomTranslation(_Warping):
    """Down and to the right, by these shares of the height and the width."""

    height_factor: Any
    width_factor: Any

    def _source(self, x: Tensor, rows: Any, columns: Any) -> tuple[Any, Any]:
        down, across = self._draw(x, self.height_factor), self._draw(x, self.width_factor)
        return rows - down * _length(x, 1), columns - across * _length(x, 2)


@builtin
class RandomBrightness(_Augmenting):
    """Adds `factor` of the width of `value_range`."""

    factor: Any
    value_range: Any = (0, 255)

    def _apply(self, x: Tensor) -> Tensor:
        low, high = self.value_range
        return ef.clip_by_value(x + self._draw(x, self.factor)[..., None] * (high - low), low, high)


@builtin
class RandomContrast(_Augmenting):
    """Scales each channel about its mean, by between 1 - factor[0] and 1 + factor[1]."""

    factor: Any
    value_range: Any = (0, 255)

    def _apply(self, x: Tensor) -> Tensor:
        less, more = self.factor if isinstance(self.factor, list | tuple) else [self.factor] * 2
        mean, gain = ef.reduce_mean(x, [1, 2], keepdims=True), self._draw(x, (1 - less, 1 + more))
        return ef.clip_by_value((x - mean) * gain[..., None] + mean, *self.value_range)
