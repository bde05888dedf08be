"""Activation functions: a primitive of their own, and the last step of a product's epilogue.

Each is a value of `Activation` with an entry in `ACTIVATIONS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.ir.facts import IntegerForm, Kind
from edgeflow_converter.ir.operand import Operand
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.signature import Choice
from edgeflow_converter.ir.types import Array, TensorType, Typed
from edgeflow_converter.primitives import axes
from edgeflow_converter.primitives.checks import FLOATS, common_dtype, dtypes_of
from edgeflow_converter.primitives.elementwise import (
    erf,
    error_function,
    exp,
    log,
    maximum,
    minimum,
    select,
)

__all__ = ["ACTIVATIONS", "Activation", "activation"]


class Activation(Choice):
    NONE = 0
    CLAMP = 1  # to [alpha, beta]; NaN stays NaN
    LEAKY_RELU = 2
    HARD_SIGMOID = 3
    HARD_SWISH = 4
    SIGMOID = 5
    SWISH = 6
    TANH = 7
    GELU = 8
    GELU_TANH = 9
    ELU = 10
    SOFTPLUS = 11
    MISH = 12


@dataclass(frozen=True, kw_only=True)
class ActivationEntry:
    """Both functions take x, alpha and beta."""

    # With NumPy. The kernels and the formula are tested against it.
    reference: Callable[[Array, float, float], Array]
    # From other primitives. The gradient, XLA and ONNX export use it unless they have a rule.
    formula: Callable[[Operand, float, float], Operand]
    # Outside this range of x the result hardly changes, so the quantizer spends no steps there.
    # It takes alpha and beta. None says that there is no such range.
    active_range: Callable[[float, float], tuple[float, float] | None]


def _numpy_sigmoid(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.asarray(np.where(x < 0, small, 1) / (1 + small))


def _clamp(x: Operand, low: float, high: float) -> Operand:
    return minimum(maximum(x, low), high)


def _of(kind: Activation, x: Operand) -> Operand:
    return activation(x, activation=kind)


_GELU_SCALE = math.sqrt(2 / math.pi)

ACTIVATIONS = {
    Activation.NONE: ActivationEntry(
        reference=lambda x, *_: x,
        formula=lambda x, *_: x,
        active_range=lambda *_: None,
    ),
    Activation.CLAMP: ActivationEntry(
        reference=lambda x, alpha, beta: np.minimum(np.maximum(x, alpha), beta),
        formula=_clamp,
        active_range=lambda alpha, beta: (alpha, beta),
    ),
    Activation.LEAKY_RELU: ActivationEntry(
        reference=lambda x, alpha, _: np.where(x < 0, x * alpha, x),
        formula=lambda x, alpha, _: select(x < 0, x * alpha, x),
        active_range=lambda *_: None,
    ),
    Activation.HARD_SIGMOID: ActivationEntry(
        reference=lambda x, alpha, beta: np.clip(x * alpha + beta, 0, 1),
        formula=lambda x, alpha, beta: _clamp(x * alpha + beta, 0, 1),
        active_range=lambda alpha, beta: (-beta / alpha, (1 - beta) / alpha) if alpha > 0 else None,
    ),
    Activation.HARD_SWISH: ActivationEntry(
        reference=lambda x, *_: x * np.clip(x / 6 + 0.5, 0, 1),
        formula=lambda x, *_: x * _clamp(x / 6 + 0.5, 0, 1),
        active_range=lambda *_: (-3.0, math.inf),
    ),
    Activation.SIGMOID: ActivationEntry(
        reference=lambda x, *_: _numpy_sigmoid(x),
        formula=lambda x, *_: 1 / (1 + exp(-x)),
        active_range=lambda *_: (-8.0, 8.0),
    ),
    Activation.SWISH: ActivationEntry(
        reference=lambda x, *_: x * _numpy_sigmoid(x),
        formula=lambda x, *_: x * _of(Activation.SIGMOID, x),
        active_range=lambda *_: (-9.0, math.inf),
    ),
    Activation.TANH: ActivationEntry(
        reference=lambda x, *_: np.tanh(x),
        formula=lambda x, *_: 2 * _of(Activation.SIGMOID, 2 * x) - 1,
        active_range=lambda *_: (-4.0, 4.0),
    ),
    Activation.GELU: ActivationEntry(
        reference=lambda x, *_: x * 0.5 * (1 + error_function(np.asarray(x * math.sqrt(0.5)))),
        formula=lambda x, *_: x * 0.5 * (1 + erf(x * math.sqrt(0.5))),
        active_range=lambda *_: (-4.0, math.inf),
    ),
    Activation.GELU_TANH: ActivationEntry(
        reference=lambda x, *_: x * 0.5 * (1 + np.tanh(_GELU_SCALE * (x + 0.044715 * x * x * x))),
        formula=lambda x, *_: (
            x * 0.5 * (1 + _of(Activation.TANH, _GELU_SCALE * (x + 0.044715 * x * x * x)))
        ),
        active_range=lambda *_: (-4.0, math.inf),
    ),
    Activation.ELU: ActivationEntry(
        reference=lambda x, alpha, _: np.where(x < 0, np.expm1(x) * alpha, x),
        formula=lambda x, alpha, _: select(x < 0, (exp(minimum(x, 0)) - 1) * alpha, x),
        active_range=lambda *_: None,
    ),
    Activation.SOFTPLUS: ActivationEntry(
        reference=lambda x, *_: np.logaddexp(x, 0),
        formula=lambda x, *_: maximum(x, 0) + log(1 + exp(-abs(x))),
        active_range=lambda *_: None,
    ),
    Activation.MISH: ActivationEntry(
        reference=lambda x, *_: x * np.tanh(np.logaddexp(x, 0)),
        formula=lambda x, *_: x * _of(Activation.TANH, _of(Activation.SOFTPLUS, x)),
        active_range=lambda *_: None,
    ),
}
if _missing := [kind.name for kind in Activation if kind not in ACTIVATIONS]:
    raise TypeError(f"ACTIVATIONS has no entry for {', '.join(_missing)}")


def activate(x: Array, activation: Activation, alpha: float, beta: float) -> Array:
    if x.dtype == np.float16:
        return activate(x.astype(np.float32), activation, alpha, beta).astype(np.float16)
    return np.asarray(ACTIVATIONS[activation].reference(x, alpha, beta), x.dtype)


def _formula(x: Operand, *, activation: Activation, alpha: float, beta: float) -> Operand:
    return ACTIVATIONS[activation].formula(x, alpha, beta)


def _rule(x: Typed, *, activation: Activation, alpha: float = 0.0, beta: float = 0.0) -> TensorType:
    return TensorType(common_dtype(FLOATS, x), x.shape)


activation: Primitive = Primitive(
    "activation",
    14,
    _rule,
    activate,
    formula=_formula,
    kind=Kind.ELEMENTWISE,
    axes=axes.keeps_all,
    native_dtypes=dtypes_of(FLOATS),
    numpy_exact=False,
    integer_form=IntegerForm.RESCALED,
    layouts={},
    in_place=("x",),
    fusible=True,
)
