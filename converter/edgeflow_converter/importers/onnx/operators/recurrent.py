"""RNN, GRU and LSTM."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypedDict, Unpack

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, math, recurrent
from edgeflow_converter.compose.norms import affine
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.importers.onnx.operators import activations as named
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value

_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_ACTIVATIONS: dict[str, Callable[..., Value]] = {
    "relu": named.activations.relu,
    "tanh": math.tanh,
    "sigmoid": named.activations.sigmoid,
    "softsign": named.activations.softsign,
    "softplus": named.activations.softplus,
    "leakyrelu": named.leaky_relu,
    "thresholdedrelu": named.thresholded_relu,
    "hardsigmoid": named.hard_sigmoid,
    "elu": named.elu,
    "affine": lambda x, *, alpha=1.0, beta=0.0: x * alpha + beta,
    "scaledtanh": lambda x, *, alpha=1.0, beta=1.0: math.tanh(x * beta) * alpha,
}


class _Activation:
    """One of a cell's functions. It takes the next alpha and beta only if it has them."""

    def __init__(self, name: str, clip: float | None, **supply: Iterator[float]) -> None:
        self._function, self._clip = choose(name.lower(), _ACTIVATIONS, "activation"), clip
        taken = inspect.signature(self._function).parameters
        self._options = {
            key: next(values, taken[key].default) for key, values in supply.items() if key in taken
        }

    def unclipped(self, x: Value) -> Value:
        return self._function(x, **self._options)

    def __call__(self, x: Value) -> Value:
        return self.unclipped(x if self._clip is None else math.clip(x, -self._clip, self._clip))


# From the projected input at one time and the states, to the new states.
Step: TypeAlias = Callable[..., Sequence[Value]]
# From the input, a direction's index and its activations, to the projected input and the step.
Cell: TypeAlias = Callable[[Value, int, Sequence[_Activation]], tuple[Value, Step]]


class LayerAttributes(TypedDict, total=False):
    """Those that a handler passes on to `layer`."""

    activation_alpha: Sequence[float]
    activation_beta: Sequence[float]
    activations: Sequence[str]
    clip: float | None
    direction: str
    hidden_size: int | None
    layout: int


class LstmAttributes(LayerAttributes, total=False):
    input_forget: int


def layer(
    cell: Cell,
    defaults: Sequence[str],
    x: Value,
    lengths: Value | None,
    initial: Sequence[Value | None],
    units: ValueSize,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int | None = None,
    layout: int = 0,
) -> tuple[Value, ...]:
    """What the three operators share: directions, lengths, layouts and activations."""
    if isinstance(units, int) and hidden_size not in (None, units):
        raise ConversionError(f"hidden_size is {hidden_size}, but the weights have {units}")
    directions = choose(direction, _DIRECTIONS, "direction")
    supply = {"alpha": iter(activation_alpha), "beta": iter(activation_beta)}
    names = activations or list(defaults) * len(directions)
    functions = [_Activation(name, clip, **supply) for name in names]
    x = arrays.move_axis(x, 1, 0) if layout else x
    steps, batch, _ = arrays.sizes(x)
    mask = None
    if lengths is not None:
        mask = arrays.expand_dims(p.iota(steps), 1) < arrays.cast(lengths, np.int64)
    results = []
    for index, reverse in enumerate(directions):
        projected, step = cell(x, index, functions[index * len(defaults) :])
        zeros = arrays.full([batch, units], 0, x.dtype)
        states = [zeros if s is None else p.gather(s, index, axis=layout) for s in initial]
        results.append(recurrent.recur(step, projected, states, mask=mask, reverse=reverse))
    outputs, *final = zip(*results, strict=True)
    y = arrays.stack(outputs, 1)
    y = y if mask is None else p.select(arrays.expand_dims(mask, 1, 3), y, 0)
    return arrays.move_axis(y, 2, 0) if layout else y, *(arrays.stack(s, layout) for s in final)


def _matrix(weights: Value, direction: int) -> Value:
    return arrays.move_axis(p.gather(weights, direction), 0, 1)


def _biases(biases: Value | None, direction: int) -> Sequence[Value | None]:
    return (None, None) if biases is None else split(p.gather(biases, direction), 2)


def _total_bias(biases: Value | None, direction: int) -> Value | None:
    return None if biases is None else p.add(*_biases(biases, direction))


@handles("RNN", passes_to=[layer])
def simple(
    x: Value,
    kernel: Value,
    weights: Value,
    biases: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    **options: Unpack[LayerAttributes],
) -> tuple[Value, ...]:
    def cell(x: Value, index: int, functions: Sequence[_Activation]) -> tuple[Value, Step]:
        matrix = _matrix(weights, index)
        projected = affine(x @ _matrix(kernel, index), None, _total_bias(biases, index))
        return projected, lambda x, h: recurrent.simple_step(x, h, matrix, activation=functions[0])

    return layer(cell, ["tanh"], x, lengths, [h], arrays.size(weights, 2), **options)


@handles("GRU", passes_to=[layer])
def gru(
    x: Value,
    kernel: Value,
    weights: Value,
    biases: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    *,
    linear_before_reset: int = 0,
    **options: Unpack[LayerAttributes],
) -> tuple[Value, ...]:
    def cell(x: Value, index: int, functions: Sequence[_Activation]) -> tuple[Value, Step]:
        matrix = _matrix(weights, index)
        if linear_before_reset:
            bias, recurrent_bias = _biases(biases, index)
        else:
            bias, recurrent_bias = _total_bias(biases, index), None

        def step(projected: Value, h: Value) -> Sequence[Value]:
            return recurrent.gru_step(
                projected,
                h,
                matrix,
                recurrent_bias=recurrent_bias,
                reset_after=bool(linear_before_reset),
                gate_activation=functions[0],
                activation=functions[1],
            )

        return affine(x @ _matrix(kernel, index), None, bias), step

    return layer(cell, ["sigmoid", "tanh"], x, lengths, [h], arrays.size(weights, 2), **options)


def _reordered(gates: Value, axis: int) -> Value:
    """From ONNX's order of gates to that of `lstm_step`."""
    input_gate, output_gate, forget_gate, candidate = split(gates, 4, axis)
    return arrays.concatenate([input_gate, forget_gate, candidate, output_gate], axis)


@handles("LSTM", passes_to=[layer])
def lstm(
    x: Value,
    kernel: Value,
    weights: Value,
    biases: Value | None = None,
    lengths: Value | None = None,
    h: Value | None = None,
    c: Value | None = None,
    peepholes: Value | None = None,
    *,
    input_forget: int = 0,
    **options: Unpack[LayerAttributes],
) -> tuple[Value, ...]:
    def cell(x: Value, index: int, functions: Sequence[_Activation]) -> tuple[Value, Step]:
        input_matrix, matrix = (_reordered(_matrix(each, index), 1) for each in (kernel, weights))
        gate_peepholes = None
        if peepholes is not None:
            input_gate, output_gate, forget_gate = split(p.gather(peepholes, index), 3)
            gate_peepholes = input_gate, forget_gate, output_gate

        def step(projected: Value, h: Value, c: Value) -> Sequence[Value]:
            return recurrent.lstm_step(
                projected,
                h,
                c,
                matrix,
                peepholes=gate_peepholes,
                coupled=bool(input_forget),
                gate_activation=functions[0],
                activation=functions[1],
                output_activation=functions[2].unclipped,
            )

        projected, bias = x @ input_matrix, _total_bias(biases, index)
        return projected if bias is None else projected + _reordered(bias, 0), step

    defaults = ["sigmoid", "tanh", "tanh"]
    return layer(cell, defaults, x, lengths, [h, c], arrays.size(weights, 2), **options)
