"""The discrete Fourier transform along the last axis, as matrix products.

A complex tensor is a pair (real, imaginary), whose second part is None where it is all zero.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.products import matmul
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.ir import DType, Operand

Complex: TypeAlias = tuple[Any, Any]
# Beyond this, two short transforms cost less than one matrix, in time and in the file.
_LONGEST_DIRECT = 512


def _roots(rows: Size, columns: Size, length: Size, sign: int, dtype: DType) -> Complex:
    """exp(sign * 2 pi i * row * column / length), each angle reduced before it is rounded."""
    steps = p.remainder(arrays.expand_dims(p.iota(rows), 1) * p.iota(columns), length)
    angles = arrays.cast(p.iota(length), np.float64) * (sign * 2 * math.pi)
    angles = angles / p.cast(length, dtype=np.float64)
    real, imaginary = (p.gather(arrays.cast(f(angles), dtype), steps) for f in (p.cos, p.sin))
    return real, imaginary


def _times(x: Complex, y: Complex, product: Any) -> Complex:
    real, imaginary = product(x[0], y[0]), product(x[0], y[1])
    if x[1] is None:
        return real, imaginary
    return real - product(x[1], y[1]), imaginary + product(x[1], y[0])


def _each(function: Any, x: Complex) -> Complex:
    return function(x[0]), None if x[1] is None else function(x[1])


def _resized(x: Operand, length: Size) -> Any:
    """Cut or padded with zeros to `length`."""
    zeros, missing = [0] * x.ndim, p.maximum(length - arrays.size(x, -1), 0)
    y = arrays.slice_axis(arrays.pad(x, zeros, [*zeros[1:], missing]), -1, 0, length)
    return arrays.reshape(y, [*arrays.sizes(x)[:-1], length])


def _transform(x: Complex, length: Size, bins: Size, sign: int) -> Complex:
    """The first `bins` of the unscaled transform. A long one is split as Cooley and Tukey did."""
    long = isinstance(length, int) and length > _LONGEST_DIRECT
    inner = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0) if long else 1
    if inner == 1:
        return _times(x, _roots(length, bins, length, sign, x[0].dtype), matmul)
    outer, leading = length // inner, arrays.sizes(x[0])[:-1]
    grid = [arrays.size_product(leading), outer, inner]

    def turned(x: Operand) -> Any:
        return arrays.move_axis(x, 1, 2)

    x = _transform(_each(lambda x: turned(arrays.reshape(x, grid)), x), outer, outer, sign)
    x = _times(x, _roots(inner, outer, length, sign, x[0].dtype), p.multiply)
    x = _transform(_each(turned, x), inner, inner, sign)
    x = _each(lambda x: arrays.reshape(turned(x), [*leading, length]), x)
    return _each(lambda x: arrays.slice_axis(x, -1, 0, bins), x)


def forward(x: Complex, length: Size, *, onesided: bool = False) -> Complex:
    """`onesided` keeps the length // 2 + 1 bins that tell all of a real signal."""
    bins = quotient(length, 2) + 1 if onesided else length
    return _transform(_each(lambda x: _resized(x, length), x), length, bins, -1)


def inverse(x: Complex, length: Size, *, onesided: bool = False) -> Complex:
    """`onesided` reads the bins that `forward` keeps, and gives a real signal."""
    x = _each(lambda x: _resized(x, length), x)
    scale = 1 / p.cast(length, dtype=x[0].dtype)
    if onesided:
        # A bin stands for its mirror image too, unless it is that itself.
        doubled = p.iota(length) * 2
        copies = p.select(doubled > length, 0, p.select(p.remainder(doubled, length) > 0, 2, 1))
        scale = scale * arrays.cast(copies, scale.dtype)
    real, imaginary = _transform(_each(lambda x: x * scale, x), length, length, 1)
    return real, None if onesided else imaginary
