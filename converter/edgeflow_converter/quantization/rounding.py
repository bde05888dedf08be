"""Rounding an array of weights to float16, to int8 by channel, or to int4 in blocks."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.primitives.quantization import spread

BLOCK = 32
# Below this a channel is zero for all purposes, and products of scales would underflow.
_SMALLEST_SCALE = 1e-20
# Twice what float16 does to numbers within its normal range.
_MOST_FLOAT16_ERROR = 1e-3
# The sizes, in steps, that are tried for a block's largest weight. Beyond 8 it is clipped, which
# gives the others a finer scale.
_INT4_PEAKS = (7.0, 7.5, 8.0, 8.5, 9.0)
_ELEMENTS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Rounded:
    """Symmetric integers, with a scale for each index of `axis`, or for each `block` along it."""

    integers: Array
    scales: Array
    axis: int
    block: int = 0

    def value(self) -> Value:
        zeros = np.zeros(self.scales.shape, np.int8)
        y: Value = p.dequantize(self.integers, self.scales, zeros, axis=self.axis, block=self.block)
        return y

    def transposed(self) -> Rounded:
        """Of a matrix."""
        return Rounded(self.integers.T, self.scales.T, 1 - self.axis, self.block)

    def floats(self) -> Array:
        scales = spread(self.scales, self.integers.shape, self.axis, self.block)
        return np.asarray(self.integers * scales)


def to_float16(weights: Array) -> Array | None:
    """None for weights that are too large or too small for it."""
    with np.errstate(over="ignore", invalid="ignore"):
        halves = weights.astype(np.float16)
        finite = np.isfinite(weights)
        if not finite.all():
            weights = np.where(finite, weights, 0)
        gap = np.where(finite, halves, 0) - weights
        if not np.abs(gap).max() <= _MOST_FLOAT16_ERROR * np.abs(weights).max():
            return None
    return halves


def widened(halves: Array) -> Value:
    return p.cast(halves, dtype=FLOAT32)


def scales_for_pairs(matrix: Array) -> Array:
    """The columns' scales at which neighbouring rows round to a sum of at most 128 in size.

    That costs about half a bit, and lets AVX2 multiply bytes without saturating.
    """
    rows = len(matrix) // 2 * 2
    pairs = matrix[:rows:2].astype(np.float64) + matrix[1:rows:2]
    return np.asarray(np.abs(pairs).max(0, initial=0) / 127)


def to_int8(weights: Array, axis: int, least_scales: Array | float = 0.0) -> Rounded:
    others = tuple(each for each in range(weights.ndim) if each != axis)
    largest = np.maximum(weights.max(others), -weights.min(others))
    scales = np.maximum(np.maximum(largest / 127, least_scales), _SMALLEST_SCALE).astype(FLOAT32)
    steps = weights / spread(scales, weights.shape, axis, 0)
    return Rounded(np.rint(steps, out=steps).astype(np.int8), scales, axis)


def int4_steps(weights: Array, scales: Array | float) -> Array:
    return np.asarray(np.clip(np.rint(weights / scales), -8, 7))


def int4_scales(block: Array, importance: Array) -> Array:
    """For each column of [rows, columns], the scale with the least error, weighed by row.

    The sign is chosen so that the largest weight gets -8, since there is no +8.
    """
    high, low = block.max(0), block.min(0)
    peak = np.where(high > -low, high, low)
    empty = np.abs(peak) < _SMALLEST_SCALE
    peak = np.where(empty, 1, peak).astype(FLOAT32)
    unit, weighed = block / peak, importance[:, None] * (block / peak)
    best, most = np.full(len(peak), -1 / 8, FLOAT32), np.zeros(len(peak), FLOAT32)
    for reach in _INT4_PEAKS:
        steps = int4_steps(unit, -1 / reach)
        # Least squares gives the best scale for these steps, and how much of the block it explains.
        shared = np.einsum("kn,kn->n", weighed, steps)
        scale = shared / np.maximum(importance @ (steps * steps), _SMALLEST_SCALE)
        better = shared * scale > most
        best, most = np.where(better, scale, best), np.where(better, shared * scale, most)
    return _nearest_float16(np.where(empty, 1, best * peak).astype(FLOAT32))


def _nearest_float16(scales: Array) -> Array:
    """As float16 values where those are close, since the file then stores them so."""
    with np.errstate(over="ignore"):
        halves = scales.astype(np.float16).astype(FLOAT32)
    return np.where(np.abs(halves - scales) <= np.abs(scales) / 64, halves, scales)


def to_int4(matrix: Array, block: int = BLOCK) -> Rounded:
    """Blocks run down the columns of [inputs, outputs]."""
    depth, width = matrix.shape
    integers = np.empty(matrix.shape, np.int8)
    scales = np.empty((math.ceil(depth / block), width), FLOAT32)
    span = _ELEMENTS_AT_ONCE // block
    for index, start in itertools.product(range(len(scales)), range(0, width, span)):
        rows, columns = slice(index * block, (index + 1) * block), slice(start, start + span)
        part = np.ascontiguousarray(matrix[rows, columns])
        scales[index, columns] = int4_scales(part, np.ones(len(part), FLOAT32))
        integers[rows, columns] = int4_steps(part, scales[index, columns])
    return Rounded(integers, scales, 0, block)
