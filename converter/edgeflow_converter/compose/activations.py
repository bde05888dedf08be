"""Activation functions by name."""

from __future__ import annotations

from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.math import clip
from edgeflow_converter.ir import Operand

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def relu(x: Operand) -> Any:
    return clip(x, 0)


def leaky_relu(x: Operand, alpha: float) -> Any:
    return p.activation(x, activation=p.Activation.LEAKY_RELU, alpha=alpha)


def sigmoid(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.SIGMOID)


def hard_sigmoid(x: Operand, alpha: float = 1 / 6, beta: float = 0.5) -> Any:
    return p.activation(x, activation=p.Activation.HARD_SIGMOID, alpha=alpha, beta=beta)


def swish(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.SWISH)


def hard_swish(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.HARD_SWISH)


def gelu(x: Operand, approximate: bool = False) -> Any:
    return p.activation(x, activation=p.Activation.GELU_TANH if approximate else p.Activation.GELU)


def elu(x: Operand, alpha: float = 1.0) -> Any:
    return p.activation(x, activation=p.Activation.ELU, alpha=alpha)


def selu(x: Operand, alpha: float = SELU_ALPHA, scale: float = SELU_SCALE) -> Any:
    return elu(x, alpha) * scale


def softplus(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.SOFTPLUS)


def softsign(x: Operand) -> Any:
    return x / (abs(x) + 1)


def mish(x: Operand) -> Any:
    return p.activation(x, activation=p.Activation.MISH)
