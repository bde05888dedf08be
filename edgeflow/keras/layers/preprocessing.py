"""Layers that bring raw data into range, inside the model so that they convert with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, nest
from edgeflow.core.frames import require_eager
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.spatial import _Spatial
from edgeflow_converter.compose import arrays


@builtin
class Rescaling(Layer):
    """inputs * scale + offset"""

    scale: Any
    offset: Any = 0.0

    supports_masking = True
    _takes_integers = False

    def call(self, inputs: Tensor) -> Tensor:
        scale, offset = (np.asarray(x, inputs.dtype) for x in (self.scale, self.offset))
        return inputs * scale + offset if offset.any() else inputs * scale


@builtin
class _Fitting(_Spatial):
    """Brings one image, or each of a batch, to a size."""

    height: int
    width: int

    rank = 2
    _takes_integers = False

    def call(self, inputs: Tensor) -> Tensor:
        return self._on_images(inputs, self._apply)


@builtin
class Resizing(_Fitting):
    """`crop_to_aspect_ratio` keeps the middle of the image, rather than stretch the whole."""

    interpolation: str = "bilinear"
    crop_to_aspect_ratio: bool = False

    def _apply(self, x: Tensor) -> Tensor:
        if self.crop_to_aspect_ratio:
            x = cropped_to_proportion(x, self.height, self.width)
        return ef.image.resize(x, [self.height, self.width], self.interpolation)


@builtin
class CenterCrop(_Fitting):
    """The middle of each image. One that is too small is cropped to proportion, then enlarged."""

    def _apply(self, x: Tensor) -> Tensor:
        return cropped_or_enlarged(x, self.height, self.width, lambda room: room // 2)


def cropped_or_enlarged(
    images: Tensor, height: int, width: int, start: Callable[[int | Tensor], int | Tensor]
) -> Tensor:
    """`start` says where a crop begins on an axis, from the number of pixels to spare there."""
    count, rows, columns, channels = arrays.sizes(images)

    def cropped() -> Tensor:
        corner = [0, start(rows - height), start(columns - width), 0]
        sizes = [count, height, width, channels]
        return arrays.reshape(ef.slice(images, corner, [-1, height, width, -1]), sizes)

    def enlarged() -> Tensor:
        return ef.image.resize(cropped_to_proportion(images, height, width), [height, width])

    if isinstance(rows, int) and isinstance(columns, int):
        return cropped() if rows >= height and columns >= width else enlarged()
    return cast(
        Tensor, ef.cond(ef.logical_and(rows >= height, columns >= width), cropped, enlarged)
    )


def cropped_to_proportion(images: Tensor, height: int, width: int) -> Tensor:
    """The largest middle part of each image that has these proportions."""
    rows, columns = arrays.sizes(images)[1:3]
    kept_rows = _between_1_and(rows, columns * height // width)
    return _middle(images, kept_rows, _between_1_and(columns, rows * width // height))


def _between_1_and(most: int | Tensor, size: int | Tensor) -> int | Tensor:
    if isinstance(most, int) and isinstance(size, int):
        return max(min(most, size), 1)
    return ef.maximum(ef.minimum(most, size), 1)


def _middle(images: Tensor, height: int | Tensor, width: int | Tensor) -> Tensor:
    rows, columns = arrays.sizes(images)[1:3]
    top, left = (rows - height) // 2, (columns - width) // 2
    return images[:, top : top + height, left : left + width]


@builtin
class Normalization(Layer):
    """Standardizes each feature along `axis`, by given statistics or those that `adapt` finds."""

    axis: Any = -1
    mean: Any = None
    variance: Any = None
    invert: bool = False

    supports_masking = True
    _takes_integers = False

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.variance is None):
            raise ValueError("give both the mean and the variance, or neither")
        self._is_adapted = self.mean is None
        super().__post_init__()

    def _kept(self, rank: int) -> list[int]:
        return sorted(arrays.axis_of(a, rank) for a in nest.flatten(self.axis) if a is not None)

    def build(self, input_shape: TensorShape) -> None:
        self._shape = [input_shape[axis] for axis in self._kept(len(input_shape))]
        if self._is_adapted:
            self.mean = self.add_weight(self._shape, "zeros", trainable=False, name="mean")
            self.variance = self.add_weight(self._shape, "ones", trainable=False, name="variance")
            self.count = self.add_weight(dtype="int64", trainable=False, name="count")

    def adapt(self, data: Any) -> None:
        """Takes the statistics of an array, or of an iterable of batches."""
        require_eager("adapt")
        whole = isinstance(data, Tensor | list) or hasattr(data, "__array__")
        count, mean, squares = 0, np.zeros(()), np.zeros(())
        for batch in [data] if whole else data:
            x = np.asarray(batch[0] if isinstance(batch, tuple) else batch, np.float64)
            if not self.built:
                self.build(TensorShape(x.shape))
            kept = self._kept(x.ndim)
            rows = np.moveaxis(x, kept, range(-len(kept), 0)).reshape(-1, *self._shape)
            if len(rows):
                shift, total = rows.mean(0) - mean, count + len(rows)
                squares = squares + (rows.var(0) + shift * shift * count / total) * len(rows)
                count, mean = total, mean + shift * len(rows) / total
        if not (self._is_adapted and count):
            raise ValueError("adapt needs some data, and a layer that was given no statistics")
        self.set_weights([mean, squares / count, count])

    def call(self, inputs: Tensor) -> Tensor:
        statistics: tuple[Any, ...] = self.mean, self.variance
        if not self._is_adapted:
            given = (np.broadcast_to(x, self._shape) for x in statistics)
            statistics = tuple(ef.constant(x, inputs.dtype) for x in given)
        others = [axis for axis in range(inputs.ndim) if axis not in self._kept(inputs.ndim)]
        mean, variance = (arrays.expand_dims(x, *others) for x in statistics)
        deviation = ef.maximum(ef.sqrt(variance), EPSILON)
        return inputs * deviation + mean if self.invert else (inputs - mean) / deviation

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({"mean": None, "variance": None} if self._is_adapted else {})
