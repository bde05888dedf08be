"""Complex tensors and the Fourier transform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    fourier,
)
from edgeflow_converter.compose import math as functions
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import HandlerFunction, handles
from edgeflow_converter.importers.torch.operands import (
    Complex,
    as_type,
)
from edgeflow_converter.ir import DType, Value

# These do the same to the real and the imaginary part of their first operand.
_ON_EACH_PART = frozenset({
    "_unsafe_view", "alias", "clone", "detach", "expand", "flip", "index", "index_select",
    "lift_fresh_copy", "mean", "neg", "permute", "repeat", "roll", "select", "slice", "squeeze",
    "sum", "unsqueeze", "view",
})  # fmt: skip
# These have handlers that expect complex operands or give complex results.
_OWN = frozenset({
    "_conj", "_conj_physical", "_fft_c2c", "_fft_c2r", "_fft_r2c", "angle", "complex", "polar",
    "view_as_complex", "view_as_real",
})  # fmt: skip
Operand: TypeAlias = Complex | Value | complex


def _parts(x: Operand, dtype: DType) -> tuple[Value, Value]:
    if isinstance(x, Value):
        return as_type(x, dtype), arrays.full(arrays.sizes(x), 0, dtype)
    real, imaginary = (x.real, x.imaginary) if isinstance(x, Complex) else (x.real, x.imag)
    return as_type(real, dtype), as_type(imaginary, dtype)


def _multiply(x: Operand, other: Operand, result: DType) -> Complex:
    (a, b), (c, d) = _parts(x, result), _parts(other, result)
    return Complex(a * c - b * d, a * d + b * c)


def _divide(x: Operand, other: Operand, result: DType) -> Complex:
    (a, b), (c, d) = _parts(x, result), _parts(other, result)
    square = c * c + d * d
    return Complex((a * c + b * d) / square, (b * c - a * d) / square)


def _add(x: Operand, other: Operand, alpha: complex, result: DType) -> Complex:
    addend = other if alpha == 1 else _multiply(other, alpha, result)
    (a, b), (c, d) = _parts(x, result), _parts(addend, result)
    return Complex(a + c, b + d)


def _concatenate(tensors: Sequence[Operand], dim: int, result: DType) -> Complex:
    reals, imaginaries = zip(*(_parts(x, result) for x in tensors), strict=True)
    return Complex(arrays.concatenate(reals, dim), arrays.concatenate(imaginaries, dim))


def _exponential(x: Complex, result: DType) -> Complex:
    return polar(p.exp(as_type(x.real, result)), x.imaginary)


_ARITHMETIC: dict[str, HandlerFunction] = {
    "_to_copy": lambda x, result: Complex(*_parts(x, result)),
    "abs": lambda x: p.sqrt(x.real * x.real + x.imaginary * x.imaginary),
    "add": _add,
    "cat": _concatenate,
    "div": _divide,
    "exp": _exponential,
    "mul": _multiply,
    "sub": lambda x, other, alpha, result: _add(x, other, -alpha, result),
    "sym_size": lambda x, dim: arrays.size(x.real, dim),
}


def complex_handler(name: str, function: HandlerFunction) -> HandlerFunction:
    """What takes the place of an operator's handler where an operand or its result is complex."""

    def on_each_part(x: Complex, **arguments: object) -> Complex:
        return Complex(function(x.real, **arguments), function(x.imaginary, **arguments))  # type: ignore[arg-type]

    if name in _OWN:
        return function
    if name in _ON_EACH_PART:
        return on_each_part
    if name not in _ARITHMETIC:
        raise ConversionError("it is not supported for complex tensors")
    return _ARITHMETIC[name]


@handles("complex")
def from_parts(real: Value, imag: Value) -> Complex:
    real = arrays.broadcast(real, arrays.sizes(imag))
    return Complex(real, arrays.broadcast(imag, arrays.sizes(real)))


@handles("polar")
def polar(size: Value, angle: Value) -> Complex:
    return Complex(size * p.cos(angle), size * p.sin(angle))


@handles("view_as_complex")
def from_pairs(x: Value) -> Complex:
    return Complex(arrays.take(x, 0, -1), arrays.take(x, 1, -1))


@handles("view_as_real")
def as_pairs(x: Complex) -> Value:
    return arrays.stack([x.real, x.imaginary], -1)


@handles("_conj", "_conj_physical")
def conjugate(x: Complex) -> Complex:
    return Complex(x.real, -x.imaginary)


@handles("angle")
def angle(x: Complex | Value, result: DType) -> Value:
    real, imaginary = _parts(x, result)
    return functions.atan2(imaginary, real)


def _along(
    x: Complex | Value,
    axis: int,
    normalization: int,
    *,
    forward: bool,
    onesided: bool = False,
    length: ValueSize | None = None,
) -> Complex:
    """One transform. `normalization` is 0, 1 or 2, and divides by that power of √length."""
    real, imaginary = (x.real, x.imaginary) if isinstance(x, Complex) else (x, None)
    length = arrays.size(real, axis) if length is None else length
    rows = (
        arrays.move_axis(real, axis, -1),
        None if imaginary is None else arrays.move_axis(imaginary, axis, -1),
    )
    transformed = (fourier.forward if forward else fourier.inverse)(rows, length, onesided=onesided)
    # The inverse has divided by the length already.
    exponent = (0 if forward else 1) - normalization / 2

    def finished(part: Value | None) -> Value:
        y = arrays.move_axis(
            arrays.full_like(transformed[0], 0) if part is None else part, -1, axis
        )
        return y * as_type(length, y.dtype) ** exponent if exponent else y

    return Complex(*map(finished, transformed))


@handles("_fft_c2c")
def complex_transform(x: Complex, dim: Sequence[int], normalization: int, forward: bool) -> Complex:
    for axis in dim:
        x = _along(x, axis, normalization, forward=forward)
    return x


@handles("_fft_r2c")
def real_transform(x: Value, dim: Sequence[int], normalization: int, onesided: bool) -> Complex:
    y = _along(x, dim[-1], normalization, forward=True, onesided=onesided)
    return complex_transform(y, dim[:-1], normalization, True)


@handles("_fft_c2r")
def inverse_real_transform(
    x: Complex, dim: Sequence[int], normalization: int, last_dim_size: ValueSize
) -> Value:
    x = complex_transform(x, dim[:-1], normalization, False)
    return _along(
        x, dim[-1], normalization, forward=False, onesided=True, length=last_dim_size
    ).real
