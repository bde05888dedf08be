"""Rounding a matrix to four bits so that its results, rather than its weights, stay close.

With inputs X, the loss is |X (W - Q)|² = Σ pivot[i] · (row i of F (W - Q))², where Gaussian
elimination turns XᵀX into the pivots and the upper triangle F, whose diagonal is 1. Rows are
rounded from the last to the first, and each aims at the value that cancels the errors of those
after it. That is the method of GPTQ, in a form that needs no inverse.

Every product runs on the runtime and not on BLAS, so that each machine makes the same choices.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization.language.products import product, strips, transposed_product
from edgeflow_converter.quantization.rounding import BLOCK, Rounded

# Each input's mean square is raised by this share, and by more where there are few samples.
_DAMPING = 0.02
_DAMPING_FOR_ONE_ROW_AN_INPUT = 0.3
# Of the typical input's mean square, for inputs that calibration never saw active.
_FLOOR = 0.01
# What the largest weight of a block may stand at. Beyond 8 it is clipped, for a finer grid.
_PEAKS = np.array([7.0, 7.4, 7.7, 8.0, 8.3, 8.6, 9.0, 9.5], FLOAT32)
# Fewer rows than this are not worth a call of the runtime.
_ROWS_IN_NUMPY = 4
_COLUMNS_AT_ONCE = 1024
_SMALLEST_PEAK = 1e-20


@dataclass(frozen=True)
class Elimination:
    """XᵀX after Gaussian elimination, with its inputs in `order`.

    `carried` holds the further columns that went through the same steps.
    """

    order: Array
    pivots: Array
    feedback: Array
    carried: Array


def _middle(rows: slice, unit: int) -> int:
    return int(rows.start + -(-(rows.stop - rows.start) // unit) // 2 * unit)


def _eliminate(matrix: Array, pivots: Array, rows: slice) -> None:
    """In place, given that all earlier rows have been taken out of these."""
    if rows.stop - rows.start <= _ROWS_IN_NUMPY:
        for i in range(rows.start, rows.stop):
            pivots[i] = matrix[i, i]
            multiples = matrix[i, i + 1 : rows.stop, None].copy()
            matrix[i, i:] /= pivots[i]
            matrix[i + 1 : rows.stop, i + 1 :] -= multiples * matrix[i, i + 1 :]
        return
    middle = _middle(rows, _ROWS_IN_NUMPY)
    earlier, later = slice(rows.start, middle), slice(middle, rows.stop)
    _eliminate(matrix, pivots, earlier)
    for strip in strips(middle, rows.stop):
        multiples = matrix[earlier, strip] * pivots[earlier, None]
        for first in range(strip.start, matrix.shape[1], _COLUMNS_AT_ONCE):
            run = slice(first, first + _COLUMNS_AT_ONCE)
            matrix[strip, run] -= transposed_product(multiples, matrix[earlier, run])
    _eliminate(matrix, pivots, later)


def _by_importance(importance: Array) -> Array:
    """Blocks stay whole. The most important come last, where most rows can make up for them."""
    blocks = importance.reshape(-1, BLOCK)
    within = np.argsort(blocks, 1, kind="stable") + BLOCK * np.arange(len(blocks))[:, None]
    return within[np.argsort(blocks.sum(1), kind="stable")].ravel()


def eliminated(moments: Array, samples: int, weight_sizes: Array) -> Elimination:
    """`moments` is XᵀX, with any further columns to carry along, and is overwritten.

    `weight_sizes` has the root mean square of each input's weights.
    """
    size = len(moments)
    squares = np.diag(moments).copy()
    damping = _DAMPING + _DAMPING_FOR_ONE_ROW_AN_INPUT * size / samples
    floor = _FLOOR * (np.median(squares) or squares.max() or 1)
    moments[np.diag_indices(size)] += damping * squares + floor
    order = _by_importance(squares * np.square(weight_sizes))
    for strip in strips(0, moments.shape[1]):
        moments[:, strip] = moments[order, strip]
    for strip in strips(0, size):
        moments[strip, :size] = moments[strip, order]
    pivots = np.empty(size, FLOAT32)
    _eliminate(moments, pivots, slice(0, size))
    return Elimination(order, pivots, moments[:, :size], moments[:, size:])


def _from_the_last(
    rows: slice,
    unit: int,
    feedback: Array,
    aims: Array,
    errors: Array,
    round_rows: Callable[[slice], None],
) -> None:
    """Has `round_rows` fill in the errors of `unit` rows at a time, and moves the earlier aims."""
    if rows.stop - rows.start <= unit:
        round_rows(rows)
        return
    middle = _middle(rows, unit)
    earlier, later = slice(rows.start, middle), slice(middle, rows.stop)
    _from_the_last(later, unit, feedback, aims, errors, round_rows)
    for strip in strips(rows.start, middle):
        aims[strip] += product(feedback[strip, later], errors[later])
    _from_the_last(earlier, unit, feedback, aims, errors, round_rows)


def _rounded_block(
    weights: Array, aims: Array, feedback: Array, pivots: Array
) -> tuple[Array, Array]:
    """The integers and scales. Each scale is tried with its feedback, and the best is kept.

    The sign is chosen so that the largest weight gets -8, which has no positive twin.
    """
    width = weights.shape[1]
    high, low = aims.max(0), aims.min(0)
    peak = np.where(high > -low, high, low)
    peak = np.where(np.abs(peak) < _SMALLEST_PEAK, np.float32(_SMALLEST_PEAK), peak)
    # From here on the trials lie side by side, each in units of its own scale.
    scales = (peak / -_PEAKS[:, None]).ravel()
    weights, aims = (np.tile(x, len(_PEAKS)) / scales for x in (weights, aims))
    steps, errors = np.empty_like(aims), np.empty_like(aims)

    def round_rows(rows: slice) -> None:
        for i in reversed(range(rows.start, rows.stop)):
            np.rint(aims[i]).clip(-8, 7, out=steps[i])
            np.subtract(weights[i], steps[i], out=errors[i])
            aims[rows.start : i] += feedback[rows.start : i, i, None] * errors[i]

    _from_the_last(slice(0, BLOCK), _ROWS_IN_NUMPY, feedback, aims, errors, round_rows)
    aims -= steps
    losses = product(pivots[None], np.square(aims, out=aims)).reshape(len(_PEAKS), width)
    best = (losses / np.square(_PEAKS[:, None])).argmin(0) * width + np.arange(width)
    return steps[:, best], scales[best]


def rounded_with_feedback(
    weights: Array, shifts: Array | None, elimination: Elimination, factors: Array
) -> Rounded:
    """Rounds the weights, with each row multiplied by its factor.

    `shifts` moves the aim of each row, and is in the elimination's order.
    """
    order = elimination.order
    factors = factors[order, None]
    weights = weights[order]
    aims = weights.copy() if shifts is None else weights + shifts
    integers, errors = np.empty(weights.shape, np.int8), np.empty(weights.shape, FLOAT32)
    scales = np.empty((len(weights) // BLOCK, weights.shape[1]), FLOAT32)

    def round_block(rows: slice) -> None:
        factor = factors[rows]
        feedback = elimination.feedback[rows, rows] * factor / factor.T
        pivots = elimination.pivots[rows] / np.square(factor[:, 0])
        for start in range(0, weights.shape[1], _COLUMNS_AT_ONCE):
            run = slice(start, start + _COLUMNS_AT_ONCE)
            steps, scale = _rounded_block(
                weights[rows, run] * factor, aims[rows, run] * factor, feedback, pivots
            )
            integers[order[rows], run], scales[order[rows.start] // BLOCK, run] = steps, scale
            errors[rows, run] = weights[rows, run] - steps * scale / factor

    _from_the_last(slice(0, len(weights)), BLOCK, elimination.feedback, aims, errors, round_block)
    return Rounded(integers, scales, 0, BLOCK)
