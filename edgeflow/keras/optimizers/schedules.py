"""Learning rates as functions of the step. They are traced into the update."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.engine.configuration import Configurable, builtin

__all__ = [
    "CosineDecay", "CosineDecayRestarts", "ExponentialDecay", "InverseTimeDecay",
    "LearningRateSchedule", "PiecewiseConstantDecay", "PolynomialDecay",
]  # fmt: skip


class LearningRateSchedule(Configurable):
    """Subclasses define `__call__(step)` in tensor operations. The step is an integer tensor."""

    family: ClassVar[str] = "keras.optimizers.schedules"

    def __post_init__(self) -> None:
        for name in "decay_steps", "first_decay_steps":
            if getattr(self, name, 1) <= 0:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")

    def __call__(self, step: TensorLike) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


def _half_cosine(fraction: Tensor) -> Tensor:
    """From 1 down to 0 as the fraction goes from 0 to 1."""
    return (ef.cos(fraction * math.pi) + 1.0) * 0.5


@builtin
class _PeriodicDecay(LearningRateSchedule):
    initial_learning_rate: float
    decay_steps: int
    decay_rate: float
    staircase: bool = False
    name: str | None = None

    def _periods(self, step: TensorLike) -> Tensor:
        periods = ef.cast(step, ef.float32) / self.decay_steps
        return ef.floor(periods) if self.staircase else periods


@builtin
class ExponentialDecay(_PeriodicDecay):
    def __call__(self, step: TensorLike) -> Tensor:
        return self.decay_rate ** self._periods(step) * self.initial_learning_rate


@builtin
class InverseTimeDecay(_PeriodicDecay):
    def __call__(self, step: TensorLike) -> Tensor:
        return self.initial_learning_rate / (self._periods(step) * self.decay_rate + 1.0)


@builtin
class PiecewiseConstantDecay(LearningRateSchedule):
    boundaries: Sequence[int]
    values: Sequence[float]
    name: str | None = None

    def __post_init__(self) -> None:
        if len(self.values) != len(self.boundaries) + 1:
            raise ValueError("there must be one more value than there are boundaries")

    def __call__(self, step: TensorLike) -> Tensor:
        rate = ef.constant(self.values[0], ef.float32)
        for boundary, value in zip(self.boundaries, self.values[1:], strict=True):
            rate = ef.where(ef.cast(step, ef.int64) > math.floor(boundary), float(value), rate)
        return rate


@builtin
class PolynomialDecay(LearningRateSchedule):
    initial_learning_rate: float
    decay_steps: int
    end_learning_rate: float = 0.0001
    power: float = 1.0
    cycle: bool = False
    name: str | None = None

    def __call__(self, step: TensorLike) -> Tensor:
        periods = ef.cast(step, ef.float32) / self.decay_steps
        if self.cycle:
            periods = periods / ef.maximum(ef.math.ceil(periods), 1.0)
        span = self.initial_learning_rate - self.end_learning_rate
        return (1.0 - ef.minimum(periods, 1.0)) ** self.power * span + self.end_learning_rate


@builtin
class CosineDecay(LearningRateSchedule):
    initial_learning_rate: float
    decay_steps: int
    alpha: float = 0.0
    name: str | None = None
    warmup_target: float | None = None
    warmup_steps: int = 0

    def __call__(self, step: TensorLike) -> Tensor:
        step, first = ef.cast(step, ef.float32), self.initial_learning_rate
        peak, warmup = self.warmup_target, self.warmup_steps
        if peak is None:
            peak, warmup = first, 0
        fraction = ef.minimum((step - warmup) / self.decay_steps, 1.0)
        decayed = (_half_cosine(fraction) * (1 - self.alpha) + self.alpha) * peak
        if not warmup:
            return decayed
        return ef.where(step < warmup, step / warmup * (peak - first) + first, decayed)


@builtin
class CosineDecayRestarts(LearningRateSchedule):
    initial_learning_rate: float
    first_decay_steps: int
    t_mul: float = 2.0
    m_mul: float = 1.0
    alpha: float = 0.0
    name: str | None = None

    def __call__(self, step: TensorLike) -> Tensor:
        elapsed, growth = ef.cast(step, ef.float32) / self.first_decay_steps, self.t_mul
        if growth == 1:
            restarts = ef.floor(elapsed)
            fraction = elapsed - restarts
        else:
            # The nudge keeps the very step of a restart from rounding into the period before.
            restarts = ef.floor(ef.math.log(elapsed * (growth - 1) + 1.0) / math.log(growth) + 1e-6)
            length = growth**restarts
            fraction = (elapsed - (length - 1.0) / (growth - 1)) / length
        height = self.m_mul**restarts * _half_cosine(fraction)
        return (height * (1 - self.alpha) + self.alpha) * self.initial_learning_rate
