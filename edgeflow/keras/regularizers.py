"""Penalties on weights and activations, which `fit` adds to the loss."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras.engine.configuration import (
    Configurable,
    builtin,
    deserializer,
    resolve,
    serialize,
)

__all__ = [
    "L1", "L1L2", "L2", "Regularizer", "deserialize", "get", "l1", "l1_l2", "l2", "serialize",
]  # fmt: skip


class Regularizer(Configurable):
    """Subclasses define `__call__(x)`, which gives a scalar."""

    family: ClassVar[str] = "keras.regularizers"

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


@builtin
class L1(Regularizer):
    l1: float = 0.01

    def __call__(self, x: Tensor) -> Tensor:
        return ef.reduce_sum(abs(x)) * self.l1


@builtin
class L2(Regularizer):
    l2: float = 0.01

    def __call__(self, x: Tensor) -> Tensor:
        return ef.reduce_sum(x * x) * self.l2


@builtin
class L1L2(Regularizer):
    l1: float = 0.0
    l2: float = 0.0

    def __call__(self, x: Tensor) -> Tensor:
        return L1(self.l1)(x) + L2(self.l2)(x)


l1, l2, l1_l2 = L1, L2, L1L2


def get(identifier: object) -> Callable[[Tensor], Tensor] | None:
    return resolve(Regularizer.family, identifier)


deserialize = deserializer(Regularizer.family)
