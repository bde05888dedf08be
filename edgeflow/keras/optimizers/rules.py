"""The update rules, with the defaults and the places of epsilon that Keras has."""

from __future__ import annotations

from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, Variable
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.optimizers.base import LearningRate, Optimizer, also_takes_lr

_SMALLEST_MOMENT = 1e-30


def _flushed(moment: Tensor) -> Tensor:
    """A moment that decays for long would become denormal, which stalls the CPU."""
    return ef.where(abs(moment) < _SMALLEST_MOMENT, 0.0, moment)


def _move_average(average: Variable, value: Tensor, decay: float) -> Tensor:
    moved = _flushed(average + (value - average) * (1 - decay))
    average.assign(moved)
    return moved


@also_takes_lr
@builtin
class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    learning_rate: Any = LearningRate(0.01)
    momentum: float = 0.0
    nesterov: bool = False

    def slot_groups(self) -> list[tuple[str, ...]]:
        return [("momentum",)] if self.momentum else []

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        descent = gradient * learning_rate
        if not self.momentum:
            variable.assign_sub(descent)
            return
        slot = self.slot(variable, "momentum")
        velocity = _flushed(slot * self.momentum - descent)
        slot.assign(velocity)
        variable.assign_add(velocity * self.momentum - descent if self.nesterov else velocity)


@also_takes_lr
@builtin
class RMSprop(Optimizer):
    """Steps divided by a moving root mean square of the gradient."""

    learning_rate: Any = LearningRate(0.001)
    rho: float = 0.9
    momentum: float = 0.0
    epsilon: float = 1e-7
    centered: bool = False

    def slot_groups(self) -> list[tuple[str, ...]]:
        wanted = {"velocity": True, "momentum": self.momentum, "average_gradient": self.centered}
        return [(name,) for name, is_wanted in wanted.items() if is_wanted]

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        variance = _move_average(self.slot(variable, "velocity"), gradient * gradient, self.rho)
        if self.centered:
            mean = _move_average(self.slot(variable, "average_gradient"), gradient, self.rho)
            variance = variance - mean * mean
        step = gradient * learning_rate / ef.sqrt(variance + self.epsilon)
        if self.momentum:
            slot = self.slot(variable, "momentum")
            step = _flushed(slot * self.momentum + step)
            slot.assign(step)
        variable.assign_sub(step)


@also_takes_lr
@builtin
class Adam(Optimizer):
    """Kingma and Ba (2015), with epsilon outside the bias correction."""

    learning_rate: Any = LearningRate(0.001)
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7
    amsgrad: bool = False

    def slot_groups(self) -> list[tuple[str, ...]]:
        moments = ("momentum", "velocity")
        return [moments, ("velocity_hat",)] if self.amsgrad else [moments]

    def step_size(self, learning_rate: Tensor) -> Tensor:
        count = ef.cast(self.iterations + 1, ef.float32)
        return learning_rate * ef.sqrt(1.0 - self.beta_2**count) / (1.0 - self.beta_1**count)

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        mean = _move_average(self.slot(variable, "momentum"), gradient, self.beta_1)
        square = _move_average(self.slot(variable, "velocity"), gradient * gradient, self.beta_2)
        if self.amsgrad:
            largest = self.slot(variable, "velocity_hat")
            square = ef.maximum(largest, square)
            largest.assign(square)
        variable.assign_sub(mean * learning_rate / (ef.sqrt(square) + self.epsilon))


@also_in_keras_order(
    "learning_rate weight_decay beta_1 beta_2 epsilon amsgrad clipnorm clipvalue global_clipnorm",
    amsgrad=int,
)
@also_takes_lr
@builtin
class AdamW(Adam):
    """Adam with weight decay by default. The decay does not pass through the moments."""

    def __post_init__(self) -> None:
        if self.weight_decay is None:
            self.weight_decay = 0.004
        super().__post_init__()


@also_takes_lr
@builtin
class Adagrad(Optimizer):
    """Steps divided by the root of the sum of all squared gradients so far."""

    learning_rate: Any = LearningRate(0.001)
    initial_accumulator_value: float = 0.1
    epsilon: float = 1e-7

    def slot_groups(self) -> list[tuple[str, ...]]:
        return [("accumulator",)]

    def initial_slot_value(self) -> float:
        return self.initial_accumulator_value

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        total = self.slot(variable, "accumulator")
        total.assign_add(gradient * gradient)
        variable.assign_sub(gradient * learning_rate / ef.sqrt(total + self.epsilon))


@also_takes_lr
@builtin
class Adadelta(Optimizer):
    """Zeiler (2012): the gradient, times the size of recent steps over that of recent gradients."""

    learning_rate: Any = LearningRate(0.001)
    rho: float = 0.95
    epsilon: float = 1e-7

    def slot_groups(self) -> list[tuple[str, ...]]:
        return [("accumulated_grad", "accumulated_delta_var")]

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        square = _move_average(
            self.slot(variable, "accumulated_grad"), gradient * gradient, self.rho
        )
        steps = self.slot(variable, "accumulated_delta_var")
        step = gradient * ef.sqrt(steps + self.epsilon) / ef.sqrt(square + self.epsilon)
        _move_average(steps, step * step, self.rho)
        variable.assign_sub(step * learning_rate)


@also_takes_lr
@builtin
class Nadam(Optimizer):
    """Dozat (2016): Adam with Nesterov's momentum, which rises to `beta_1` over the first steps."""

    learning_rate: Any = LearningRate(0.001)
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-7

    def __post_init__(self) -> None:
        super().__post_init__()
        self._product = Variable(1.0, trainable=False, name="momentum_product")

    def slot_groups(self) -> list[tuple[str, ...]]:
        return [("momentum", "velocity")]

    def _keyed_variables(self) -> dict[str, Variable]:
        return super()._keyed_variables() | ({"product": self._product} if self.built else {})

    def _momentum(self, steps_ahead: int) -> Tensor:
        return self.beta_1 * (
            1.0 - 0.5 * 0.96 ** ef.cast(self.iterations + steps_ahead, ef.float32)
        )

    def step_size(self, learning_rate: Tensor) -> Tensor:
        self._product.assign(_flushed(self._product * self._momentum(1)))
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        mean = _move_average(self.slot(variable, "momentum"), gradient, self.beta_1)
        square = _move_average(self.slot(variable, "velocity"), gradient * gradient, self.beta_2)
        now, coming = self._momentum(1), self._momentum(2)
        factors = (
            coming / (1.0 - self._product * coming),
            (1.0 - now) / (1.0 - self._product),
            1.0 - self.beta_2 ** ef.cast(self.iterations + 1, ef.float32),
        )
        of_mean, of_gradient, correction = (ef.cast(x, variable.dtype) for x in factors)
        ahead = mean * of_mean + gradient * of_gradient
        variable.assign_sub(ahead * learning_rate / (ef.sqrt(square / correction) + self.epsilon))
