"""Projections that an optimizer applies to a weight after each update."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import Axes
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.configuration import (
    Configurable,
    builtin,
    deserializer,
    resolve,
    serialize,
)

__all__ = [
    "Constraint", "MaxNorm", "NonNeg", "UnitNorm", "deserialize", "get", "max_norm", "non_neg",
    "serialize", "unit_norm",
]  # fmt: skip


class Constraint(Configurable):
    """Subclasses define `__call__(weight)`, which gives the weight's new value."""

    family: ClassVar[str] = "keras.constraints"

    def __call__(self, weight: Tensor) -> Tensor:
        return weight


def _norms(weight: Tensor, axis: Axes) -> Tensor:
    return ef.sqrt(ef.reduce_sum(weight * weight, axis, keepdims=True))


@builtin
class MaxNorm(Constraint):
    max_value: float = 2
    axis: Any = 0

    def __call__(self, weight: Tensor) -> Tensor:
        norms = _norms(weight, self.axis)
        return weight * (ef.minimum(norms, self.max_value) / (norms + EPSILON))


@builtin
class UnitNorm(Constraint):
    axis: Any = 0

    def __call__(self, weight: Tensor) -> Tensor:
        return weight / (_norms(weight, self.axis) + EPSILON)


@builtin
class NonNeg(Constraint):
    def __call__(self, weight: Tensor) -> Tensor:
        return ef.maximum(weight, 0.0)


max_norm, non_neg, unit_norm = MaxNorm, NonNeg, UnitNorm


def get(identifier: object) -> Callable[[Tensor], Tensor] | None:
    return resolve(Constraint.family, identifier)


deserialize = deserializer(Constraint.family)
