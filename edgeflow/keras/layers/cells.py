"""One step of a recurrent layer, split so that the product with the inputs can be done at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

import numpy as np

from edgeflow.core import Tensor, TensorShape, nest
from edgeflow.core.types import Structure
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.layers.dense import _WithKernel, require_positive
from edgeflow.keras.layers.dropout import dropout_factors, require_rate
from edgeflow.keras.layers.options import (
    activation_option,
    constraint_option,
    initializer_option,
    regularizer_option,
)
from edgeflow_converter.compose import arrays, recurrent


@builtin
class _CellOptions(_WithKernel):
    """The arguments that a cell shares with the layer of its name."""

    units: int
    activation: Any = activation_option("tanh")
    _: KW_ONLY
    use_bias: bool = True
    recurrent_initializer: Any = initializer_option("orthogonal")
    recurrent_regularizer: Any = regularizer_option()
    recurrent_constraint: Any = constraint_option()
    dropout: float = 0.0
    recurrent_dropout: float = 0.0
    seed: int | None = None


@builtin
class _GRUOptions(_CellOptions):
    recurrent_activation: Any = activation_option("sigmoid")
    _: KW_ONLY
    reset_after: bool = True


@builtin
class _LSTMOptions(_CellOptions):
    recurrent_activation: Any = activation_option("sigmoid")
    _: KW_ONLY
    unit_forget_bias: bool = True


@builtin
class _Cell(_CellOptions):
    """Dropout uses one pattern for all the steps of a sequence."""

    _gates: ClassVar[int]

    def __post_init__(self) -> None:
        require_positive(units=self.units)
        require_rate(dropout=self.dropout, recurrent_dropout=self.recurrent_dropout)
        super().__post_init__()
        if self.dropout or self.recurrent_dropout:
            self.seed_generator = SeedGenerator(self.seed)

    @property
    def state_size(self) -> int | list[int]:
        return self.units

    def build(self, input_shape: TensorShape) -> None:
        width = self._gates * self.units
        self.kernel = self._add_named_weight("kernel", (input_shape[-1], width))
        self.recurrent_kernel = self._add_named_weight(
            "recurrent_kernel", (self.units, width), like="recurrent"
        )
        self._add_bias(width)

    def _input_bias(self) -> Tensor:
        return self.bias

    def prepare(self, x: Tensor, training: bool | None) -> tuple[Any, Callable[..., Sequence[Any]]]:
        """For inputs of [..., batch, features]: their projection, and the step that takes it."""
        batch, features = arrays.sizes(x)[-2:]
        if training and self.dropout:
            x = x * dropout_factors([batch, features], self.dropout, self.seed_generator, x.dtype)
        kept = None
        if training and self.recurrent_dropout:
            shape = [batch, self.units]
            kept = dropout_factors(shape, self.recurrent_dropout, self.seed_generator, x.dtype)
        projected = x @ self.kernel
        return projected if self.bias is None else projected + self._input_bias(), self._step(kept)

    def _step(self, kept: Tensor | None) -> Callable[..., Sequence[Any]]:
        raise NotImplementedError

    def call(
        self, inputs: Tensor, states: Structure[Tensor], training: bool | None = False
    ) -> tuple[Tensor, Structure[Tensor]]:
        projected, step = self.prepare(inputs, training)
        new = list(step(projected, *nest.flatten(states)))
        return new[0], new if nest.is_nested(states) else new[0]


def _dropped(h: Tensor, kept: Tensor | None) -> Tensor:
    return h if kept is None else h * kept


@builtin
class SimpleRNNCell(_Cell):
    _gates = 1

    def _step(self, kept: Tensor | None) -> Callable[..., Sequence[Any]]:
        return lambda projected, h: recurrent.simple_step(
            projected, _dropped(h, kept), self.recurrent_kernel, activation=self.activation
        )


@builtin
class GRUCell(_Cell, _GRUOptions):
    _gates = 3

    def _add_bias(self, *shape: int) -> None:
        if self.reset_after:
            shape = (2, *shape)  # one row for the inputs, and one for the state
        super()._add_bias(*shape)

    def _input_bias(self) -> Tensor:
        return self.bias[0] if self.reset_after else self.bias

    def _step(self, kept: Tensor | None) -> Callable[..., Sequence[Any]]:
        recurrent_bias = self.bias[1] if self.reset_after and self.use_bias else None
        weights = self.recurrent_kernel

        def step(projected: Tensor, h: Tensor) -> Sequence[Any]:
            return recurrent.gru_step(
                projected,
                h,
                weights,
                recurrent_bias=recurrent_bias,
                reset_after=self.reset_after,
                activation=self.activation,
                gate_activation=self.recurrent_activation,
                dropped_h=_dropped(h, kept),
            )

        return step


@builtin
class LSTMCell(_Cell, _LSTMOptions):
    _gates = 4

    @property
    def state_size(self) -> int | list[int]:
        return [self.units, self.units]

    def _add_bias(self, *shape: int) -> None:
        super()._add_bias(*shape)
        if self.use_bias and self.unit_forget_bias:
            self.bias.buffer[self.units : 2 * self.units] = np.float32(1)

    def _step(self, kept: Tensor | None) -> Callable[..., Sequence[Any]]:
        return lambda projected, h, c: recurrent.lstm_step(
            projected,
            _dropped(h, kept),
            c,
            self.recurrent_kernel,
            activation=self.activation,
            gate_activation=self.recurrent_activation,
        )
