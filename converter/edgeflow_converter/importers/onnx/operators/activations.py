"""Activation functions, and softmax with its relatives."""

from __future__ import annotations

from collections.abc import Callable

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, reductions, selection
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.importers.onnx.operators.elementwise import rounded_once
from edgeflow_converter.importers.onnx.operators.shaping import flatten
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value

handles("Relu")(activations.relu)
handles("Sigmoid")(activations.sigmoid)
handles("HardSwish")(activations.hard_swish)
handles("Softplus")(activations.softplus)
handles("Softsign")(rounded_once(activations.softsign))
handles("Mish")(activations.mish)


@handles("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return activations.leaky_relu(x, alpha)


@handles("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float = 1.0) -> Value:
    return p.select(x > alpha, x, 0)


@handles("HardSigmoid")
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return activations.hard_sigmoid(x, alpha, beta)


@handles("Elu")
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    return activations.elu(x, alpha)


@handles("Selu")
@rounded_once
def selu(
    x: Value, *, alpha: float = activations.SELU_ALPHA, gamma: float = activations.SELU_SCALE
) -> Value:
    return activations.selu(x, alpha, gamma)


@handles("Gelu")
def gelu(x: Value, *, approximate: str = "none") -> Value:
    return activations.gelu(x, choose(approximate, {"none": False, "tanh": True}, "approximation"))


@handles("Swish")
def swish(x: Value, *, alpha: float = 1.0) -> Value:
    return activations.swish(x) if alpha == 1 else x * activations.sigmoid(x * alpha)


def _hardmax(x: Value, axis: int) -> Value:
    chosen = selection.one_hot(reductions.argmax(x, axis), arrays.size(x, axis), axis)
    return arrays.cast(chosen, x.dtype)


def over_trailing_axes(function: Callable[[Value, int], Value], x: Value, axis: int) -> Value:
    """Before opset 13, Softmax and its relatives treat all the axes from `axis` on as one."""
    if axis in (-1, x.ndim - 1):
        return function(x, -1)
    return arrays.reshape(function(flatten(x, axis=axis), -1), arrays.sizes(x))


def _register_along_axis(name: str, function: Callable[[Value, int], Value]) -> None:
    @handles(name, since=13)
    def along_one_axis(x: Value, *, axis: int = -1) -> Value:
        return function(x, axis)

    @handles(name)
    def along_trailing_axes(x: Value, *, axis: int = 1) -> Value:
        return over_trailing_axes(function, x, axis)


_register_along_axis("Softmax", reductions.softmax)
_register_along_axis("LogSoftmax", reductions.log_softmax)
_register_along_axis("Hardmax", _hardmax)
