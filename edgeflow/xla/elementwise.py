"""Lowering rules of the primitives that work element by element, and of random numbers."""

from __future__ import annotations

import math
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from edgeflow.xla.lowering import RULES, Lowered, composed, fixed_sizes, lowers
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, DType
from edgeflow_converter.primitives import quantization

RULES.update(
    {
        p.absolute: jnp.abs,
        p.negate: jnp.negative,
        p.sign: jnp.sign,
        p.floor: jnp.floor,
        p.ceil: jnp.ceil,
        p.round_even: jnp.rint,
        p.sqrt: jnp.sqrt,
        p.exp: jnp.exp,
        p.log: jnp.log,
        p.erf: lax.erf,
        p.sin: jnp.sin,
        p.cos: jnp.cos,
        p.atan: jnp.arctan,
        p.bitwise_not: jnp.invert,
        p.add: jnp.add,
        p.subtract: jnp.subtract,
        p.multiply: jnp.multiply,
        p.minimum: jnp.minimum,
        p.maximum: jnp.maximum,
        p.prelu: lambda x, slope: jnp.where(x < 0, jnp.multiply(x, slope), x),
        p.equal: jnp.equal,
        p.less: jnp.less,
        p.less_equal: jnp.less_equal,
        p.bitwise_and: jnp.bitwise_and,
        p.bitwise_or: jnp.bitwise_or,
        p.bitwise_xor: jnp.bitwise_xor,
        p.shift_left: jnp.left_shift,
        p.shift_right: jnp.right_shift,
        p.select: jnp.where,
        p.bitcast: lambda x, dtype: lax.bitcast_convert_type(x, dtype),
    }
)


@lowers(p.divide)
def _divide(x: Lowered, y: Lowered) -> Lowered:
    quotient = lax.div(*jnp.broadcast_arrays(x, y))
    return quotient if x.dtype.kind == "f" else jnp.where(y == 0, 0, quotient)


@lowers(p.remainder)
def _remainder(x: Lowered, y: Lowered) -> Lowered:
    rest = lax.rem(*jnp.broadcast_arrays(x, y))
    return rest if x.dtype.kind == "f" else jnp.where(y == 0, 0, rest)


@lowers(p.power)
def _power(x: Lowered, y: Lowered) -> Lowered:
    x, y = jnp.broadcast_arrays(x, y)
    if x.dtype.kind == "f":
        return lax.pow(x, y)
    result, square = jnp.ones_like(x), x
    for bit in range(8 * x.dtype.itemsize):
        result, square = jnp.where((y >> bit) & 1, result * square, result), square * square
    return jnp.where((y < 0) & (jnp.abs(x) != 1), 0, result)


@lowers(p.cast)
def _cast(x: Lowered, *, dtype: DType) -> Lowered:
    """XLA's own conversion saturates, and takes NaN to 0."""
    return jnp.asarray(x).astype(dtype)


@lowers(p.activation)
def activate(x: Lowered, activation: p.Activation, alpha: float, beta: float) -> Lowered:
    """By its formula, unless JAX has a function that is faster or more exact."""
    x = jnp.asarray(x, np.float32 if x.dtype == np.float16 else x.dtype)
    match activation:
        case p.Activation.SIGMOID:
            return jax.nn.sigmoid(x)
        case p.Activation.TANH:
            return jnp.tanh(x)
        case p.Activation.GELU | p.Activation.GELU_TANH:
            return jax.nn.gelu(x, activation == p.Activation.GELU_TANH)
        case p.Activation.ELU:
            return jax.nn.elu(x, alpha)
        case p.Activation.SOFTPLUS:
            return jax.nn.softplus(x)
    return composed(lambda x: p.ACTIVATIONS[activation].formula(x, alpha, beta), x)


def _spread(parameter: Lowered, shape: tuple[int, ...], **layout: int) -> Lowered:
    """A scale or a zero point for each element. The reference's function suits JAX arrays too."""
    return quantization.spread(cast(Array, parameter), shape, **layout)


@lowers(p.quantize)
def _quantize(x: Lowered, scale: Lowered, zero_point: Lowered, **layout: int) -> Lowered:
    # The barrier keeps XLA from multiplying by the reciprocal, which rounds otherwise.
    step = lax.optimization_barrier(jnp.broadcast_to(_spread(scale, x.shape, **layout), x.shape))
    steps = jnp.nan_to_num(jnp.rint(x / step)).astype(np.float64)
    return steps + _spread(zero_point, x.shape, **layout)


@lowers(p.dequantize)
def _dequantize(x: Lowered, scale: Lowered, zero_point: Lowered, **layout: int) -> Lowered:
    steps = jnp.asarray(x, np.int64) - _spread(zero_point, x.shape, **layout)
    return steps.astype(np.float32) * _spread(scale, x.shape, **layout)


@lowers(p.random_uniform)
def _random_uniform(shape: Lowered, key: Lowered) -> Lowered:
    """The runtime's numbers exactly, so that dropout drops the same elements."""
    count, (seed, draw) = math.prod(fixed_sizes(shape)), jnp.asarray(key).astype(np.uint64)
    blocks = jnp.arange(-(-count // 4), dtype=np.uint64)
    counter = [
        word for whole in (blocks, draw + 0 * blocks) for word in (whole & 0xFFFFFFFF, whole >> 32)
    ]
    words = jnp.stack(_philox(counter, seed & 0xFFFFFFFF, seed >> 32), 1).ravel()[:count]
    return ((words >> 8).astype(np.float32) * 2.0**-24).reshape(fixed_sizes(shape))


def _philox(counter: list[Any], low_key: Lowered, high_key: Lowered) -> list[Lowered]:
    for _ in range(10):
        first, second = counter[0] * 0xD2511F53, counter[2] * 0xCD9E8D57
        counter = [
            (second >> 32) ^ counter[1] ^ low_key,
            second & 0xFFFFFFFF,
            (first >> 32) ^ counter[3] ^ high_key,
            first & 0xFFFFFFFF,
        ]
        low_key, high_key = (
            (low_key + 0x9E3779B9) & 0xFFFFFFFF,
            (high_key + 0xBB67AE85) & 0xFFFFFFFF,
        )
    return counter
