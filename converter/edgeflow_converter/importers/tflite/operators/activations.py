"""Activations, both as operators and fused into others, and normalizations."""

from __future__ import annotations

from enum import IntEnum

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, norms, reductions
from edgeflow_converter.compose.math import clip, tanh
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.ir import Value


class _Fused(IntEnum):
    """The schema's ActivationFunctionType."""

    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4


def fused(x: Value, activation: int) -> Value:

    match activation:
        case _Fused.NONE:
            return x
        case _Fused.RELU:
            return clip(x, 0)
        case _Fused.RELU_N1_TO_1:
            return clip(x, -1, 1)
        case _Fused.RELU6:
            return clip(x, 0, 6)
        case _Fused.TANH:
            return tanh(x)
    raise OperandError(f"the fused activation {activation} is not supported")


handles("RELU")(lambda x: clip(x, 0))
handles("RELU6")(lambda x: clip(x, 0, 6))
handles("RELU_N1_TO_1")(lambda x: clip(x, -1, 1))
handles("RELU_0_TO_1")(lambda x: clip(x, 0, 1))
handles("LOGISTIC")(activations.sigmoid)
handles("TANH")(tanh)
handles("HARD_SWISH")(activations.hard_swish)
handles("PRELU")(p.prelu)
handles("ELU")(lambda x: activations.elu(x))
handles("LOG_SOFTMAX")(lambda x: reductions.log_softmax(x))


@handles("LEAKY_RELU")
def leaky_relu(x: Value, *, alpha: float = 0.0) -> Value:
    return activations.leaky_relu(x, alpha)


@handles("GELU")
def gelu(x: Value, *, approximate: bool = False) -> Value:
    return activations.gelu(x, approximate=approximate)


@handles("SOFTMAX")
def softmax(x: Value, *, beta: float = 0.0) -> Value:
    return p.softmax(x if beta == 1 else x * beta)


@handles("L2_NORMALIZATION")
def l2_normalization(x: Value, *, fused_activation_function: int = 0) -> Value:
    norm = p.sqrt(arrays.reduce(p.reduce_sum, x * x, -1, keepdims=True))
    return fused(x / p.maximum(norm, 1e-6), fused_activation_function)


@handles("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    x: Value, *, radius: int, bias: float, alpha: float, beta: float
) -> Value:
    if not 0 <= radius < 2**16:
        raise OperandError(f"{radius} is not a radius")
    return norms.local_response_norm(x, radius, radius, bias=bias, alpha=alpha, beta=beta)
