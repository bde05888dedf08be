"""How far one tensor is from another."""

from __future__ import annotations

import math

import numpy as np

from edgeflow_converter.ir import Array, DType

# Masks put a number such as -10,000 or -1e9 where a score would be. It is told from a score by
# being at least this large, and this many times as large as all the others.
_SMALLEST_MASK_VALUE = 1e3
_MASK_VALUE_RATIO = 30
_HUGE = 1e30
# Fewer values than this do not show their variation, so their size stands in for it.
FEWEST_VALUES = 8


def is_discrete(array: Array) -> bool:
    """Indices, counts and flags are right or wrong. Narrow integers are measurements."""
    return array.dtype.kind == "b" or (array.dtype.kind != "f" and array.dtype.itemsize > 2)


def difference(got: Array, expected: Array) -> Array:
    """In float64. Equal infinities and NaNs differ by 0, and unequal ones by infinity."""
    if is_discrete(expected):
        return np.asarray(got != expected, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.asarray(np.subtract(got, expected, dtype=np.float64))
    if not (finite := np.isfinite(gap)).all():
        same = (got == expected) | (np.isnan(got) & np.isnan(expected))
        gap = np.where(finite, gap, np.where(same, 0.0, np.inf))
    return gap


def is_ordinary(array: Array) -> Array:
    """False for infinities, NaNs, and the huge numbers that masks use in their place."""
    if array.dtype.kind != "f":
        return np.ones(array.shape, bool)
    ordinary = np.asarray(np.abs(array) < min(_HUGE, float(np.finfo(array.dtype).max)))
    lowest = float(array.min(where=ordinary, initial=0))
    if lowest <= -_SMALLEST_MASK_VALUE:
        others = ordinary & (array > lowest / 2)
        largest_other = float(np.abs(array).max(where=others, initial=0))
        if largest_other and _MASK_VALUE_RATIO * largest_other < -lowest:
            return np.asarray(others)
    return ordinary


def finite_part(array: Array) -> Array:
    """With 0 for each value that is not ordinary."""
    ordinary = is_ordinary(array)
    return array if ordinary.all() else np.where(ordinary, array, 0)


def energy(array: Array) -> float:
    """The sum of squares."""
    flat = np.asarray(array, np.float64).ravel()
    with np.errstate(over="ignore"):
        return float(flat @ flat)


def ratio(error: float, signal: float) -> float:
    """Of two energies, as a ratio of norms. Against a signal of zeros, the error's own norm."""
    return math.sqrt(error / (signal or 1.0))


def relative_error(got: Array, expected: Array) -> float:
    """The error's norm over the expected norm; for discrete values, the share that differ."""
    if got.shape != expected.shape:
        return math.inf
    error = energy(difference(got, expected))
    if is_discrete(expected):
        return error / max(expected.size, 1)
    return ratio(error, energy(finite_part(expected)))


def is_within_steps(gap: Array, step: float, most_steps: int = 1) -> bool:
    """Whether integers `step` apart differ as rounding makes them: by little, and either way.

    A wrong zero point or scale also moves values by a step, but all in one direction.
    """
    if not step or not gap.size:
        return False
    steps = gap / step
    chance = 2 / math.sqrt(gap.size)
    return bool(np.abs(steps).max() < most_steps + 0.5 and abs(steps.mean()) < 0.3 + chance)


def resolution(dtype: DType) -> float:
    """What the last digits of a sum may differ by, as a share of it."""
    return 1e-3 if dtype == np.float16 else 3e-6


def beyond_resolution(gap: Array, expected: Array, step: float = 0.0) -> Array:
    """The part of each finite error that the last digits, and a quantized `step`, do not cover."""
    sizes = np.nan_to_num(np.abs(expected.astype(np.float64)))
    covered = resolution(expected.dtype) * sizes + 1.001 * step
    return np.asarray(np.copysign(np.maximum(np.abs(gap) - covered, 0), gap))


def error_to_variation(got: Array, expected: Array) -> float:
    """As `relative_error`, but against the norm about the mean, given enough values."""
    if got.shape != expected.shape:
        return math.inf
    values = expected[is_ordinary(expected)].astype(np.float64)
    gap = difference(got, expected)
    if is_discrete(expected) or values.size < FEWEST_VALUES or np.isinf(gap).any():
        return relative_error(got, expected)
    variation = energy(values - values.mean()) or energy(values)
    return ratio(energy(beyond_resolution(gap, expected)), variation)
