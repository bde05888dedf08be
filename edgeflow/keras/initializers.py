"""First values for weights. With the same seed they have the same bits on every CPU."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, init_scope
from edgeflow.core.random_state import next_seed
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.keras.engine.configuration import (
    Configurable,
    builtin,
    deserializer,
    name_builtin,
    resolve,
    serialize,
)
from edgeflow_converter.ir import Array

__all__ = [
    "Constant", "GlorotNormal", "GlorotUniform", "HeNormal", "HeUniform", "Identity", "Initializer",
    "LecunNormal", "LecunUniform", "Ones", "Orthogonal", "RandomNormal", "RandomUniform",
    "TruncatedNormal", "VarianceScaling", "Zeros", "constant", "deserialize", "get",
    "glorot_normal", "glorot_uniform", "he_normal", "he_uniform", "identity", "lecun_normal",
    "lecun_uniform", "ones", "orthogonal", "random_normal", "random_uniform", "serialize",
    "truncated_normal", "variance_scaling", "zeros",
]  # fmt: skip

# Of a standard normal distribution that is cut at two deviations.
_TRUNCATED_DEVIATION = 0.87962566103423978


class Initializer(Configurable):
    """Subclasses define `__call__(shape, dtype=None)`."""

    family: ClassVar[str] = "keras.initializers"

    def __call__(self, shape: Sequence[int], dtype: DTypeLike | None = None) -> Tensor:
        with init_scope():
            return ef.cast(self._values([int(size) for size in shape]), dtype or ef.float32)

    def _values(self, shape: list[int]) -> TensorLike:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


@builtin
class Constant(Initializer):
    value: Any = 0.0

    def _values(self, shape: list[int]) -> TensorLike:
        return np.broadcast_to(np.asarray(self.value), shape)


@builtin
class Zeros(Initializer):
    def _values(self, shape: list[int]) -> TensorLike:
        return np.zeros(shape, np.float32)


@builtin
class Ones(Initializer):
    def _values(self, shape: list[int]) -> TensorLike:
        return np.ones(shape, np.float32)


@builtin
class Identity(Initializer):
    gain: float = 1.0

    def _values(self, shape: list[int]) -> TensorLike:
        if len(shape) != 2:
            raise ValueError(f"Identity makes matrices, not the shape {shape}")
        return np.eye(shape[0], shape[1]) * self.gain


def _key(seed: int | None) -> Array:
    """With a seed every call gives the same values; without one, new values."""
    return np.array([next_seed() if seed is None else seed, 0], np.int64)


@builtin
class RandomUniform(Initializer):
    minval: float = -0.05
    maxval: float = 0.05
    seed: int | None = None

    def _values(self, shape: list[int]) -> TensorLike:
        draws = ef.random.stateless_uniform(shape, _key(self.seed))
        return draws * (self.maxval - self.minval) + self.minval


@builtin
class RandomNormal(Initializer):
    mean: float = 0.0
    stddev: float = 0.05
    seed: int | None = None

    def _values(self, shape: list[int]) -> TensorLike:
        return ef.random.stateless_normal(shape, _key(self.seed)) * self.stddev + self.mean


@builtin
class TruncatedNormal(RandomNormal):
    def _values(self, shape: list[int]) -> TensorLike:
        draws = ef.random.stateless_truncated_normal(shape, _key(self.seed))
        return draws * self.stddev + self.mean


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """How many inputs feed an output, and how many outputs an input feeds."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    taps = math.prod(shape[:-2])
    return taps * shape[-2], taps * shape[-1]


@builtin
class VarianceScaling(Initializer):
    scale: float = 1.0
    mode: str = "fan_in"
    distribution: str = "truncated_normal"
    seed: int | None = None

    def __post_init__(self) -> None:
        if self.mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f'mode is "fan_in", "fan_out" or "fan_avg", not {self.mode!r}')
        if self.distribution not in ("uniform", "normal", "truncated_normal", "untruncated_normal"):
            raise ValueError(f"{self.distribution!r} is not a distribution")

    def _values(self, shape: list[int]) -> TensorLike:
        inputs, outputs = _fans(shape)
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode]
        deviation = math.sqrt(self.scale / max(fan, 1))
        if self.distribution == "uniform":
            limit = deviation * math.sqrt(3)
            return RandomUniform(-limit, limit, self.seed)(shape)
        if self.distribution == "untruncated_normal":
            return RandomNormal(0, deviation, self.seed)(shape)
        return TruncatedNormal(0, deviation / _TRUNCATED_DEVIATION, self.seed)(shape)


@builtin
class _NamedScaling(Initializer):
    seed: int | None = None
    _scaling: ClassVar[tuple[float, str, str]]

    def _values(self, shape: list[int]) -> TensorLike:
        return VarianceScaling(*self._scaling, self.seed)(shape)


@builtin
class GlorotUniform(_NamedScaling):
    _scaling = (1.0, "fan_avg", "uniform")


@builtin
class GlorotNormal(_NamedScaling):
    _scaling = (1.0, "fan_avg", "truncated_normal")


@builtin
class HeUniform(_NamedScaling):
    _scaling = (2.0, "fan_in", "uniform")


@builtin
class HeNormal(_NamedScaling):
    _scaling = (2.0, "fan_in", "truncated_normal")


@builtin
class LecunUniform(_NamedScaling):
    _scaling = (1.0, "fan_in", "uniform")


@builtin
class LecunNormal(_NamedScaling):
    _scaling = (1.0, "fan_in", "truncated_normal")


@builtin
class Orthogonal(Initializer):
    gain: float = 1.0
    seed: int | None = None

    def _values(self, shape: list[int]) -> TensorLike:
        if len(shape) < 2:
            raise ValueError(f"Orthogonal needs two axes or more, not the shape {shape}")
        rows, columns = math.prod(shape[:-1]), shape[-1]
        draws = ef.random.stateless_normal(sorted([rows, columns], reverse=True), _key(self.seed))
        q, r = ef.linalg.qr(draws)
        # Without these signs the result would not be uniform over the orthogonal matrices.
        basis = q.numpy() * np.where(np.diagonal(r.numpy()) < 0, -self.gain, self.gain)
        return (basis.T if rows < columns else basis).reshape(shape)


glorot_normal, glorot_uniform = GlorotNormal, GlorotUniform
he_normal, he_uniform = HeNormal, HeUniform
lecun_normal, lecun_uniform = LecunNormal, LecunUniform
random_normal, random_uniform, truncated_normal = RandomNormal, RandomUniform, TruncatedNormal
constant, identity, ones, zeros = Constant, Identity, Ones, Zeros
orthogonal, variance_scaling = Orthogonal, VarianceScaling
name_builtin(Initializer.family, RandomUniform, "uniform")
name_builtin(Initializer.family, RandomNormal, "normal")
name_builtin(Initializer.family, Orthogonal, "OrthogonalInitializer")
name_builtin(Initializer.family, Identity, "IdentityInitializer")
name_builtin(Initializer.family, Zeros, "zero")
name_builtin(Initializer.family, Ones, "one")

# As `edgeflow` itself names them.
constant_initializer, ones_initializer, zeros_initializer = Constant, Ones, Zeros
random_normal_initializer, random_uniform_initializer = RandomNormal, RandomUniform


def get(identifier: object) -> Callable[..., TensorLike]:
    return resolve(Initializer.family, identifier)


deserialize = deserializer(Initializer.family)
