"""Arithmetic, comparison, logic and casts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, math
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import at_least_single, choose, number
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Attribute, Site
from edgeflow_converter.importers.onnx.tensors import plain_dtype
from edgeflow_converter.ir import Value, constant, constant_of

Function: TypeAlias = Callable[..., Value]


def _unary(function: Function) -> Function:
    return lambda x: function(x)


def rounded_once(function: Function) -> Function:
    """A formula of several steps, whose float16 result is rounded at the end alone."""

    @functools.wraps(function)
    def handler(x: Value, **attributes: Attribute) -> Value:
        return arrays.cast(function(at_least_single(x), **attributes), x.dtype)

    return handler


def _binary(function: Function) -> Function:
    return lambda a, b: function(a, b)


def _variadic(function: Function) -> Function:
    return lambda first, *rest: functools.reduce(function, rest, first)


_FAMILIES: dict[Callable[[Function], Function], dict[str, Function]] = {
    _unary: {
        "Abs": p.absolute, "Atan": p.atan, "BitwiseNot": p.bitwise_not, "Ceil": p.ceil,
        "Cos": p.cos, "Erf": p.erf, "Exp": p.exp, "Floor": p.floor, "Identity": lambda x: x,
        "IsNaN": math.is_nan, "Log": p.log, "Neg": p.negate, "Not": p.bitwise_not,
        "Reciprocal": lambda x: 1 / x, "Round": p.round_even, "Sign": p.sign, "Sin": p.sin,
        "Sqrt": p.sqrt, "Tanh": math.tanh,
    },
    rounded_once: {
        "Acos": math.acos, "Acosh": math.acosh, "Asin": math.asin, "Asinh": math.asinh,
        "Atanh": math.atanh, "Cosh": math.cosh, "Expm1": math.expm1, "Log1p": math.log1p,
        "Sinh": math.sinh, "Tan": math.tan,
        # Not ONNX's, but tf2onnx leaves it in Keras's GELU.
        "Erfc": lambda x: 1 - p.erf(x),
    },
    _binary: {
        "Add": p.add, "And": p.bitwise_and, "BitwiseAnd": p.bitwise_and, "BitwiseOr": p.bitwise_or,
        "BitwiseXor": p.bitwise_xor, "Div": p.divide, "Equal": p.equal, "Less": p.less,
        "LessOrEqual": p.less_equal, "Or": p.bitwise_or, "PRelu": p.prelu, "Sub": p.subtract,
        "Xor": p.bitwise_xor,
    },
    _variadic: {"Max": p.maximum, "Min": p.minimum, "Sum": p.add},
}  # fmt: skip
for adapt, family in _FAMILIES.items():
    for name, function in family.items():
        handles(name)(adapt(function))
handles("Greater")(lambda a, b: a > b)
handles("GreaterOrEqual")(lambda a, b: a >= b)


@handles("Mul")
def multiply(a: Value, b: Value, *, site: Site) -> Value:
    """Dynamic quantization scales an integer product. That is imported as a product of floats."""
    for product, scale in (a, b), (b, a):
        widening = product.made_by(p.cast) if product.dtype == np.float32 else None
        if widening and (scaled := site.shared.scaled_products.get(widening.operands.x)):
            factors = scale.made_by(p.multiply)
            first, second = factors.inputs if factors else (constant(1.0), scale)
            if first.array is not None and second.array is None:
                first, second = second, first
            if (y := scaled(first, second)) is not None:
                return y
    return a * b


@handles("Mean")
def mean(first: Value, *rest: Value) -> Value:
    return sum(rest, first) / (1 + len(rest))


@handles("Pow")
def power(x: Value, exponent: Value) -> Value:
    fixed = constant_of(exponent) if x.dtype == np.float16 else None
    # A float16 square is often summed next, so it is not rounded here: see passes/legalize.py.
    exact = fixed is not None and np.array_equal(fixed.astype(x.dtype), fixed)
    like_integers = x.dtype.kind != "f" and x.dtype.kind == exponent.dtype.kind
    if exact or like_integers or x.dtype == exponent.dtype:
        return x ** arrays.cast(exponent, x.dtype)
    common = at_least_single(x).dtype if x.dtype.kind == "f" else np.float64
    return arrays.cast(arrays.cast(x, common) ** arrays.cast(exponent, common), x.dtype)


@handles("Mod")
def modulo(a: Value, b: Value, *, fmod: int = 0) -> Value:
    if fmod:
        return p.remainder(a, b)
    rest = math.floor_modulo(a, b)
    return p.select(p.equal(rest, 0), p.sign(b) * 0, rest) if a.dtype.kind == "f" else rest


@handles("BitShift")
def bit_shift(x: Value, count: Value, *, direction: str) -> Value:
    return choose(direction, {"LEFT": p.shift_left, "RIGHT": p.shift_right}, "direction")(x, count)


@handles("IsInf")
def is_infinite(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    if detect_negative and detect_positive:
        return math.is_infinite(x)
    if detect_negative or detect_positive:
        return p.equal(x, -np.inf if detect_negative else np.inf)
    return p.equal(x, np.nan)  # false everywhere


@handles("Where")
def where(condition: Value, x: Value, y: Value) -> Value:
    return p.select(condition, x, y)


@handles("Clip")
def clip(x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    return math.clip(x, *(None if bound is None else number(bound) for bound in (min, max)))


def _to_bfloat16(x: Value) -> Value:
    """Rounded to even, and carried by float32."""
    bits = p.bitcast(x, dtype=np.uint32)
    rounded = (bits + (p.shift_right(bits, 16) & 1) + 0x7FFF) & 0xFFFF0000
    return p.select(math.is_nan(x), x, p.bitcast(rounded, dtype=np.float32))


_FOR_8_BIT_FLOATS = dict.fromkeys(
    ("saturate", "round_mode"), "it concerns casts to 8-bit floats, which are refused"
)


@handles("Cast", ignores=_FOR_8_BIT_FLOATS)
def cast(x: Value, *, to: int, saturate: int = 1, round_mode: str = "up", site: Site) -> Value:
    if to == TensorProto.BFLOAT16:
        y = _to_bfloat16(arrays.cast(x, np.float32))
        site.shared.element_types[y] = to
        return y
    widened = site.element_type(x) != to and x.dtype == plain_dtype(to)
    return p.cast(x, dtype=x.dtype) if widened else arrays.cast(x, plain_dtype(to))


@handles("CastLike", ignores=_FOR_8_BIT_FLOATS)
def cast_like(
    x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up", site: Site
) -> Value:
    return cast(x, to=site.element_type(like), site=site)


@handles("BitCast")
def bit_cast(x: Value, *, to: int, site: Site) -> Value:
    if plain_dtype(site.element_type(x)).itemsize != plain_dtype(to).itemsize:
        raise ConversionError("the types' widths differ")
    if to == TensorProto.BOOL:
        return arrays.cast(x, bool)
    return p.bitcast(x, dtype=plain_dtype(to))
