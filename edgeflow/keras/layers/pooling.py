"""Maxima and means over windows, or over all the spatial axes."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.layers.spatial import _Spatial, padding_of
from edgeflow_converter.compose.convolution import average_pool, max_pool


@builtin
class _Pooling(_Spatial):
    pool_size: Any = 2
    strides: Any = None
    padding: str = "valid"

    _largest: ClassVar[bool]
    _takes_integers = False

    def __post_init__(self) -> None:
        self._per_axis("pool_size")
        self._per_axis("strides", self.pool_size)
        padding_of(self.padding)
        super().__post_init__()

    def _apply(self, x: Tensor) -> Tensor:
        pool = max_pool if self._largest else average_pool
        return pool(x, self.pool_size, strides=self.strides, padding=padding_of(self.padding))


@builtin
class MaxPooling1D(_Pooling):
    rank, _largest = 1, True


@builtin
class MaxPooling2D(_Pooling):
    rank, _largest = 2, True


@builtin
class MaxPooling3D(_Pooling):
    rank, _largest = 3, True


@builtin
class AveragePooling1D(_Pooling):
    rank, _largest = 1, False


@builtin
class AveragePooling2D(_Pooling):
    rank, _largest = 2, False


@builtin
class AveragePooling3D(_Pooling):
    rank, _largest = 3, False


@builtin
class _GlobalPooling(_Spatial):
    _: KW_ONLY
    keepdims: bool = False

    _largest: ClassVar[bool]
    _takes_integers = False

    def _axes(self, x: Tensor) -> list[int]:
        self._channels(x.shape)
        first = 2 if self._channels_first else 1
        return list(range(first, first + self.rank))

    def call(self, inputs: Tensor) -> Tensor:
        reduce = ef.reduce_max if self._largest else ef.reduce_mean
        return reduce(inputs, self._axes(inputs), keepdims=self.keepdims)


@builtin
class GlobalMaxPooling1D(_GlobalPooling):
    rank, _largest = 1, True


@builtin
class GlobalMaxPooling2D(_GlobalPooling):
    rank, _largest = 2, True


@builtin
class GlobalMaxPooling3D(_GlobalPooling):
    rank, _largest = 3, True


@builtin
class GlobalAveragePooling1D(_GlobalPooling):
    """The mean over the steps that are not masked; 0 where there is none."""

    rank, _largest = 1, False

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        if mask is None:
            return super().call(inputs)
        valid = ef.expand_dims(ef.cast(mask, ef.bool), 1 if self._channels_first else 2)
        total, count = (
            ef.reduce_sum(x, self._axes(inputs), keepdims=self.keepdims)
            for x in (ef.where(valid, inputs, 0.0), ef.cast(valid, inputs.dtype))
        )
        return total / ef.maximum(count, 1.0)


@builtin
class GlobalAveragePooling2D(_GlobalPooling):
    rank, _largest = 2, False


@builtin
class GlobalAveragePooling3D(_GlobalPooling):
    rank, _largest = 3, False
