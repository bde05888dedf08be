"""Activation functions and dropout."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    activations,
    arrays,
    norms,
    reductions,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    as_type,
    scaled,
    with_an_axis,
)
from edgeflow_converter.ir import DType, Value

TRAINING_ADVICE = "the module was exported in training mode. Call its eval(), and export it again"

_PLAIN: dict[str, Callable[[Value], Value]] = {
    "hardsigmoid": activations.hard_sigmoid,
    "hardswish": activations.hard_swish,
    "log_sigmoid": lambda x: -activations.softplus(-x),
    "mish": activations.mish,
    "relu": activations.relu,
    "sigmoid": activations.sigmoid,
    "silu": activations.swish,
}


def _plain(function: Callable[[Value], Value], x: Value, result: DType) -> Value:
    return function(as_type(x, result))


for _name, _function in _PLAIN.items():
    handles(_name)(partial(_plain, _function))


@handles("gelu")
def gelu(x: Value, approximate: str) -> Value:
    return activations.gelu(x, approximate == "tanh")


@handles("hardtanh")
def hard_tanh(x: Value, min_val: float, max_val: float) -> Value:
    return functions.clip(x, min_val, max_val)


@handles("leaky_relu")
def leaky_relu(x: Value, negative_slope: float) -> Value:
    return activations.leaky_relu(x, negative_slope)


@handles("elu")
def elu(x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if input_scale == 1:
        return scaled(activations.elu(x, alpha), scale)
    return scaled(p.select(x > 0, x, functions.expm1(x * input_scale) * alpha), scale)


@handles("prelu")
def prelu(x: Value, weight: Value) -> Value:
    has_channels = x.ndim > 1 and weight.ndim == 1
    return p.prelu(
        x, norms.along(weight, 1, x.ndim) if has_channels else arrays.reshape(weight, [])
    )


@handles("softplus")
def softplus(x: Value, beta: float, threshold: float) -> Value:
    steep = scaled(x, beta)
    y = scaled(activations.softplus(steep), 1 / beta)
    # From PyTorch's default threshold on, softplus(x) rounds to x in float32 anyway.
    return y if threshold >= 20 and x.dtype == np.float32 else p.select(steep > threshold, x, y)


_WIDENS = {"half_to_float": "half is computed in float32 in any case"}


@handles("softmax.int", "_softmax", ignores=_WIDENS)
def softmax(x: Value, dim: int, result: DType) -> Value:
    y = reductions.softmax(with_an_axis(as_type(x, result)), dim)
    return y if x.ndim else arrays.reshape(y, [])


@handles("log_softmax.int", "_log_softmax", ignores=_WIDENS)
def log_softmax(x: Value, dim: int, result: DType) -> Value:
    y = reductions.log_softmax(with_an_axis(as_type(x, result)), dim)
    return y if x.ndim else arrays.reshape(y, [])


@handles("native_dropout")
def dropout(x: Value, p: float, train: bool | None) -> tuple[Value, Value]:
    if p and train is not False:
        raise ConversionError(f"it drops values at random, so {TRAINING_ADVICE}")
    return x, arrays.full(arrays.sizes(x), True, np.bool_)
