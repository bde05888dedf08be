"""Metrics keep sums in variables, which accumulate in a traced step and add across workers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, Variable
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.keras.engine import state, tracking
from edgeflow.keras.engine.configuration import Configurable, builtin, snake_case
from edgeflow.keras.losses.classes import total_weight, weights_for
from edgeflow.keras.losses.functions import as_floats

Direction: TypeAlias = Literal["up", "down"]


@builtin
class Metric(Configurable, state.Checkpointed):
    """Subclasses make sums with `add_variable`, and define `update_state` and `result`.

    As in Keras, `_direction` tells callbacks whether the metric is better "up" or "down".
    """

    family: ClassVar[str] = "keras.metrics"
    name: str = field(default="", kw_only=True)
    dtype: Any = field(default=None, kw_only=True)

    _direction: ClassVar[Direction | None] = None

    def __post_init__(self) -> None:
        self.name = self.name or snake_case(type(self).__name__)
        self.dtype = "float32"
        self._variables: list[Variable] = []

    def add_variable(
        self,
        shape: Sequence[int] = (),
        initializer: object = "zeros",
        dtype: DTypeLike | None = None,
        name: str | None = None,
    ) -> Variable:
        path = f"{self.name}/{name or len(self._variables)}"
        with tracking.left_blank(None):
            variable = tracking.make_weight(path, shape, initializer, dtype or self.dtype)
        variable.trainable = False
        self._variables.append(variable)
        return variable

    add_weight = add_variable

    @property
    def variables(self) -> list[Variable]:
        within = (v for metric in tracking.attributes(self, Metric) for v in metric.variables)
        return [*tracking.attributes(self, Variable), *within]

    def _keyed_variables(self) -> dict[str, Variable]:
        return {str(index): variable for index, variable in enumerate(self.variables)}

    def update_state(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define update_state()")

    def result(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define result()")

    def reset_state(self) -> None:
        for variable in self.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))

    def reset_states(self) -> None:
        self.reset_state()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.update_state(*args, **kwargs)
        return self.result()


@builtin
class _Total(Metric):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.total = self.add_variable(name="total")

    def _add(self, values: Tensor, weights: Tensor | None) -> None:
        if weights is not None:
            values = ef.where(weights != 0, values * weights, 0.0)
        self.total.assign_add(ef.reduce_sum(values))

    def update_state(self, values: TensorLike, sample_weight: TensorLike | None = None) -> None:
        values = as_floats(values)
        if sample_weight is None:
            self._add(values, None)
        else:
            self._add(values, weights_for(values, sample_weight))


@builtin
class Sum(_Total):
    name: str = "sum"

    def result(self) -> Tensor:
        return self.total.read()


@builtin
class _Mean(_Total):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.count = self.add_variable(name="count")

    def _add(self, values: Tensor, weights: Tensor | None) -> None:
        super()._add(values, weights)
        self.count.assign_add(total_weight(values, weights))

    def result(self) -> Tensor:
        return ef.math.divide_no_nan(self.total, self.count)


@builtin
class Mean(_Mean):
    """The weighted mean of all the values so far."""

    name: str = "mean"
