"""The rotation that ai-edge-quantizer puts beside a layer, to spread its weights' outliers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.ir import Array, Value, constant

_LARGEST_MATRIX = 128


def _hadamard(size: int) -> Array:
    """Sylvester's matrix, scaled to keep lengths. It is symmetric."""
    matrix: Array = np.ones((1, 1))
    while len(matrix) < size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return (matrix / math.sqrt(size)).astype(np.float32)


@handles("aeq.hadamard_rotation")
def hadamard_rotation(
    x: Value, *, hadamard_size: int, random_binary_vector: Sequence[int]
) -> Value:
    """Each run of `hadamard_size` elements is multiplied by the matrix."""
    if hadamard_size < 1 or hadamard_size.bit_count() != 1:
        raise OperandError(f"{hadamard_size} is no power of two")
    if any(sign != 1 for sign in random_binary_vector):  # the quantizer writes only ones
        raise OperandError("random signs are not supported: LiteRT's releases disagree on them")
    # A large matrix is the Kronecker product of small ones, each applied along an axis of its own.
    done = min(hadamard_size, _LARGEST_MATRIX)
    y = p.matmul(arrays.reshape(x, [-1, done]), constant(_hadamard(done)))
    while done < hadamard_size:
        factor = min(hadamard_size // done, _LARGEST_MATRIX)
        y = p.matmul(constant(_hadamard(factor)), arrays.reshape(y, [-1, factor, done]))
        done *= factor
    return arrays.reshape(y, arrays.sizes(x))
