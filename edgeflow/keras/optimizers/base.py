"""Optimizer: clipping, weight decay, constraints and state, around a rule for one variable."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, Variable, init_scope
from edgeflow.distribute import get_strategy
from edgeflow.keras.engine import state
from edgeflow.keras.engine.configuration import (
    Configurable,
    builtin,
    custom_object_scope,
    resolve,
    snake_case,
)
from edgeflow.keras.engine.tensorflow_state import translated_for_optimizer
from edgeflow.keras.optimizers.schedules import LearningRateSchedule

# The slots that any optimizer may have, before those of its rule.
_AVERAGE, _GRADIENT_SUM = "ema_average", "gradient_accumulator"

_Class = TypeVar("_Class", bound=type)


def also_takes_lr(cls: _Class) -> _Class:
    """Keras 2's short name for `learning_rate`, as an argument and as an attribute."""
    construct = cls.__init__  # type: ignore[misc]

    @functools.wraps(construct)
    def construct_by_either_name(self: object, *args: object, **kwargs: object) -> None:
        if "lr" in kwargs:
            if args or "learning_rate" in kwargs:
                raise TypeError("lr is another name for learning_rate: give only one of them")
            kwargs["learning_rate"] = kwargs.pop("lr")
        construct(self, *args, **kwargs)

    cls.__init__ = construct_by_either_name  # type: ignore[misc]
    cls.lr = inspect.getattr_static(cls, "learning_rate")  # type: ignore[attr-defined]
    return cls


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
        value = rate(optimizer._step_count) if isinstance(rate, LearningRateSchedule) else rate()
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
    """Subclasses define `update_step`, and name the state that it needs in `slot_groups`.

    With `gradient_accumulation_steps`, one step in so many updates the variables, by the mean of
    those steps' gradients. With `use_ema`, each variable has a moving average, which replaces it
    at the end of `fit`, and after every `ema_overwrite_frequency` updates if that is given.
    """

    family: ClassVar[str] = "keras.optimizers"
    learning_rate: Any = LearningRate(0.001)
    _: KW_ONLY
    weight_decay: float | None = None
    clipnorm: float | None = None
    clipvalue: float | None = None
    global_clipnorm: float | None = None
    name: str = ""
    use_ema: bool = False
    ema_momentum: float = 0.99
    ema_overwrite_frequency: int | None = None
    gradient_accumulation_steps: int | None = None

    def __post_init__(self) -> None:
        if sum(x is not None for x in (self.clipnorm, self.clipvalue, self.global_clipnorm)) > 1:
            raise ValueError("give at most one of clipnorm, clipvalue and global_clipnorm")
        if self.use_ema and not 0 <= self.ema_momentum <= 1:
            raise ValueError(f"ema_momentum must be from 0 to 1, not {self.ema_momentum}")
        for option, least in ("ema_overwrite_frequency", 1), ("gradient_accumulation_steps", 2):
            count = getattr(self, option)
            if count and not (isinstance(count, int | np.integer) and count >= least):
                raise ValueError(f"{option} is None or an integer from {least} up, not {count!r}")
        self.name = self.name or snake_case(type(self).__name__)
        self.built = False
        self._step_count = Variable(np.int64(0), trainable=False, name="iteration")
        self.updated: dict[Variable, int] = {}  # the variables that it has slots for, numbered
        self._slots: dict[tuple[int, str], Variable] = {}
        self._undecayed: tuple[set[Variable], Sequence[str]] = set(), ()
        self._strategy = get_strategy()

    @property
    def iterations(self) -> Variable:
        """The count of updates. With accumulation it is a tensor, which cannot be assigned."""
        if self.gradient_accumulation_steps:
            return cast(Variable, self._step_count // self.gradient_accumulation_steps)
        return self._step_count

    @iterations.setter
    def iterations(self, variable: Variable) -> None:
        self._step_count = variable

    def _all_slot_groups(self) -> list[tuple[str, ...]]:
        wanted = {_AVERAGE: self.use_ema, _GRADIENT_SUM: self.gradient_accumulation_steps}
        return [(name,) for name, is_wanted in wanted.items() if is_wanted] + self.slot_groups()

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
                for name in (name for group in self._all_slot_groups() for name in group):
                    path = f"{self.name}/{getattr(variable, 'path', variable.name)}/{name}"
                    first = np.zeros_like(start) if name == _GRADIENT_SUM else start
                    first = variable.fetch() if name == _AVERAGE else first
                    self._slots[index, name] = Variable(first, trainable=False, name=path)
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
        return self._step_count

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
        trained = [variable for _, variable in pairs]
        gradients = [ef.cast(gradient, variable.dtype) for gradient, variable in pairs]
        if self.gradient_accumulation_steps:
            self._accumulate_gradients(gradients, trained, self.gradient_accumulation_steps)
        else:
            self._update_variables(gradients, trained)
        if self.use_ema:
            self._move_averages()
        for variable in trained:
            if constraint := getattr(variable, "constraint", None):
                variable.assign(constraint(variable))
        self._step_count.assign_add(1)

    def _update_variables(self, gradients: list[Tensor], variables: Sequence[Variable]) -> None:
        rate = self.learning_rate.read()
        size = self.step_size(rate)
        for gradient, variable in zip(self._clipped(gradients), variables, strict=True):
            if self.weight_decay and self._decays(variable):
                variable.assign_sub(variable * ef.cast(rate * self.weight_decay, variable.dtype))
            self.update_step(gradient, variable, ef.cast(size, variable.dtype))

    def _accumulate_gradients(
        self, gradients: list[Tensor], variables: Sequence[Variable], count: int
    ) -> None:
        sums = [self.slot(variable, _GRADIENT_SUM) for variable in variables]
        for total, gradient in zip(sums, gradients, strict=True):
            total.assign_add(gradient)

        def update() -> None:
            self._update_variables([total / count for total in sums], variables)
            for variable in self.updated:
                self.slot(variable, _GRADIENT_SUM).assign(ef.zeros_like(variable))

        ef.cond((self._step_count + 1) % count == 0, update, lambda: None)

    def _move_averages(self) -> None:
        """Until the first update is over, an average only follows its variable."""
        momentum = ef.where(self.iterations == 0, 0.0, float(self.ema_momentum))
        for variable in self.updated:
            average, kept = self.slot(variable, _AVERAGE), ef.cast(momentum, variable.dtype)
            average.assign(average * kept + variable * (1 - kept))
            if self.ema_overwrite_frequency:
                is_due = (self.iterations + 1) % self.ema_overwrite_frequency == 0
                variable.assign(ef.where(is_due, average, variable))

    def finalize_variable_values(self, var_list: Iterable[Variable]) -> None:
        """With `use_ema`, gives the variables their averages. `fit` calls this at its end."""
        for variable in var_list:
            if self.use_ema and variable in self.updated:
                variable.assign(self.slot(variable, _AVERAGE))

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
        return {"iterations": self._step_count} | (
            {"learning_rate": rate} if isinstance(rate, Variable) else {}
        )

    def _keyed_variables(self) -> dict[str, Variable]:
        return self._counters() | {
            f"{name}/{index}": self._slots[index, name]
            for group in self._all_slot_groups()
            for index in self.updated.values()
            for name in group
        }

    @property
    def variables(self) -> list[Variable]:
        return list(self._keyed_variables().values())

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        arrays = translated_for_optimizer(self, arrays)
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

    @classmethod
    def from_config(
        cls, config: Mapping[str, object], custom_objects: Mapping[str, object] | None = None
    ) -> Self:
        with custom_object_scope(custom_objects):
            return super().from_config(config)
