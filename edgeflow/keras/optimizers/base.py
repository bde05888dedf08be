"""Optimizer: clipping, weight decay, constraints and state, around a rule for one variable."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, Variable, init_scope
from edgeflow.distribute import get_strategy
from edgeflow.keras.engine import state
from edgeflow.keras.engine.configuration import Configurable, builtin, resolve, snake_case
from edgeflow.keras.optimizers.schedules import LearningRateSchedule


class LearningRate:
    """The attribute: it takes a number or a schedule, and gives a variable or the present rate."""

    def __init__(self, default: float) -> None:
        self.default = default

    def __get__(self, optimizer: Any, owner: type | None = None) -> Any:
        if optimizer is None:
            return self.default
        rate = optimizer._rate
        if isinstance(rate, Tensor):
            return rate
        value = rate(optimizer.iterations) if isinstance(rate, LearningRateSchedule) else rate()
        return ef.cast(value, ef.float32)

    def __set__(self, optimizer: Any, value: Any) -> None:
        if isinstance(value, Mapping):
            value = resolve(LearningRateSchedule.family, value)
        before = vars(optimizer).get("_rate")
        if before is None:
            fixed = not callable(value) and not isinstance(value, Variable)
            optimizer._rate = (
                Variable(np.float32(value), False, "learning_rate") if fixed else value
            )
        elif isinstance(before, Variable) and not callable(value):
            before.assign(ef.cast(value, ef.float32))
        else:
            raise TypeError("a schedule is fixed when the optimizer is made: make a new optimizer")


@builtin
class Optimizer(Configurable, state.Checkpointed):
    """Subclasses define `update_step`, and name the state that it needs in `slot_groups`."""

    family: ClassVar[str] = "keras.optimizers"
    learning_rate: Any = LearningRate(0.001)
    _: KW_ONLY
    weight_decay: float | None = None
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.clipnorm, self.clipvalue, self.global_clipnorm)) > 1:
            raise ValueError("give at most one of clipnorm, clipvalue and global_clipnorm")
        self.name = self.name or snake_case(type(self).__name__)
        self.built = False
        self.iterations = Variable(np.int64(0), trainable=False, name="iteration")
        self.updated: dict[Variable, int] = {}  # the variables that it has slots for, numbered
        self._slots: dict[tuple[int, str], Variable] = {}
        self._undecayed: tuple[set[Variable], Sequence[str]] = set(), ()
        self._strategy = get_strategy()

    def slot_groups(self) -> list[tuple[str, ...]]:
        """The names of the slots. Files hold them group by group, then variable by variable."""
        return []

    def initial_slot_value(self) -> float:
        return 0.0

    def slot(self, variable: Variable, name: str) -> Variable:
        return self._slots[self.updated[variable], name]

    def step_size(self, learning_rate: Tensor) -> Tensor:
        """What `update_step` gets as its learning rate, worked out once for all the variables."""
        return learning_rate

    def update_step(self, gradient: Tensor, variable: Variable, learning_rate: Tensor) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define update_step")

    def build(self, variables: Iterable[Variable]) -> None:
        """Makes slots for those of the variables that have none yet."""
        for variable in variables:
            if variable in self.updated:
                continue
            index = self.updated[variable] = len(self.updated)
            start = np.full(variable.shape, self.initial_slot_value(), variable.dtype)
            with init_scope():
                for name in (name for group in self.slot_groups() for name in group):
                    path = f"{self.name}/{getattr(variable, 'path', variable.name)}/{name}"
                    self._slots[index, name] = Variable(start, trainable=False, name=path)
        self.built = True
        self._restore_awaited()

    def exclude_from_weight_decay(
        self, var_list: Iterable[Variable] | None = None, var_names: Sequence[str] | None = None
    ) -> None:
        """`var_names` are regular expressions, searched for in the variables' names."""
        if self.built:
            raise ValueError("exclude variables from weight decay before the first step")
        self._undecayed = set(var_list or ()), var_names or ()

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> Variable:
        """One step. With several workers, the gradients are first summed over them."""
        pairs = list(grads_and_vars)
        self.apply([gradient for gradient, _ in pairs], [variable for _, variable in pairs])
        return self.iterations

    def apply(
        self, grads: Sequence[Any], trainable_variables: Sequence[Variable] | None = None
    ) -> None:
        variables = list(self.updated) if trainable_variables is None else trainable_variables
        strategy = self._strategy if self._strategy.num_replicas_in_sync > 1 else get_strategy()
        if strategy.num_replicas_in_sync > 1:
            strategy.broadcast_once(variables)
            grads = strategy.sum_gradients(list(grads))
        self._apply_locally(grads, variables)

    def _apply_locally(self, gradients: Sequence[Any], variables: Sequence[Variable]) -> None:
        """One step, with gradients that are the same on every worker already."""
        if len(gradients) != len(variables):
            raise ValueError(f"there are {len(gradients)} gradients for {len(variables)} variables")
        pairs = [(g, v) for g, v in zip(gradients, variables, strict=True) if g is not None]
        if not pairs:
            raise ValueError("no variable has a gradient: the loss does not depend on any of them")
        if self.built:
            Optimizer.build(self, variables)  # a subclass's `build` expects to run once
        else:
            self.build(variables)
        clipped = self._clipped([ef.cast(g, v.dtype) for g, v in pairs])
        rate = self.learning_rate.read()
        size = self.step_size(rate)
        for gradient, (_, variable) in zip(clipped, pairs, strict=True):
            if self.weight_decay and self._decays(variable):
                variable.assign_sub(variable * ef.cast(rate * self.weight_decay, variable.dtype))
            self.update_step(gradient, variable, ef.cast(size, variable.dtype))
            if constraint := getattr(variable, "constraint", None):
                variable.assign(constraint(variable))
        self.iterations.assign_add(1)

    def _decays(self, variable: Variable) -> bool:
        listed, patterns = self._undecayed
        return variable not in listed and not any(re.search(x, variable.name) for x in patterns)

    def _clipped(self, gradients: list[Any]) -> list[Any]:
        if self.clipvalue:
            return [ef.clip_by_value(g, -self.clipvalue, self.clipvalue) for g in gradients]
        if self.clipnorm:
            return [ef.clip_by_norm(g, self.clipnorm) for g in gradients]
        if self.global_clipnorm:
            return list(ef.clip_by_global_norm(gradients, self.global_clipnorm)[0])
        return gradients

    def _counters(self) -> dict[str, Variable]:
        rate = vars(self)["_rate"]
        return {"iterations": self.iterations} | (
            {"learning_rate": rate} if isinstance(rate, Variable) else {}
        )

    def _keyed_variables(self) -> dict[str, Variable]:
        return self._counters() | {
            f"{name}/{index}": self._slots[index, name]
            for group in self.slot_groups()
            for index in self.updated.values()
            for name in group
        }

    @property
    def variables(self) -> list[Variable]:
        return list(self._keyed_variables().values())

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        if not self.built:
            counters = self._counters()
            state.restore(counters, {k: v for k, v in arrays.items() if "/" not in k}, self.name)
            if arrays.keys() == counters.keys():
                return
        super().restore_checkpoint_state(arrays)

    def _restore_awaited(self) -> None:
        if self._awaited is not None:
            # The rate may have been set anew since it was restored.
            self._awaited = {**self._awaited, **{k: v.fetch() for k, v in self._counters().items()}}
        super()._restore_awaited()

    def get_config(self) -> dict[str, Any]:
        rate = vars(self)["_rate"]
        stored = float(rate.fetch()) if isinstance(rate, Variable) else rate
        return super().get_config() | {"learning_rate": stored}
