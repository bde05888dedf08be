"""`keras.random`: `seed` is None for the global stream, a SeedGenerator, or a fixed number."""

from __future__ import annotations

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.random_state import next_key
from edgeflow.core.types import DTypeLike, ShapeLike
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow_converter.ir import Array

__all__ = ["SeedGenerator", "normal", "uniform"]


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
