"""Activation functions: a primitive of their own, and the last step of a product's epilogue."""

from __future__ import annotations

import math
from enum import IntEnum

import numpy as np

from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.types import Array, TensorType, Typed
from edgeflow_converter.primitives.checks import FLOATS, common_dtype


class Activation(IntEnum):
    NONE = 0
    CLAMP = 1  # to [alpha, beta]; NaN stays NaN
    LEAKY_RELU = 2  # x, or alpha * x below 0
    HARD_SIGMOID = 3  # alpha * x + beta, clamped to [0, 1]
    HARD_SWISH = 4  # x * hard_sigmoid(x, 1/6, 1/2)
    SIGMOID = 5
    SWISH = 6  # x * sigmoid(x)
    TANH = 7
    GELU = 8
    GELU_TANH = 9
    ELU = 10  # x, or alpha * (exp(x) - 1) below 0
    SOFTPLUS = 11
    MISH = 12  # x * tanh(softplus(x))


_ERF_SATURATES = 6.0
_ERF_STEPS = 64
_ERF_KNOTS = np.array(
    [math.erf(i / _ERF_STEPS) for i in range(int(_ERF_SATURATES) * _ERF_STEPS + 1)]
)


def error_function(x: Array) -> Array:
    """erf, which NumPy lacks: libm's value at the nearest knot, plus a Taylor series from there."""
    size = np.minimum(np.abs(x.astype(np.float64)), _ERF_SATURATES)
    index = np.rint(np.nan_to_num(size) * _ERF_STEPS).astype(np.intp)
    knot = index / _ERF_STEPS
    step = size - knot
    # The derivatives of exp(-x²) are itself times Hermite polynomials.
    before, hermite, power, series = 0.0, np.ones_like(knot), step, step
    for n in range(1, 7 if x.dtype == np.float64 else 4):
        before, hermite = hermite, -2 * knot * hermite - 2 * (n - 1) * before  # type: ignore[assignment]
        power = power * step / (n + 1)
        series = series + hermite * power
    value = _ERF_KNOTS[index] + 2 / math.sqrt(math.pi) * np.exp(-knot * knot) * series
    return np.asarray(np.copysign(value, x), x.dtype)


def _sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.asarray(np.where(x < 0, small, 1) / (1 + small))


def activate(x: Array, activation: Activation, alpha: float, beta: float) -> Array:
    if x.dtype == np.float16:
        return activate(x.astype(np.float32), activation, alpha, beta).astype(np.float16)
    match activation:
        case Activation.NONE:
            y = x
        case Activation.CLAMP:
            y = np.minimum(np.maximum(x, alpha), beta)
        case Activation.LEAKY_RELU:
            y = np.where(x < 0, x * alpha, x)
        case Activation.HARD_SIGMOID:
            y = np.clip(x * alpha + beta, 0, 1)
        case Activation.HARD_SWISH:
            y = x * np.clip(x / 6 + 0.5, 0, 1)
        case Activation.SIGMOID:
            y = _sigmoid(x)
        case Activation.SWISH:
            y = x * _sigmoid(x)
        case Activation.TANH:
            y = np.tanh(x)
        case Activation.GELU:
            y = x * 0.5 * (1 + error_function(np.asarray(x * math.sqrt(0.5))))
        case Activation.GELU_TANH:
            y = x * 0.5 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
        case Activation.ELU:
            y = np.where(x < 0, np.expm1(x) * alpha, x)
        case Activation.SOFTPLUS:
            y = np.logaddexp(x, 0)
        case Activation.MISH:
            y = x * np.tanh(np.logaddexp(x, 0))
    return np.asarray(y, x.dtype)


def _rule(x: Typed, *, activation: Activation, alpha: float = 0.0, beta: float = 0.0) -> TensorType:
    return TensorType(common_dtype(FLOATS, x), x.shape)


activation = Primitive("activation", 14, _rule, activate, elementwise=True)
