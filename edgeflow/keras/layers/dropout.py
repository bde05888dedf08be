"""Layers that add noise in training, and do nothing otherwise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import field
from numbers import Integral
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import DTypeLike
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.layers.spatial import DATA_FORMATS
from edgeflow_converter.compose import arrays, randomness

_LOWEST_SELU = -1.7580993408473766


def require_rate(**rates: float) -> None:
    for name, rate in rates.items():
        if not 0 <= rate < 1:
            raise ValueError(f"{name} must be at least 0 and below 1, not {rate}")


def dropout_factors(
    shape: Sequence[Any], rate: float, seeds: SeedGenerator, dtype: DTypeLike
) -> Tensor:
    """0 with the chance `rate`, and otherwise what makes the mean 1."""
    kept = randomness.uniform(shape, seeds.next()) >= rate
    return ef.where(kept, ef.constant(1 / (1 - rate), dtype), 0.0)


@builtin
class _Noise(Layer):
    supports_masking = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require_rate(rate=getattr(self, "rate", 0))
        self.seed_generator = SeedGenerator(self.seed)  # type: ignore[attr-defined]

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        return self._disturbed(ef.cast(inputs, self.compute_dtype)) if training else inputs

    def _disturbed(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _normal(self, x: Tensor) -> Tensor:
        return ef.cast(randomness.normal(arrays.sizes(x), self.seed_generator.next()), x.dtype)


@builtin
class Dropout(_Noise):
    """Sets a share of the elements to 0. A size of 1 in `noise_shape` drops along that axis."""

    rate: float
    noise_shape: Any = None
    seed: int | None = None

    def _disturbed(self, x: Tensor) -> Tensor:
        if not self.rate:
            return x
        wanted = [None] * x.ndim if self.noise_shape is None else self.noise_shape
        shape = [arrays.size(x, i - len(wanted)) if n is None else n for i, n in enumerate(wanted)]
        return x * dropout_factors(shape, self.rate, self.seed_generator, x.dtype)


@builtin
class _SpatialDropout(Dropout):
    """Drops whole channels."""

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "rate": self.rate, "seed": self.seed}  # all that Keras takes


@builtin
class SpatialDropout1D(_SpatialDropout):
    noise_shape: Any = field(default=(None, 1, None), init=False)


@also_in_keras_order(
    "rate data_format seed name dtype", data_format=DATA_FORMATS, seed=Integral | None
)
@builtin
class SpatialDropout2D(_SpatialDropout):
    noise_shape: Any = field(default=(None, 1, 1, None), init=False)
    data_format: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.data_format not in DATA_FORMATS:
            raise ValueError(f"{self.data_format!r} is not a data_format")
        if self.data_format == "channels_first":
            self.noise_shape = (None, None, 1, 1)
        super().__post_init__()

    def get_config(self) -> dict[str, Any]:
        is_default = self.data_format != "channels_first"
        return super().get_config() | ({} if is_default else {"data_format": self.data_format})


@builtin
class GaussianNoise(_Noise):
    stddev: float
    seed: int | None = None

    def _disturbed(self, x: Tensor) -> Tensor:
        return x + self._normal(x) * self.stddev


@builtin
class GaussianDropout(_Noise):
    rate: float
    seed: int | None = None

    def _disturbed(self, x: Tensor) -> Tensor:
        return x * (self._normal(x) * math.sqrt(self.rate / (1 - self.rate)) + 1.0)


@builtin
class AlphaDropout(Dropout):
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1."""

    def _disturbed(self, x: Tensor) -> Tensor:
        # A dropped element becomes SELU's lowest value, and then all are standardized again.
        lowered = super()._disturbed(x - _LOWEST_SELU) * (1 - self.rate) + _LOWEST_SELU
        variance = (1 - self.rate) * (1 + self.rate * _LOWEST_SELU**2)
        return (lowered - self.rate * _LOWEST_SELU) / math.sqrt(variance)
