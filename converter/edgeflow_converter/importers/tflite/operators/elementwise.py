"""Arithmetic, comparisons, logic and changes of type."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.math import atan2, clip, floor_divide, floor_modulo, not_equal
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import (
    ROUNDING_OPTIONS,
    TYPE_OPTIONS,
    Complex,
    Operands,
    handles,
)
from edgeflow_converter.importers.tflite.model import NARROW_BITS
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.steps import Site
from edgeflow_converter.ir import Value


def _arithmetic(function: Callable[..., Value]) -> Callable[..., Value]:
    def handler(x: Value, y: Value, *, fused_activation_function: int = 0) -> Value:
        return fused(function(x, y), fused_activation_function)

    return handler


handles("ADD", ignores=ROUNDING_OPTIONS)(_arithmetic(p.add))
handles("SUB", ignores=ROUNDING_OPTIONS)(_arithmetic(p.subtract))
handles("MUL")(_arithmetic(p.multiply))
handles("DIV")(_arithmetic(p.divide))

for _name, _primitive in {
    "ABS": p.absolute, "NEG": p.negate, "SIGN": p.sign, "FLOOR": p.floor, "CEIL": p.ceil,
    "ROUND": p.round_even, "SQRT": p.sqrt, "EXP": p.exp, "LOG": p.log, "SIN": p.sin, "COS": p.cos,
    "POW": p.power, "EQUAL": p.equal, "LESS": p.less, "LESS_EQUAL": p.less_equal,
    "LOGICAL_AND": p.bitwise_and, "LOGICAL_OR": p.bitwise_or, "LOGICAL_NOT": p.bitwise_not,
    "BITWISE_XOR": p.bitwise_xor,
}.items():  # fmt: skip
    handles(_name)(_primitive)

handles("MAXIMUM", operands=Operands.MOVED)(p.maximum)
handles("MINIMUM", operands=Operands.MOVED)(p.minimum)
handles("SELECT_V2", operands=Operands.MOVED)(p.select)
handles("GREATER")(lambda x, y: x > y)
handles("GREATER_EQUAL")(lambda x, y: x >= y)
handles("NOT_EQUAL")(not_equal)
handles("FLOOR_DIV")(floor_divide)
handles("FLOOR_MOD")(floor_modulo)
handles("ATAN2")(atan2)
handles("RSQRT")(lambda x: 1 / p.sqrt(x))
handles("ADD_N")(lambda *terms: reduce(operator.add, terms))
handles("RIGHT_SHIFT")(lambda x, y: p.shift_right(x, clip(y, 0, 8 * x.dtype.itemsize - 1)))
handles("DENSIFY", operands=Operands.STORED)(lambda x: x)  # the reader has done it


@handles("SQUARE")
def square(x: Value) -> Value:
    return x * x


@handles("SQUARED_DIFFERENCE")
def squared_difference(x: Value, y: Value) -> Value:
    return square(x - y)


@handles("SELECT", operands=Operands.MOVED)
def select(condition: Value, x: Value, y: Value) -> Value:
    """A vector of conditions chooses whole rows."""
    if condition.ndim == 1:
        condition = arrays.expand_dims(condition, *range(1, x.ndim))
    return p.select(condition, x, y)


@handles("BUCKETIZE")
def bucketize(x: Value, *, boundaries: tuple[float, ...]) -> Value:
    wide = arrays.expand_dims(x if x.dtype.kind == "f" else arrays.cast(x, np.float32), -1)
    passed = ~(wide < np.array(boundaries, wide.dtype))
    return arrays.reduce(p.reduce_sum, arrays.cast(passed, np.int32), -1)


@handles("QUANTIZE")
def quantize(x: Value) -> Value:
    """Real operands and results are converted around every handler, which leaves nothing to do."""
    return x


@handles("DEQUANTIZE")
def dequantize(x: Value) -> Value:
    return arrays.cast(x, np.float32)


@handles("FAKE_QUANT")
def fake_quant(x: Value, *, min: float, max: float, num_bits: int) -> Value:
    """The range is shifted so that 0 is one of its steps."""
    steps = 2 ** int(np.clip(num_bits, 1, 32)) - 1
    scale = float(np.float32((max - min) / steps))
    low = -float(np.clip(math.floor(0.5 - min / scale), 0, steps)) * scale
    return p.floor((clip(x, low, low + steps * scale) - low) * (1 / scale) + 0.5) * scale + low


@handles("CAST", operands=Operands.STORED, ignores=TYPE_OPTIONS)
def cast(x: Value | Complex, *, site: Site) -> Value | Complex:
    (output,) = site.outputs
    if output.type == "COMPLEX64":
        if isinstance(x, Complex):
            return x
        real = arrays.cast(x, np.float32)
        return Complex(real, arrays.full_like(real, 0))
    if output.dtype is None or output.type in NARROW_BITS:
        raise OperandError(f"only weights can be {output.type}")
    return arrays.cast(x.real if isinstance(x, Complex) else x, output.dtype)


@handles("BITCAST", operands=Operands.STORED)
def bitcast(x: Value, *, site: Site) -> Value:
    """Between widths, a last axis of pieces comes or goes, the least significant first."""
    dtype = np.dtype(site.outputs[0].dtype)
    if dtype.itemsize == x.dtype.itemsize:
        return p.bitcast(x, dtype=dtype)
    narrow, wide = sorted((dtype.itemsize, x.dtype.itemsize))
    shifts = np.arange(0, 8 * wide, 8 * narrow).astype(f"u{wide}")
    bits = p.bitcast(x, dtype=f"u{x.dtype.itemsize}")
    if dtype.itemsize == narrow:
        joined = arrays.cast(p.shift_right(arrays.expand_dims(bits, -1), shifts), f"u{narrow}")
    else:
        joined = arrays.reduce(
            p.reduce_sum, p.shift_left(arrays.cast(bits, f"u{wide}"), shifts), -1
        )
    return p.bitcast(joined, dtype=dtype)
