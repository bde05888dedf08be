"""Recurrent layers over `scan`. Sequences are [time, batch, features].

A step gets its input already multiplied by the input weights, with the bias added, so that one
large product serves the whole sequence:

    def step(projected, h, c):
        return lstm_step(projected, h, c, recurrent)

    outputs, h, c = recur(step, x @ kernel + bias, [h, c])

Weights are [inputs, gates * units], with the gates in the order of Keras.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.compose.activations import sigmoid
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.compose.math import tanh
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.ir import AnyOperand, Operand

Function: TypeAlias = Callable[[AnyOperand], AnyOperand]


def recur(
    step: Callable[..., Sequence[AnyOperand]],
    projected: AnyOperand,
    initial: Sequence[OperandLike],
    *,
    mask: AnyOperand | None = None,
    reverse: bool = False,
) -> tuple[AnyOperand, ...]:
    """states = step(projected[t], *states). Gives the first state at each t, then the last states.

    Where the bool `mask` [time, batch] is false, the states stay as they were.
    """

    def body(*operands: AnyOperand) -> list[AnyOperand]:
        before, (item, *valid) = operands[: len(initial)], operands[len(initial) :]
        after = step(item, *before)
        if valid:
            after = [p.select(valid[0], new, old) for new, old in zip(after, before, strict=True)]
        return [*after, after[0]]

    sequences = [projected] if mask is None else [projected, arrays.expand_dims(mask, -1)]
    *final, outputs = control.scan(body, initial, sequences, reverse=reverse)
    return outputs, *final


def simple_step(
    projected: AnyOperand,
    h: AnyOperand,
    recurrent: AnyOperand,
    *,
    activation: Function[AnyOperand] = tanh,
) -> tuple[AnyOperand]:
    return (activation(projected + h @ recurrent),)


def gru_step(
    projected: AnyOperand,
    h: AnyOperand,
    recurrent: AnyOperand,
    *,
    dropped_h: AnyOperand | None = None,
    recurrent_bias: Operand | None = None,
    reset_after: bool = True,
    activation: Function[AnyOperand] = tanh,
    gate_activation: Function[AnyOperand] = sigmoid,
) -> tuple[AnyOperand]:
    """Gates: update, reset, candidate. `reset_after` resets the product with h rather than h.

    Without `reset_after`, a recurrent bias belongs in `projected`. `dropped_h` is h after
    dropout, and takes its place in the products with `recurrent`.
    """
    units, dropped_h = arrays.size(h, -1), h if dropped_h is None else dropped_h
    lengths = [2 * units, units]
    gate_input, candidate_input = split(projected, lengths)
    if reset_after:
        product = dropped_h @ recurrent
        gates, candidate = split(
            product if recurrent_bias is None else product + recurrent_bias, lengths
        )
        update, reset = split(gate_activation(gate_input + gates), 2)
        candidate = reset * candidate
    else:
        gate_weights, candidate_weights = split(recurrent, lengths)
        update, reset = split(gate_activation(gate_input + dropped_h @ gate_weights), 2)
        candidate = (reset * dropped_h) @ candidate_weights
    return (update * h + (1 - update) * activation(candidate_input + candidate),)


def lstm_step(
    projected: AnyOperand,
    h: AnyOperand,
    c: AnyOperand,
    recurrent: AnyOperand,
    *,
    peepholes: Sequence[Operand] | None = None,
    coupled: bool = False,
    activation: Function[AnyOperand] = tanh,
    gate_activation: Function[AnyOperand] = sigmoid,
    output_activation: Function[AnyOperand] | None = None,
) -> tuple[AnyOperand, AnyOperand]:
    """Gates: input, forget, candidate, output. Gives h and c.

    `peepholes` weigh the cell into the input, forget and output gates. With `coupled` the forget
    gate is 1 minus the input gate. The cell leaves through `output_activation`, else `activation`.
    """
    input_gate, forget_gate, candidate, output_gate = split(projected + h @ recurrent, 4)
    if peepholes:
        input_gate = input_gate + c * peepholes[0]
        forget_gate = forget_gate + c * peepholes[1]
    input_gate = gate_activation(input_gate)
    forget_gate = 1 - input_gate if coupled else gate_activation(forget_gate)
    c = forget_gate * c + input_gate * activation(candidate)
    if peepholes:
        output_gate = output_gate + c * peepholes[2]
    return gate_activation(output_gate) * (output_activation or activation)(c), c
