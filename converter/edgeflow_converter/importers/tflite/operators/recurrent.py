"""The fused recurrent layers. Their states are variable tensors, which last from run to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, recurrent
from edgeflow_converter.compose.activations import sigmoid
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import ROUNDING_OPTIONS, Operands, handles
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.operators.products import biased, dense
from edgeflow_converter.importers.tflite.quantized import rearranged, side_by_side
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value


def _limited(x: Value, bound: float) -> Any:
    return clip(x, -bound, bound) if bound > 0 else x


def _swapped(x: Value, time_major: bool) -> Any:
    """Between the operator's layout and [time, batch, features], either way."""
    return x if time_major else arrays.move_axis(x, 0, 1)


@dataclass(frozen=True)
class _Lstm:
    """`weights` are an LSTM's operands 1 to 17, and `gains` those of its layer normalization.

    Each group has the gates input, forget, cell and output. Where the first is left out, it is 1
    minus the forget gate. Clipping, projection and normalization are beyond `recurrent.lstm_step`.
    """

    weights: Sequence[Any]
    gains: Sequence[Any]
    activation: int
    cell_clip: float
    projection_clip: float

    def run(self, x: Value, h: Value, c: Value, *, reverse: bool = False) -> tuple[Any, ...]:
        """For x of [time, batch, features]: every output, then the last h and c."""
        kernels, hidden, biases = (
            [w for w in self.weights[first : first + 4] if w is not None] for first in (0, 4, 11)
        )
        projected = x @ side_by_side(kernels)
        if all(gain is None for gain in self.gains):
            projected = projected + arrays.concatenate(biases, 0)
        units, outputs = (arrays.size(hidden[0], axis) for axis in (0, 1))
        initial = [arrays.reshape(h, [-1, outputs]), arrays.reshape(c, [-1, units])]
        step = partial(self._step, side_by_side(hidden), len(hidden))
        every, *last = recurrent.recur(step, projected, initial, reverse=reverse)
        return every, *map(arrays.reshape, last, map(arrays.sizes, (h, c)))

    def _step(self, hidden: Value, count: int, projected: Value, h: Value, c: Value) -> list[Any]:
        sums = dict(enumerate(split(projected + h @ hidden, count), 4 - count))
        peepholes = dict(zip((0, 1, 3), self.weights[8:11], strict=True))

        def gate(index: int, cell: Value) -> Any:
            total, peephole = sums[index], peepholes.get(index)
            total = total if peephole is None else total + cell * peephole
            if not self.gains or self.gains[index] is None:
                return total
            return p.layer_norm(total, self.gains[index], self.weights[11 + index], epsilon=1e-8)

        forget = sigmoid(gate(1, c))
        write = sigmoid(gate(0, c)) if count == 4 else 1 - forget
        c = _limited(forget * c + write * fused(gate(2, c), self.activation), self.cell_clip)
        h = sigmoid(gate(3, c)) * fused(c, self.activation)
        if self.weights[15] is not None:
            h = _limited(dense(h, *self.weights[15:17]), self.projection_clip)
        return [h, c]


@handles(
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS
)
def lstm(
    x: Value,
    *operands: Any,
    site: Site,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    time_major: bool = True,
) -> Any:
    """A matrix is one step."""
    cell = _Lstm(operands[:17], operands[19:], fused_activation_function, cell_clip, proj_clip)
    steps = arrays.expand_dims(x, 0) if x.ndim == 2 else _swapped(x, time_major)
    outputs, h, c = cell.run(steps, *operands[17:19])
    site.update(18, h)
    site.update(19, c)
    return arrays.squeeze(outputs, 0) if x.ndim == 2 else _swapped(outputs, time_major)


def _require_one_input(auxiliaries: Sequence[Any]) -> None:
    if any(operand is not None for operand in auxiliaries):
        raise OperandError("an auxiliary input is not supported")


def _both_ways(outputs: list[Any], time_major: bool, merge: bool) -> Any:
    laid_out = [_swapped(y, time_major) for y in outputs]
    return arrays.concatenate(laid_out, -1) if merge else laid_out


@handles("BIDIRECTIONAL_SEQUENCE_LSTM", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def bidirectional_lstm(
    x: Value,
    *operands: Any,
    site: Site,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    merge_outputs: bool,
    time_major: bool,
) -> Any:
    _require_one_input(operands[38:])
    outputs = []
    for way in 0, 1:
        weights, first_state = operands[17 * way : 17 * way + 17], 34 + 2 * way
        cell = _Lstm(weights, (), fused_activation_function, cell_clip, proj_clip)
        states = operands[first_state : first_state + 2]
        every, h, c = cell.run(_swapped(x, time_major), *states, reverse=bool(way))
        site.update(first_state + 1, h)
        site.update(first_state + 2, c)
        outputs.append(every)
    return _both_ways(outputs, time_major, merge_outputs)


def _simple(x: Value, operands: Sequence[Any], activation: int, *, reverse: bool = False) -> Any:
    kernel, hidden, bias, h = operands
    step = partial(
        recurrent.simple_step,
        recurrent=rearranged(hidden, (1, 0)),
        activation=partial(fused, activation=activation),
    )
    return recurrent.recur(step, dense(x, kernel, bias), [h], reverse=reverse)


@handles("UNIDIRECTIONAL_SEQUENCE_RNN", "RNN", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def rnn(
    x: Value, *operands: Any, site: Site, fused_activation_function: int, time_major: bool = True
) -> Any:
    steps = arrays.expand_dims(x, 0) if x.ndim == 2 else _swapped(x, time_major)
    outputs, h = _simple(steps, operands, fused_activation_function)
    site.update(4, h)
    return h if x.ndim == 2 else _swapped(outputs, time_major)


@handles("BIDIRECTIONAL_SEQUENCE_RNN", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def bidirectional_rnn(
    x: Value,
    *operands: Any,
    site: Site,
    fused_activation_function: int,
    merge_outputs: bool,
    time_major: bool,
) -> Any:
    _require_one_input(operands[8:])
    outputs, steps = [], _swapped(x, time_major)
    for first in 0, 4:
        own = operands[first : first + 4]
        every, h = _simple(steps, own, fused_activation_function, reverse=bool(first))
        site.update(first + 4, h)
        outputs.append(every)
    return _both_ways(outputs, time_major, merge_outputs)


@handles("SVDF", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def svdf(
    x: Value,
    feature_weights: Value,
    time_weights: Value,
    bias: Value | None,
    state: Value,
    *,
    site: Site,
    rank: int,
    fused_activation_function: int,
) -> Any:
    """Each filter keeps its latest features, oldest first. `rank` filters add up to a unit."""
    batch, (filters, memory) = arrays.size(x, 0), arrays.sizes(time_weights)
    kept = arrays.slice_axis(arrays.reshape(state, [batch, filters, memory]), 2, 1)
    latest = arrays.concatenate([kept, arrays.expand_dims(dense(x, feature_weights), 2)], 2)
    site.update(4, arrays.reshape(latest, arrays.sizes(state)))
    terms = arrays.reshape(latest * time_weights, [batch, filters // rank, rank * memory])
    return fused(biased(arrays.reduce(p.reduce_sum, terms, 2), bias), fused_activation_function)
