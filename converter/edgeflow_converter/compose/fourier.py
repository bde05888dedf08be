"""The discrete Fourier transform along the last axis, as matrix products.

A complex tensor is a pair (real, imaginary), whose second part is None where it is all zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.products import matmul
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.ir import AnyOperand, DType, Operand, Value

Complex: TypeAlias = tuple[AnyOperand, AnyOperand | None]
# Beyond this, two short transforms cost less than one matrix, in time and in the file.
_LONGEST_DIRECT = 512


def _roots(rows: Size, columns: Size, length: Size, sign: int, dtype: DType) -> tuple[Value, Value]:
    """exp(sign * 2 pi i * row * column / length), each angle reduced before it is rounded."""
    steps = p.remainder(arrays.expand_dims(p.iota(rows), 1) * p.iota(columns), length)
    angles = arrays.cast(p.iota(length), np.float64) * (sign * 2 * math.pi)
    angles = angles / p.cast(length, dtype=np.float64)
    real, imaginary = (p.gather(arrays.cast(f(angles), dtype), steps) for f in (p.cos, p.sin))
    return real, imaginary


def _times(
    x: Complex[AnyOperand],
    y: tuple[Operand, Operand],
    product: Callable[[AnyOperand, Operand], AnyOperand],
) -> Complex[AnyOperand]:
    (x_real, x_imaginary), (y_real, y_imaginary) = x, y
    real, imaginary = product(x_real, y_real), product(x_real, y_imaginary)
    if x_imaginary is None:
        return real, imaginary
    return real - product(x_imaginary, y_imaginary), imaginary + product(x_imaginary, y_real)


def _each(
    function: Callable[[AnyOperand], AnyOperand], x: Complex[AnyOperand]
) -> Complex[AnyOperand]:
    return function(x[0]), None if x[1] is None else function(x[1])


def _resized(x: AnyOperand, length: Size) -> AnyOperand:
    """Cut or padded with zeros to `length`."""
    zeros, missing = [0] * x.ndim, p.maximum(length - arrays.size(x, -1), 0)
    y = arrays.slice_axis(arrays.pad(x, zeros, [*zeros[1:], missing]), -1, 0, length)
    return arrays.reshape(y, [*arrays.sizes(x)[:-1], length])


def _transform(x: Complex[AnyOperand], length: Size, bins: Size, sign: int) -> Complex[AnyOperand]:
    """The first `bins` of the unscaled transform. A long one is split as Cooley and Tukey did."""
    inner = 1
    if isinstance(length, int) and length > _LONGEST_DIRECT:
        inner = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
    if inner == 1:
        return _times(x, _roots(length, bins, length, sign, x[0].dtype), matmul)
    outer, leading = quotient(length, inner), arrays.sizes(x[0])[:-1]
    grid = [arrays.size_product(leading), outer, inner]

    def transposed(x: AnyOperand) -> AnyOperand:
        return arrays.move_axis(x, 1, 2)

    x = _transform(_each(lambda x: transposed(arrays.reshape(x, grid)), x), outer, outer, sign)
    x = _times(x, _roots(inner, outer, length, sign, x[0].dtype), p.multiply)
    x = _transform(_each(transposed, x), inner, inner, sign)
    x = _each(lambda x: arrays.reshape(transposed(x), [*leading, length]), x)
    return _each(lambda x: arrays.slice_axis(x, -1, 0, bins), x)


def forward(x: Complex[AnyOperand], length: Size, *, onesided: bool = False) -> Complex[AnyOperand]:
    """`onesided` keeps only the first length // 2 + 1 bins, which determine a real signal."""
    bins = quotient(length, 2) + 1 if onesided else length
    return _transform(_each(lambda x: _resized(x, length), x), length, bins, -1)


def inverse(x: Complex[AnyOperand], length: Size, *, onesided: bool = False) -> Complex[AnyOperand]:
    """`onesided` reads the bins that `forward` keeps, and gives a real signal."""
    x = _each(lambda x: _resized(x, length), x)
    scale = 1 / p.cast(length, dtype=x[0].dtype)
    if onesided:
        # Each bin counts twice, for its conjugate too, except the DC and Nyquist bins.
        doubled = p.iota(length) * 2
        copies = p.select(doubled > length, 0, p.select(p.remainder(doubled, length) > 0, 2, 1))
        scale = scale * arrays.cast(copies, scale.dtype)
    real, imaginary = _transform(_each(lambda x: x * scale, x), length, length, 1)
    return real, None if onesided else imaginary
