"""Gradients of the primitives that work element by element. `g` is the result's, `y` the result."""

from __future__ import annotations

import math

from edgeflow.autodiff.backward import gradients
from edgeflow.autodiff.tape import pull_back
from edgeflow.core.tensor import Tensor
from edgeflow_converter import primitives as p
from edgeflow_converter.compose.activations import sigmoid, softplus
from edgeflow_converter.compose.arrays import cast
from edgeflow_converter.compose.math import tanh, truncate

for _stepwise in p.sign, p.floor, p.ceil, p.round_even, p.bitcast:
    gradients(_stepwise)

gradients(p.absolute, lambda g, y, x: g * p.sign(x))
gradients(p.negate, lambda g, y, x: -g)
gradients(p.sqrt, lambda g, y, x: g * 0.5 / y)
gradients(p.exp, lambda g, y, x: g * y)
gradients(p.log, lambda g, y, x: g / x)
gradients(p.erf, lambda g, y, x: g * p.exp(-x * x) * (2 / math.sqrt(math.pi)))
gradients(p.sin, lambda g, y, x: g * p.cos(x))
gradients(p.cos, lambda g, y, x: -g * p.sin(x))
gradients(p.atan, lambda g, y, x: g / (1 + x * x))
gradients(p.cast, lambda g, y, x, dtype: cast(g, x.dtype))

gradients(p.add, lambda g, y, a, b: g, lambda g, y, a, b: g)
gradients(p.subtract, lambda g, y, a, b: g, lambda g, y, a, b: -g)
gradients(p.multiply, lambda g, y, a, b: g * b, lambda g, y, a, b: g * a)
gradients(p.divide, lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b) * y)
gradients(p.remainder, lambda g, y, a, b: g, lambda g, y, a, b: -g * truncate(a / b))
gradients(
    p.power,
    lambda g, y, a, b: g * b * p.power(a, p.select(p.equal(b, 0), b, b - 1)),
    lambda g, y, a, b: g * y * p.log(p.select(a > 0, a, 1)),
)
# As in TensorFlow, the first operand wins a tie.
gradients(
    p.minimum, lambda g, y, a, b: p.select(a <= b, g, 0), lambda g, y, a, b: p.select(a <= b, 0, g)
)
gradients(
    p.maximum, lambda g, y, a, b: p.select(a >= b, g, 0), lambda g, y, a, b: p.select(a >= b, 0, g)
)
gradients(
    p.prelu,
    lambda g, y, x, slope: p.select(x < 0, g * slope, g),
    lambda g, y, x, slope: g * p.minimum(x, 0),
)
gradients(
    p.select,
    None,
    lambda g, y, flag, a, b: p.select(flag, g, 0),
    lambda g, y, flag, a, b: p.select(flag, 0, g),
)


def _between(g: Tensor, x: Tensor, low: float, high: float) -> Tensor:
    if low > -math.inf:
        g = p.select(x > low, g, 0)
    return p.select(x < high, g, 0) if high < math.inf else g


def _activation(
    g: Tensor, y: Tensor, x: Tensor, *, activation: p.Activation, alpha: float, beta: float
) -> Tensor:
    """Uses y rather than x where it can, so that the activation can stay fused with its product.

    An activation that has no case here is differentiated through its formula.
    """
    match activation:
        case p.Activation.NONE:
            return g
        case p.Activation.CLAMP:
            return _between(g, y, alpha, beta)
        case p.Activation.LEAKY_RELU:
            return p.select((y if alpha >= 0 else x) > 0, g, g * alpha)
        case p.Activation.HARD_SIGMOID:
            return _between(g * alpha, y, 0, 1)
        case p.Activation.HARD_SWISH:
            return p.select(x < 3, p.select(x > -3, g * (x / 3 + 0.5), 0), g)
        case p.Activation.SIGMOID:
            return g * y * (1 - y)
        case p.Activation.SWISH:
            return g * (y + sigmoid(x) * (1 - y))
        case p.Activation.TANH:
            return g * (1 - y * y)
        case p.Activation.GELU:
            density = p.exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
            return g * ((1 + p.erf(x * math.sqrt(0.5))) * 0.5 + x * density)
        case p.Activation.GELU_TANH:
            scale = math.sqrt(2 / math.pi)
            t = tanh(scale * x * (1 + 0.044715 * x * x))
            return g * 0.5 * (1 + t + x * (1 - t * t) * scale * (1 + 3 * 0.044715 * x * x))
        case p.Activation.ELU:
            return p.select(x > 0, g, g * alpha * p.exp(p.minimum(x, 0)))
        case p.Activation.SOFTPLUS:
            return g * sigmoid(x)
        case p.Activation.MISH:
            t = tanh(softplus(x))
            return g * (t + x * sigmoid(x) * (1 - t * t))
    formula = p.ACTIVATIONS[activation].formula
    return pull_back(lambda x: [formula(x, alpha, beta)], [x], [g], [True])[0]


gradients(p.activation, _activation)
