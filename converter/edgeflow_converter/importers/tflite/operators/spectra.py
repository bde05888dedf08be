"""The real Fourier transform, and the ways from its complex result back to floats."""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.importers.tflite.handlers import Complex, handles
from edgeflow_converter.importers.tflite.operators.reductions import fixed
from edgeflow_converter.ir import Value


def _basis(x: Value, axis: int, length: int, bins: int) -> tuple[Value, Value, Value]:
    x = arrays.slice_axis(x, axis, 0, length)
    turns = arrays.expand_dims(p.iota(arrays.size(x, axis)), 1) * p.iota(bins) % length
    angles = arrays.cast(turns, np.float32) * (-2 * math.pi / length)
    return x, p.cos(angles), p.sin(angles)


@handles("RFFT2D")
def rfft2d(x: Value, lengths: Value) -> Complex:
    height, width = fixed(lengths, "the transform's lengths")
    x, cosines, sines = _basis(arrays.slice_axis(x, -2, 0, height), -1, width, width // 2 + 1)
    real, imaginary = x @ cosines, x @ sines
    if height == 1:
        return Complex(real, imaginary)
    _, cosines, sines = _basis(real, -2, height, height)
    cosines, sines = (arrays.transpose(m, (1, 0)) for m in (cosines, sines))
    return Complex(cosines @ real - sines @ imaginary, sines @ real + cosines @ imaginary)


handles("REAL")(lambda z: z.real)
handles("IMAG")(lambda z: z.imaginary)
handles("COMPLEX_ABS")(lambda z: p.sqrt(z.real * z.real + z.imaginary * z.imaginary))
