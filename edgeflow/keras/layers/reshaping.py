"""Layers that move, repeat, add or drop elements without learning anything."""

from __future__ import annotations

from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.layers.spatial import DATA_FORMATS, _Spatial
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.rearranging import quotient


@builtin
class Flatten(Layer):
    """Each sample as a vector, with the channels varying fastest."""

    data_format: str | None = None

    def call(self, inputs: Tensor) -> Tensor:
        if self.data_format == "channels_first" and inputs.ndim > 1:
            inputs = arrays.move_axis(inputs, 1, -1)
        batch, *rest = arrays.sizes(inputs)
        return arrays.reshape(inputs, [batch, arrays.size_product(rest)])


@builtin
class Reshape(Layer):
    """Each sample in `target_shape`, of which one size may be -1."""

    target_shape: Any

    def call(self, inputs: Tensor) -> Tensor:
        batch, *rest = arrays.sizes(inputs)
        sizes = list(self.target_shape)
        # Worked out from one sample, so that an empty batch has a shape too.
        if sizes.count(-1) == 1:
            others = -int(np.prod(sizes))
            sizes[sizes.index(-1)] = quotient(arrays.size_product(rest), others)
        all_fixed = all(isinstance(size, int) for size in (*rest, *sizes))
        if all_fixed and arrays.size_product(rest) != arrays.size_product(sizes):
            raise ValueError(f"samples of {tuple(rest)} do not fill {tuple(self.target_shape)}")
        return arrays.reshape(inputs, [batch, *sizes])


@builtin
class Permute(Layer):
    """The axes after the batch in the order of `dims`, which counts from 1."""

    dims: Any

    def call(self, inputs: Tensor) -> Tensor:
        return ef.transpose(inputs, [0, *self.dims])


@builtin
class RepeatVector(Layer):
    """From [batch, features] to [batch, n, features]."""

    n: int

    def call(self, inputs: Tensor) -> Tensor:
        return arrays.broadcast(arrays.expand_dims(inputs, 1), [1, self.n, 1])


def _margins(amounts: Any, rank: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """What goes before each spatial axis, and what after, from the forms that Keras takes."""
    by_axis = [amounts] * rank if isinstance(amounts, int) or rank == 1 else amounts
    pairs = [(each, each) if isinstance(each, int) else tuple(each) for each in by_axis]
    if len(pairs) != rank or any(len(pair) != 2 or min(pair) < 0 for pair in pairs):
        raise ValueError(f"{amounts!r} does not give two amounts for each of {rank} axes")
    return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)


@builtin
class _ZeroPadding(_Spatial):
    padding: Any = 1

    def _apply(self, x: Tensor) -> Tensor:
        before, after = _margins(self.padding, self.rank)
        return arrays.pad(x, [0, *before, 0], [0, *after, 0])


@builtin
class ZeroPadding1D(_ZeroPadding):
    rank = 1


@builtin
class ZeroPadding2D(_ZeroPadding):
    rank = 2


@builtin
class ZeroPadding3D(_ZeroPadding):
    rank = 3


@builtin
class _Cropping(_Spatial):
    cropping: Any = 1

    def _apply(self, x: Tensor) -> Tensor:
        before, after = _margins(self.cropping, self.rank)
        y = x[:, *(slice(low, -high or None) for low, high in zip(before, after, strict=True))]
        if 0 in y.shape[1:-1]:
            raise ValueError(f"cropping {self.cropping} leaves nothing of {list(x.shape)}")
        return y


@builtin
class Cropping1D(_Cropping):
    rank = 1


@builtin
class Cropping2D(_Cropping):
    cropping: Any = 0
    rank = 2


@builtin
class Cropping3D(_Cropping):
    rank = 3


@builtin
class _UpSampling(_Spatial):
    size: Any = 2

    def _factors(self) -> list[int]:
        return [int(factor) for factor in np.broadcast_to(self.size, self.rank)]

    def _apply(self, x: Tensor) -> Tensor:
        batch, *lengths, channels = arrays.sizes(x)
        factors = self._factors()
        spread = arrays.expand_dims(x, *range(2, 2 * self.rank + 1, 2))
        copies = arrays.broadcast(spread, [1, *(n for f in factors for n in (1, f)), 1])
        grown = (length * factor for length, factor in zip(lengths, factors, strict=True))
        return arrays.reshape(copies, [batch, *grown, channels])


@builtin
class UpSampling1D(_UpSampling):
    rank = 1


@also_in_keras_order(
    "size data_format interpolation",
    data_format=DATA_FORMATS,
    interpolation=("nearest", "bilinear", "bicubic"),
)
@builtin
class UpSampling2D(_UpSampling):
    """`interpolation` is "nearest", "bilinear" or "bicubic"."""

    interpolation: str = "nearest"
    rank = 2

    def _apply(self, x: Tensor) -> Tensor:
        if self.interpolation == "nearest":
            return super()._apply(x)
        sizes = [arrays.size(x, 1 + a) * factor for a, factor in enumerate(self._factors())]
        return ef.image.resize(x, sizes, self.interpolation)


@builtin
class UpSampling3D(_UpSampling):
    rank = 3
