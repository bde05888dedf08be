"""Activation functions, with the defaults of Keras."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import edgeflow as ef
from edgeflow.core import Tensor, convert_to_tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.engine import configuration
from edgeflow.keras.engine.configuration import name_builtin, resolve
from edgeflow.keras.engine.operation import operation
from edgeflow_converter.compose import activations, math, reductions

__all__ = [
    "celu", "elu", "exponential", "gelu", "get", "glu", "hard_shrink", "hard_sigmoid", "hard_silu",
    "hard_swish", "hard_tanh", "leaky_relu", "linear", "log_sigmoid", "log_softmax", "mish", "relu",
    "relu6", "selu", "serialize", "sigmoid", "silu", "soft_shrink", "softmax", "softplus",
    "softsign", "sparse_plus", "sparse_sigmoid", "sparsemax", "squareplus", "swish", "tanh",
    "tanh_shrink", "threshold",
]  # fmt: skip

_FAMILY = "keras.activations"


def linear(x: Tensor) -> Tensor:
    return x


@operation("Relu", "ReLU")
def relu(
    x: TensorLike,
    negative_slope: float = 0.0,
    max_value: float | None = None,
    threshold: float = 0.0,
) -> Tensor:
    x = convert_to_tensor(x)
    if threshold:
        x = ef.where(x > threshold, x, (x - threshold) * negative_slope)
    elif negative_slope:
        x = activations.leaky_relu(x, negative_slope)
    else:
        return math.clip(x, 0, max_value)
    return x if max_value is None else ef.minimum(x, max_value)


@operation("Relu6")
def relu6(x: TensorLike) -> Tensor:
    return relu(x, max_value=6.0)


@operation("LeakyRelu")
def leaky_relu(x: TensorLike, negative_slope: float = 0.2) -> Tensor:
    return relu(x, negative_slope)


def _remembering(probabilities: Tensor, kind: str, logits: Tensor) -> Tensor:
    """A cross-entropy goes back to the logits, from which it is exact however sure the model is."""
    probabilities._keras_logits = kind, logits  # type: ignore[attr-defined]
    return probabilities


def logits_behind(probabilities: Tensor, kind: str) -> Tensor | None:
    """What these probabilities were made from by "softmax" or "sigmoid", else None."""
    made_by, logits = getattr(probabilities, "_keras_logits", (None, None))
    return logits if made_by == kind else None


@operation("Sigmoid")
def sigmoid(x: TensorLike) -> Tensor:
    x = convert_to_tensor(x)
    return _remembering(activations.sigmoid(x), "sigmoid", x)


@operation("Softmax")
def softmax(x: TensorLike, axis: int | Sequence[int] = -1) -> Tensor:
    x = convert_to_tensor(x)
    axes = ef.nest.flatten(axis)
    if len(axes) > 1:
        return ef.exp(x - reductions.log_sum_exp(x, axes))
    y = reductions.softmax(x, axes[0])
    return _remembering(y, "softmax", x) if axes[0] in (-1, x.ndim - 1) else y


@operation("LogSoftmax")
def log_softmax(x: TensorLike, axis: int = -1) -> Tensor:
    return ef.nn.log_softmax(x, axis)


@operation("Elu")
def elu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    return activations.elu(convert_to_tensor(x), alpha)


@operation("Gelu")
def gelu(x: TensorLike, approximate: bool = False) -> Tensor:
    return activations.gelu(convert_to_tensor(x), approximate)


@operation("Celu")
def celu(x: TensorLike, alpha: float = 1.0) -> Tensor:
    return elu(convert_to_tensor(x) / alpha) * alpha


@operation("Glu")
def glu(x: TensorLike, axis: int = -1) -> Tensor:
    values, gates = ef.split(x, 2, axis)
    return values * activations.sigmoid(gates)


@operation("HardShrink")
def hard_shrink(x: TensorLike, threshold: float = 0.5) -> Tensor:
    return ef.where(ef.abs(x) > threshold, x, 0.0)


@operation("SoftShrink")
def soft_shrink(x: TensorLike, threshold: float = 0.5) -> Tensor:
    x = convert_to_tensor(x)
    return x - math.clip(x, -threshold, threshold)


@operation("Sparsemax")
def sparsemax(x: TensorLike, axis: int = -1) -> Tensor:
    """Martins and Astudillo (2016): the nearest probabilities, of which the smallest are 0."""
    x = convert_to_tensor(x)
    # The result is x less a threshold, which is the largest of those that would make the first
    # 1, 2, 3, ... of the sorted values sum to 1.
    ordered = ef.sort(x, axis, "DESCENDING")
    thresholds = (ef.cumsum(ordered, axis) - 1.0) / ef.cumsum(ef.ones_like(x), axis)
    return relu(x - ef.reduce_max(thresholds, axis, keepdims=True))


@operation("Squareplus")
def squareplus(x: TensorLike, b: float = 4) -> Tensor:
    x = convert_to_tensor(x)
    return (x + ef.sqrt(x * x + b)) / 2.0


@operation("Threshold")
def threshold(x: TensorLike, threshold: float, default_value: float) -> Tensor:
    x = convert_to_tensor(x)
    return ef.where(x > threshold, x, default_value)


def _sparse_plus(x: Tensor) -> Tensor:
    return ef.where(x < 1, ef.square(ef.maximum(x + 1.0, 0.0)) / 4.0, x)


def _plain(
    name: str, function: Callable[[Tensor], Tensor], stored_as: str
) -> Callable[[TensorLike], Tensor]:
    def activation(x: TensorLike) -> Tensor:
        return function(convert_to_tensor(x))

    activation.__name__ = activation.__qualname__ = name
    return operation(stored_as)(activation)


exponential = _plain("exponential", ef.exp, "Exp")
hard_sigmoid = _plain("hard_sigmoid", activations.hard_sigmoid, "HardSigmoid")
hard_silu = hard_swish = _plain("hard_silu", activations.hard_swish, "HardSilu")
hard_tanh = _plain("hard_tanh", lambda x: math.clip(x, -1, 1), "HardTanh")
log_sigmoid = _plain("log_sigmoid", lambda x: -activations.softplus(-x), "LogSigmoid")
mish = _plain("mish", activations.mish, "Mish")
selu = _plain("selu", activations.selu, "Selu")
silu = swish = _plain("silu", activations.swish, "Silu")
softplus = _plain("softplus", activations.softplus, "Softplus")
softsign = _plain("softsign", activations.softsign, "Softsign")
sparse_plus = _plain("sparse_plus", _sparse_plus, "SparsePlus")
sparse_sigmoid = _plain("sparse_sigmoid", lambda x: math.clip((x + 1) / 2, 0, 1), "SparseSigmoid")
tanh = _plain("tanh", math.tanh, "Tanh")
tanh_shrink = _plain("tanh_shrink", lambda x: x - math.tanh(x), "TanhShrink")


def hard_sigmoid_of_keras_2(x: TensorLike) -> Tensor:
    """What "hard_sigmoid" means in older files."""
    return activations.hard_sigmoid(convert_to_tensor(x), 0.2)


for _name in {*__all__, "hard_sigmoid_of_keras_2"} - {"get", "serialize"}:
    name_builtin(_FAMILY, globals()[_name], _name)


def get(identifier: object) -> Callable[..., Tensor]:
    return linear if identifier is None else resolve(_FAMILY, identifier)


def serialize(activation: Callable[..., Tensor]) -> object:
    """What `get` takes back, for a layer's `get_config`."""
    return configuration.serialize(activation)
