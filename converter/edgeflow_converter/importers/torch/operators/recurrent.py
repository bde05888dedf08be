"""Recurrent layers, each direction of each layer as one `scan`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from edgeflow_converter.compose import (
    activations,
    arrays,
    norms,
    rearranging,
    recurrent,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operators.activations import TRAINING_ADVICE
from edgeflow_converter.ir import Value


@dataclass(frozen=True)
class _Weights:
    """One direction of one layer. Matrices are [gates * units, inputs], as PyTorch has them."""

    input: Value
    recurrent: Value
    input_bias: Value | None = None
    recurrent_bias: Value | None = None
    projection: Value | None = None

    def projected(self, x: Value) -> Value:
        """All of the sequence times the input weights, with both biases."""
        bias = None if self.input_bias is None else self.input_bias + self.recurrent_bias
        return norms.affine(x @ _columns(self.input), None, bias)


# From the sequence and the weights to the projected sequence and the step: see `recurrent.recur`.
Cell: TypeAlias = Callable[[Value, _Weights], tuple[Value, Callable[..., Sequence[Value]]]]


def _columns(matrix: Value) -> Value:
    return arrays.transpose(matrix, [1, 0])


def _simple(
    activation: Callable[[Value], Value], x: Value, weights: _Weights
) -> tuple[Value, Callable[..., Sequence[Value]]]:
    step = partial(
        recurrent.simple_step, recurrent=_columns(weights.recurrent), activation=activation
    )
    return weights.projected(x), step


def _lstm(x: Value, weights: _Weights) -> tuple[Value, Callable[..., Sequence[Value]]]:
    columns = _columns(weights.recurrent)
    projection = None if weights.projection is None else _columns(weights.projection)

    def step(projected: Value, h: Value, c: Value) -> tuple[Value, Value]:
        h, c = recurrent.lstm_step(projected, h, c, columns)
        return h if projection is None else h @ projection, c

    return weights.projected(x), step


def _gru(x: Value, weights: _Weights) -> tuple[Value, Callable[..., Sequence[Value]]]:
    def update_first(rows: Value) -> Value:
        reset, update, candidate = rearranging.split(rows, 3, 0)
        return arrays.concatenate([update, reset, candidate], 0)

    input_bias, recurrent_bias = (
        None if bias is None else update_first(bias)
        for bias in (weights.input_bias, weights.recurrent_bias)
    )
    columns = _columns(update_first(weights.recurrent))
    step = partial(recurrent.gru_step, recurrent=columns, recurrent_bias=recurrent_bias)
    return norms.affine(x @ _columns(update_first(weights.input)), None, input_bias), step


def _layers(
    cell: Cell,
    x: Value,
    hx: Value | Sequence[Value],
    params: Sequence[Value],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Value, ...]:
    """The last layer's outputs, and each kind of final state for all layers and directions."""
    if train and dropout and num_layers > 1:
        raise ConversionError(f"it drops values at random, so {TRAINING_ADVICE}")
    initial, directions = [hx] if isinstance(hx, Value) else hx, 2 if bidirectional else 1
    share = len(params) // (num_layers * directions)
    x, finals = arrays.move_axis(x, int(batch_first), 0), []
    for layer in range(num_layers):
        outputs = []
        for direction in range(directions):
            place = layer * directions + direction
            own = params[place * share : (place + 1) * share]
            weights = (
                _Weights(*own) if has_biases else _Weights(own[0], own[1], None, None, *own[2:])
            )
            projected, step = cell(x, weights)
            states = [arrays.take(state, place) for state in initial]
            y, *final = recurrent.recur(step, projected, states, reverse=direction == 1)
            outputs.append(y)
            finals.append(final)
        x = arrays.concatenate(outputs, -1)
    return arrays.move_axis(x, 0, int(batch_first)), *map(arrays.stack, zip(*finals, strict=True))


handles("lstm.input")(partial(_layers, _lstm))
handles("gru.input")(partial(_layers, _gru))
handles("rnn_tanh.input")(partial(_layers, partial(_simple, functions.tanh)))
handles("rnn_relu.input")(partial(_layers, partial(_simple, activations.relu)))
