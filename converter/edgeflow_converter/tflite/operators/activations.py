"""Activations, both as operators and fused into others, and normalizations."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Value
from edgeflow_converter.primitives import Activation
from edgeflow_converter.tflite.handlers import handles


def clamp(x: Value, low: float, high: float) -> Any:
    if x.dtype.kind == "f":
        return p.activation(x, activation=Activation.CLAMP, alpha=float(low), beta=float(high))
    return p.maximum(x, low) if high == math.inf else p.minimum(p.maximum(x, low), high)


def fused(x: Value, activation: int) -> Any:
    """`activation` is the schema's ActivationFunctionType."""
    match activation:
        case 0:
            return x
        case 1:
            return clamp(x, 0, math.inf)
        case 2:
            return clamp(x, -1, 1)
        case 3:
            return clamp(x, 0, 6)
        case 4:
            return p.activation(x, activation=Activation.TANH)
    raise OperandError(f"the fused activation {activation} is not supported")


def _plain(x: Value, kind: Activation) -> Any:
    return p.activation(x, activation=kind)


handles("RELU")(lambda x: clamp(x, 0, math.inf))
handles("RELU6")(lambda x: clamp(x, 0, 6))
handles("RELU_N1_TO_1")(lambda x: clamp(x, -1, 1))
handles("RELU_0_TO_1")(lambda x: clamp(x, 0, 1))
handles("LOGISTIC")(lambda x: _plain(x, Activation.SIGMOID))
handles("TANH")(lambda x: _plain(x, Activation.TANH))
handles("HARD_SWISH")(lambda x: _plain(x, Activation.HARD_SWISH))
handles("PRELU")(lambda x, slope: p.prelu(x, slope))


@handles("LEAKY_RELU")
def leaky_relu(x: Value, *, alpha: float = 0.0) -> Any:
    return p.activation(x, activation=Activation.LEAKY_RELU, alpha=alpha)


@handles("GELU")
def gelu(x: Value, *, approximate: bool = False) -> Any:
    return _plain(x, Activation.GELU_TANH if approximate else Activation.GELU)


@handles("ELU")
def elu(x: Value) -> Any:
    return p.select(x < 0, p.exp(x) - 1, x)


@handles("SOFTMAX")
def softmax(x: Value, *, beta: float = 0.0) -> Any:
    return p.softmax(x if beta == 1 else x * beta)


@handles("LOG_SOFTMAX")
def log_softmax(x: Value) -> Any:
    over_last = partial(arrays.reduce, axes=-1, keepdims=True)
    shifted = x - over_last(p.reduce_max, x)
    return shifted - p.log(over_last(p.reduce_sum, p.exp(shifted)))


@handles("L2_NORMALIZATION")
def l2_normalization(x: Value, *, fused_activation_function: int = 0) -> Any:
    norm = p.sqrt(arrays.reduce(p.reduce_sum, x * x, -1, keepdims=True))
    return fused(x / p.maximum(norm, 1e-6), fused_activation_function)


@handles("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    x: Value, *, radius: int, bias: float, alpha: float, beta: float
) -> Any:
    columns = arrays.reshape(x * x, [-1, arrays.size(x, -1), 1, 1])
    width = 2 * radius + 1
    means = p.average_pool(columns, size=(width, 1), pads=(radius, 0) * 2, count_padding=True)
    return x * (bias + arrays.reshape(means, p.shape_of(x)) * (alpha * width)) ** -beta
