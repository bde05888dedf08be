"""`keras.random`: `seed` is None for the global stream, a SeedGenerator, or a fixed number."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.random_state import next_key
from edgeflow.core.types import DTypeLike, ShapeLike, TensorLike
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array

__all__ = [
    "SeedGenerator", "beta", "categorical", "dropout", "gamma", "normal", "randint", "shuffle",
    "truncated_normal", "uniform",
]  # fmt: skip


def _key(seed: SeedGenerator | int | None) -> Tensor | Array:
    if isinstance(seed, SeedGenerator):
        return seed.next()
    return next_key() if seed is None else np.array([seed, 0], np.int64)


def normal(
    shape: ShapeLike,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    return ef.random.stateless_normal(shape, _key(seed), mean, stddev, dtype or ef.float32)


def uniform(
    shape: ShapeLike,
    minval: float = 0.0,
    maxval: float = 1.0,
    dtype: DTypeLike | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    return ef.random.stateless_uniform(shape, _key(seed), minval, maxval, dtype or ef.float32)


def truncated_normal(
    shape: ShapeLike,
    mean: float = 0.0,
    stddev: float = 1.0,
    dtype: DTypeLike | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    kind = dtype or ef.float32
    return ef.random.stateless_truncated_normal(shape, _key(seed), mean, stddev, kind)


def randint(
    shape: ShapeLike,
    minval: TensorLike,
    maxval: TensorLike,
    dtype: DTypeLike = "int32",
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    """From `minval`, and below `maxval`."""
    return ef.cast(ef.random.stateless_uniform(shape, _key(seed), minval, maxval, ef.int64), dtype)


def categorical(
    logits: TensorLike,
    num_samples: int,
    dtype: DTypeLike = "int32",
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    return ef.random.stateless_categorical(logits, num_samples, _key(seed), dtype)


def gamma(
    shape: ShapeLike,
    alpha: TensorLike,
    dtype: DTypeLike | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    return ef.random.stateless_gamma(shape, _key(seed), alpha, dtype=dtype or ef.float32)


def beta(
    shape: ShapeLike,
    alpha: TensorLike,
    beta: TensorLike,
    dtype: DTypeLike | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    keys = ef.random.split(_key(seed))
    first = ef.random.stateless_gamma(shape, keys[0], alpha)
    second = ef.random.stateless_gamma(shape, keys[1], beta)
    return ef.cast(first / (first + second), dtype or ef.float32)


def shuffle(x: TensorLike, axis: int = 0, seed: SeedGenerator | int | None = None) -> Tensor:
    count = arrays.size(ef.convert_to_tensor(x), axis)
    ranks = randint([count], 0, np.iinfo(np.int64).max, ef.int64, seed)
    return ef.gather(x, ef.argsort(ranks), axis=axis)


def dropout(
    inputs: TensorLike,
    rate: float,
    noise_shape: Sequence[int | None] | None = None,
    seed: SeedGenerator | int | None = None,
) -> Tensor:
    """Sets a share of the elements to 0, and scales the rest so that the mean stays."""
    if not 0 <= rate < 1:
        raise ValueError(f"rate must be at least 0 and below 1, not {rate}")
    x = ef.convert_to_tensor(inputs)
    wanted = [None] * x.ndim if noise_shape is None else noise_shape
    shape = [arrays.size(x, i - len(wanted)) if n is None else n for i, n in enumerate(wanted)]
    return ef.where(uniform(shape, seed=seed) >= rate, x / (1 - rate), 0.0)
