"""Activation functions, with the defaults of Keras."""

from __future__ import annotations

from typing import Any

import edgeflow as ef
from edgeflow.core import convert_to_tensor
from edgeflow.keras.engine.configuration import name_builtin, resolve
from edgeflow.keras.engine.operation import operation
from edgeflow_converter.compose import activations, math, reductions

__all__ = [
    "elu", "exponential", "gelu", "get", "hard_sigmoid", "hard_silu", "hard_swish", "leaky_relu",
    "linear", "log_softmax", "mish", "relu", "relu6", "selu", "sigmoid", "silu", "softmax",
    "softplus", "softsign", "swish", "tanh",
]  # fmt: skip

_FAMILY = "keras.activations"


def linear(x: Any) -> Any:
    return x


@operation("Relu", "ReLU")
def relu(
    x: Any, negative_slope: float = 0.0, max_value: float | None = None, threshold: float = 0.0
) -> Any:
    x = convert_to_tensor(x)
    if threshold:
        x = ef.where(x > threshold, x, (x - threshold) * negative_slope)
    elif negative_slope:
        x = activations.leaky_relu(x, negative_slope)
    else:
        return math.clip(x, 0, max_value)
    return x if max_value is None else ef.minimum(x, max_value)


@operation("Relu6")
def relu6(x: Any) -> Any:
    return relu(x, max_value=6.0)


@operation("LeakyRelu")
def leaky_relu(x: Any, negative_slope: float = 0.2) -> Any:
    return relu(x, negative_slope)


def _remembering(probabilities: Any, kind: str, logits: Any) -> Any:
    """A cross-entropy goes back to the logits, from which it is exact however sure the model is."""
    probabilities._keras_logits = kind, logits
    return probabilities


def logits_behind(probabilities: Any, kind: str) -> Any:
    """What these probabilities were made from by "softmax" or "sigmoid", else None."""
    made_by, logits = getattr(probabilities, "_keras_logits", (None, None))
    return logits if made_by == kind else None


@operation("Sigmoid")
def sigmoid(x: Any) -> Any:
    x = convert_to_tensor(x)
    return _remembering(activations.sigmoid(x), "sigmoid", x)


@operation("Softmax")
def softmax(x: Any, axis: Any = -1) -> Any:
    x = convert_to_tensor(x)
    axis, *others = axis if isinstance(axis, list | tuple) else [axis]
    if others:
        return ef.exp(x - reductions.log_sum_exp(x, [axis, *others]))
    y = reductions.softmax(x, axis)
    return _remembering(y, "softmax", x) if axis in (-1, x.ndim - 1) else y


@operation("LogSoftmax")
def log_softmax(x: Any, axis: int = -1) -> Any:
    return ef.nn.log_softmax(x, axis)


@operation("Elu")
def elu(x: Any, alpha: float = 1.0) -> Any:
    return activations.elu(convert_to_tensor(x), alpha)


@operation("Gelu")
def gelu(x: Any, approximate: bool = False) -> Any:
    return activations.gelu(convert_to_tensor(x), approximate)


def _plain(name: str, function: Any, stored_as: str) -> Any:
    def activation(x: Any) -> Any:
        return function(convert_to_tensor(x))

    activation.__name__ = activation.__qualname__ = name
    return operation(stored_as)(activation)


exponential = _plain("exponential", ef.exp, "Exp")
hard_sigmoid = _plain("hard_sigmoid", activations.hard_sigmoid, "HardSigmoid")
hard_silu = hard_swish = _plain("hard_silu", activations.hard_swish, "HardSilu")
mish = _plain("mish", activations.mish, "Mish")
selu = _plain("selu", activations.selu, "Selu")
silu = swish = _plain("silu", activations.swish, "Silu")
softplus = _plain("softplus", activations.softplus, "Softplus")
softsign = _plain("softsign", activations.softsign, "Softsign")
tanh = _plain("tanh", math.tanh, "Tanh")


def hard_sigmoid_of_keras_2(x: Any) -> Any:
    """What "hard_sigmoid" means in older files."""
    return activations.hard_sigmoid(convert_to_tensor(x), 0.2)


for _name in {*__all__, "hard_sigmoid_of_keras_2"} - {"get"}:
    name_builtin(_FAMILY, globals()[_name], _name)


def get(identifier: Any) -> Any:
    return linear if identifier is None else resolve(_FAMILY, identifier)
