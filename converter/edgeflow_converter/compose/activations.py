"""Activation functions by name."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.math import clip
from edgeflow_converter.ir import AnyOperand

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def relu(x: AnyOperand) -> AnyOperand:
    return clip(x, 0)


def leaky_relu(x: AnyOperand, alpha: float) -> AnyOperand:
    return p.activation(x, activation=p.Activation.LEAKY_RELU, alpha=alpha)


def sigmoid(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.SIGMOID)


def hard_sigmoid(x: AnyOperand, alpha: float = 1 / 6, beta: float = 0.5) -> AnyOperand:
    return p.activation(x, activation=p.Activation.HARD_SIGMOID, alpha=alpha, beta=beta)


def swish(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.SWISH)


def hard_swish(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.HARD_SWISH)


def gelu(x: AnyOperand, approximate: bool = False) -> AnyOperand:
    return p.activation(x, activation=p.Activation.GELU_TANH if approximate else p.Activation.GELU)


def elu(x: AnyOperand, alpha: float = 1.0) -> AnyOperand:
    return p.activation(x, activation=p.Activation.ELU, alpha=alpha)


def selu(x: AnyOperand, alpha: float = SELU_ALPHA, scale: float = SELU_SCALE) -> AnyOperand:
    return elu(x, alpha) * scale


def softplus(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.SOFTPLUS)


def softsign(x: AnyOperand) -> AnyOperand:
    return x / (abs(x) + 1)


def mish(x: AnyOperand) -> AnyOperand:
    return p.activation(x, activation=p.Activation.MISH)
