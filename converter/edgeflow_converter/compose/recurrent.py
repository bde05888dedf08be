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
from typing import Any, TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control
from edgeflow_converter.compose.activations import sigmoid
from edgeflow_converter.compose.math import tanh
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.ir import Operand

Function: TypeAlias = Callable[[Any], Any]


def recur(
    step: control.Body,
    projected: Operand,
    initial: Sequence[Any],
    *,
    mask: Operand | None = None,
    reverse: bool = False,
) -> tuple[Any, ...]:
    """states = step(projected[t], *states). Gives the first state at each t, then the last states.

    Where the bool `mask` [time, batch] is false, the states stay as they were.
    """

    def body(*operands: Any) -> list[Any]:
        before, (item, *valid) = operands[: len(initial)], operands[len(initial) :]
        after = step(item, *before)
        if valid:
            after = [p.select(*valid, new, old) for new, old in zip(after, before, strict=True)]
        return [*after, after[0]]

    sequences = [projected] if mask is None else [projected, arrays.expand_dims(mask, -1)]
    *final, outputs = control.scan(body, initial, sequences, reverse=reverse)
    return outputs, *final


def simple_step(
    projected: Operand, h: Operand, recurrent: Any, *, activation: Function = tanh
) -> tuple[Any]:
    return (activation(projected + h @ recurrent),)


def gru_step(
    projected: Operand,
    h: Operand,
    recurrent: Any,
    *,
    weighed: Operand | None = None,
    recurrent_bias: Any = None,
    reset_after: bool = True,
    activation: Function = tanh,
    gate_activation: Function = sigmoid,
) -> tuple[Any]:
    """Gates: update, reset, candidate. `reset_after` resets the product with h rather than h.

    Without `reset_after`, a recurrent bias belongs in `projected`. `weighed` takes the place of h
    in the products with `recurrent`, for dropout.
    """
    units, weighed = arrays.size(h, -1), h if weighed is None else weighed
    lengths = [2 * units, units]
    gate_input, candidate_input = split(projected, lengths)
    if reset_after:
        product = weighed @ recurrent
        gates, candidate = split(
            product if recurrent_bias is None else product + recurrent_bias, lengths
        )
        update, reset = split(gate_activation(gate_input + gates), 2)
        candidate = reset * candidate
    else:
        gate_weights, candidate_weights = split(recurrent, lengths)
        update, reset = split(gate_activation(gate_input + weighed @ gate_weights), 2)
        candidate = (reset * weighed) @ candidate_weights
    return (update * h + (1 - update) * activation(candidate_input + candidate),)


def lstm_step(
    projected: Operand,
    h: Operand,
    c: Operand,
    recurrent: Any,
    *,
    peepholes: Sequence[Any] | None = None,
    coupled: bool = False,
    activation: Function = tanh,
    gate_activation: Function = sigmoid,
    output_activation: Function | None = None,
) -> tuple[Any, Any]:
    """Gates: input, forget, candidate, output. Gives h and c.

    `peepholes` weigh the cell into the input, forget and output gates. With `coupled` the forget
    gate is 1 minus the input gate. The cell leaves through `output_activation`, else `activation`.
    """
    write, forget, candidate, read = split(projected + h @ recurrent, 4)
    if peepholes:
        write, forget = write + c * peepholes[0], forget + c * peepholes[1]
    write = gate_activation(write)
    c = (1 - write if coupled else gate_activation(forget)) * c + write * activation(candidate)
    read = gate_activation(read + c * peepholes[2] if peepholes else read)
    return read * (output_activation or activation)(c), c
