"""The fused recurrent layers. Their states are variable tensors, which last from run to run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, recurrent
from edgeflow_converter.compose.activations import sigmoid
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.rearranging import quotient, split
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import ROUNDING_OPTIONS, Operands, handles
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.operators.products import biased, dense
from edgeflow_converter.importers.tflite.quantized import rearranged, side_by_side
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value


def _limited(x: Value, bound: float) -> Value:
    return clip(x, -bound, bound) if bound > 0 else x


def _swapped(x: Value, time_major: bool) -> Value:
    """Between the operator's layout and [time, batch, features], either way."""
    return x if time_major else arrays.move_axis(x, 0, 1)


# In the order of an LSTM's operands.
_INPUT, _FORGET, _CELL, _OUTPUT = range(4)


def _required(operands: Iterable[Value | None]) -> list[Value]:
    listed = list(operands)
    given = [x for x in listed if x is not None]
    if len(given) != len(listed):
        raise OperandError("an operand that it needs is left out")
    return given


def _by_gate(operands: Sequence[Value | None], gates: Iterable[int] = range(4)) -> dict[int, Value]:
    return {gate: x for gate, x in zip(gates, operands, strict=False) if x is not None}


class _Lstm:
    """An LSTM with what `recurrent.lstm_step` lacks: clipping, projection and normalization.

    `weights` are the operator's operands 1 to 17, and `gains` those of its layer normalization.
    Where the input gate's are left out, that gate is 1 minus the forget gate.
    """

    def __init__(
        self,
        weights: Sequence[Value | None],
        gains: Sequence[Value | None],
        activation: int,
        cell_clip: float,
        projection_clip: float,
    ) -> None:
        self.kernels, self.recurrent = _by_gate(weights[0:4]), _by_gate(weights[4:8])
        self.peepholes = _by_gate(weights[8:11], (_INPUT, _FORGET, _OUTPUT))
        self.biases, self.gains = _by_gate(weights[11:15]), _by_gate(gains)
        self.projection, self.projection_bias = weights[15:17]
        self.activation = activation
        self.cell_clip, self.projection_clip = cell_clip, projection_clip

    def run(self, x: Value, h: Value, c: Value, *, reverse: bool = False) -> tuple[Value, ...]:
        """For x of [time, batch, features]: every output, then the last h and c."""
        projected = x @ side_by_side(list(self.kernels.values()))
        if not self.gains:
            projected = projected + arrays.concatenate(list(self.biases.values()), 0)
        units, outputs = arrays.sizes(self.recurrent[_FORGET])
        initial = [arrays.reshape(h, [-1, outputs]), arrays.reshape(c, [-1, units])]
        step = partial(self._step, side_by_side(list(self.recurrent.values())))
        every, last_h, last_c = recurrent.recur(step, projected, initial, reverse=reverse)
        return (
            every,
            arrays.reshape(last_h, arrays.sizes(h)),
            arrays.reshape(last_c, arrays.sizes(c)),
        )

    def _step(self, matrix: Value, projected: Value, h: Value, c: Value) -> list[Value]:
        parts = split(projected + h @ matrix, len(self.recurrent))
        sums = dict(zip(self.recurrent, parts, strict=True))

        def before_activation(gate: int, cell: Value) -> Value:
            total = sums[gate]
            if gate in self.peepholes:
                total = total + cell * self.peepholes[gate]
            if gate in self.gains:
                total = p.layer_norm(total, self.gains[gate], self.biases.get(gate), epsilon=1e-8)
            return total

        forget_gate = sigmoid(before_activation(_FORGET, c))
        input_gate = sigmoid(before_activation(_INPUT, c)) if _INPUT in sums else 1 - forget_gate
        c = forget_gate * c + input_gate * fused(before_activation(_CELL, c), self.activation)
        c = _limited(c, self.cell_clip)
        h = sigmoid(before_activation(_OUTPUT, c)) * fused(c, self.activation)
        if self.projection is not None:
            h = _limited(dense(h, self.projection, self.projection_bias), self.projection_clip)
        return [h, c]


@handles(
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS
)
def lstm(
    x: Value,
    *operands: Value | None,
    site: Site,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    time_major: bool = True,
) -> Value:
    """A matrix is one step."""
    cell = _Lstm(operands[:17], operands[19:], fused_activation_function, cell_clip, proj_clip)
    steps = arrays.expand_dims(x, 0) if x.ndim == 2 else _swapped(x, time_major)
    outputs, h, c = cell.run(steps, *_required(operands[17:19]))
    site.update(18, h)
    site.update(19, c)
    return arrays.squeeze(outputs, 0) if x.ndim == 2 else _swapped(outputs, time_major)


def _require_one_input(auxiliaries: Sequence[Value | None]) -> None:
    if any(operand is not None for operand in auxiliaries):
        raise OperandError("an auxiliary input is not supported")


def _both_ways(outputs: list[Value], time_major: bool, merge: bool) -> Value | list[Value]:
    laid_out = [_swapped(y, time_major) for y in outputs]
    return arrays.concatenate(laid_out, -1) if merge else laid_out


@handles("BIDIRECTIONAL_SEQUENCE_LSTM", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def bidirectional_lstm(
    x: Value,
    *operands: Value | None,
    site: Site,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    merge_outputs: bool,
    time_major: bool,
) -> Value | list[Value]:
    _require_one_input(operands[38:])
    outputs = []
    for way in 0, 1:
        weights, first_state = operands[17 * way : 17 * way + 17], 34 + 2 * way
        cell = _Lstm(weights, (), fused_activation_function, cell_clip, proj_clip)
        states = _required(operands[first_state : first_state + 2])
        every, h, c = cell.run(_swapped(x, time_major), *states, reverse=bool(way))
        site.update(first_state + 1, h)
        site.update(first_state + 2, c)
        outputs.append(every)
    return _both_ways(outputs, time_major, merge_outputs)


def _simple(
    x: Value, operands: Sequence[Value | None], activation: int, *, reverse: bool = False
) -> tuple[Value, ...]:
    kernel, hidden, bias, h = operands
    kernel, hidden, h = _required([kernel, hidden, h])
    step = partial(
        recurrent.simple_step,
        recurrent=rearranged(hidden, (1, 0)),
        activation=partial(fused, activation=activation),
    )
    return recurrent.recur(step, dense(x, kernel, bias), [h], reverse=reverse)


@handles("UNIDIRECTIONAL_SEQUENCE_RNN", "RNN", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def rnn(
    x: Value,
    *operands: Value | None,
    site: Site,
    fused_activation_function: int,
    time_major: bool = True,
) -> Value:
    steps = arrays.expand_dims(x, 0) if x.ndim == 2 else _swapped(x, time_major)
    outputs, h = _simple(steps, operands, fused_activation_function)
    site.update(4, h)
    return h if x.ndim == 2 else _swapped(outputs, time_major)


@handles("BIDIRECTIONAL_SEQUENCE_RNN", operands=Operands.WEIGHTED, ignores=ROUNDING_OPTIONS)
def bidirectional_rnn(
    x: Value,
    *operands: Value | None,
    site: Site,
    fused_activation_function: int,
    merge_outputs: bool,
    time_major: bool,
) -> Value | list[Value]:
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
) -> Value:
    """Each filter keeps its latest features, oldest first. `rank` filters add up to a unit."""
    batch, (filters, memory) = arrays.size(x, 0), arrays.sizes(time_weights)
    kept = arrays.slice_axis(arrays.reshape(state, [batch, filters, memory]), 2, 1)
    latest = arrays.concatenate([kept, arrays.expand_dims(dense(x, feature_weights), 2)], 2)
    site.update(4, arrays.reshape(latest, arrays.sizes(state)))
    terms = arrays.reshape(latest * time_weights, [batch, quotient(filters, rank), rank * memory])
    return fused(biased(arrays.reduce(p.reduce_sum, terms, 2), bias), fused_activation_function)
