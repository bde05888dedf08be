"""What calibration learns of a tensor, and the scale and zero point that fit it best."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, DType, Value

UINT8 = np.dtype(np.uint8)
_STEPS = 255
# A bin is a float's sign, exponent and first five bits, so the range need not be known beforehand.
_DROPPED_BITS = 18
_BINS = 1 << (32 - _DROPPED_BITS)
# Ordinary samples are this share of all. One with over twice their energy is weighted down.
_ORDINARY_SHARE = 0.9
_ORDINARY_MARGIN = 1
# The level of a sample that is all zeros.
_LOWEST_LEVEL = int(np.frexp(np.float32(1e-38))[1])
# Clipping counts for more than rounding: it is biased, and later data will reach further.
_CLIPPING_WEIGHT = 4.0
_SMALLEST_SCALE = 1e-30
# This many samples show about as much of a tensor's range as matters.
_AMPLE_SAMPLES = 1000
# Fewer samples may also understate how much they differ.
_CAUTION = 1.5


@dataclass(frozen=True)
class QuantizationParams:
    """The integer q stands for (q - zero_point) * scale."""

    scale: float
    zero_point: int
    dtype: DType = UINT8

    @classmethod
    def over(cls, low: float, high: float) -> QuantizationParams:
        """Zero is always exact, since padding and ReLU make it."""
        low, high = min(low, 0.0), max(high, 0.0)
        scale = (
            float(np.float32(max((high - low) / _STEPS, _SMALLEST_SCALE))) if high > low else 1.0
        )
        return cls(scale, round(-low / scale))

    def of_type(self, dtype: DType) -> QuantizationParams:
        """The same numbers, as int8 or as uint8."""
        shift = np.iinfo(dtype).min - np.iinfo(self.dtype).min
        return QuantizationParams(self.scale, self.zero_point + shift, dtype)

    def quantize(self, x: Value) -> Value:
        return p.quantize(x, np.float32(self.scale), self.dtype.type(self.zero_point))

    def dequantize(self, q: Value) -> Value:
        return p.dequantize(q, np.float32(self.scale), self.dtype.type(self.zero_point))


class _EnergyLevels:
    """Sorts samples by their energy, in powers of two, so that an outlier can count for less."""

    def __init__(self) -> None:
        self._samples: Counter[int] = Counter()

    def sorted(self, array: Array, samples: int) -> Iterator[tuple[int, Array]]:
        """Each level, with its samples as rows."""
        batched = array.ndim > 1 and len(array) == samples
        rows = np.ascontiguousarray(array).reshape(samples if batched else 1, -1)
        with np.errstate(over="ignore", invalid="ignore"):
            levels = np.frexp(np.clip(np.einsum("ij,ij->i", rows, rows), 1e-38, 1e38))[1]
        for level, count in Counter(levels.tolist()).items():
            self._samples[level] += count
            yield level, rows if count == len(rows) else rows[levels == level]

    def weights(self) -> dict[int, float]:
        """For each level: 1, or what brings its energy down to an ordinary sample's."""
        levels = sorted(self._samples)
        shares = np.cumsum([self._samples[level] for level in levels]) / self._samples.total()
        ordinary = levels[int(np.searchsorted(shares, _ORDINARY_SHARE))]
        if ordinary == _LOWEST_LEVEL:
            return dict.fromkeys(levels, 1.0)
        return {level: 2.0 ** min(ordinary + _ORDINARY_MARGIN - level, 0) for level in levels}


class Channels:
    """The largest magnitude and the mean of each index of a tensor's last axis."""

    def __init__(self, *, by_row: bool = False) -> None:
        self._by_row = by_row
        self._row_errors: dict[int, float] = defaultdict(float)
        self._levels = _EnergyLevels()
        self._largest: dict[int, Array] = {}
        self._totals: dict[int, Array] = {}
        self._rows: Counter[int] = Counter()

    def add(self, array: Array, samples: int) -> None:
        for level, chosen in self._levels.sorted(array, samples):
            rows = chosen.reshape(-1, array.shape[-1])
            largest = np.maximum(rows.max(0), -rows.min(0))
            self._largest[level] = np.maximum(self._largest.get(level, 0), largest)
            self._totals[level] = self._totals.get(level, 0) + rows.sum(0).astype(np.float64)
            self._rows[level] += len(rows)
            if self._by_row:
                spans = np.ptp(rows, axis=1).astype(np.float64)
                self._row_errors[level] += float(spans @ spans) / _STEPS**2 / 12

    @property
    def largest(self) -> Array:
        weights = self._levels.weights().items()
        return np.asarray(np.max([self._largest[n] * np.sqrt(w) for n, w in weights], 0))

    @property
    def mean(self) -> Array:
        weights = self._levels.weights().items()
        total = np.sum([self._totals[n] * w for n, w in weights], 0)
        return np.asarray(total / sum(self._rows[n] * w for n, w in weights))

    @property
    def row_error(self) -> float:
        """With `by_row`: the mean squared error if each row had a scale of its own."""
        weights = self._levels.weights().items()
        total = sum(self._row_errors[n] * w for n, w in weights)
        return total / sum(self._rows[n] * w for n, w in weights)


def _errors(
    values: Array, lows: Array | float, highs: Array | float, clipping_weight: float
) -> Array:
    """For each range, the squared error to expect of each value."""
    low, high = np.reshape(lows, (-1, 1)), np.reshape(highs, (-1, 1))
    clipped = values - np.clip(values, low, high)
    rounded = np.minimum(values**2, ((high - low) / _STEPS) ** 2 / 12)
    return np.asarray(clipping_weight * clipped**2 + rounded)


class Histogram:
    """A tensor's values over all samples."""

    def __init__(self) -> None:
        self.low = self.high = 0.0
        self._levels = _EnergyLevels()
        self._counts: dict[int, Array] = {}
        # Each sample's least and greatest value.
        self._ends: list[Array] = []

    def add(self, array: Array, samples: int) -> None:
        self.low = float(np.minimum(self.low, array.min()))
        self.high = float(np.maximum(self.high, array.max()))
        for level, rows in self._levels.sorted(array, samples):
            self._ends.append(np.stack([rows.min(1), rows.max(1)], 1))
            bins = (rows.view(np.uint32) >> _DROPPED_BITS).ravel()
            counts = np.bincount(bins, minlength=_BINS).astype(np.float32)
            self._counts[level] = self._counts.get(level, 0) + counts

    def _weighed(self) -> tuple[Array, Array]:
        """The middle and the weight of each bin in use."""
        weights = np.sum(
            [self._counts[n] * np.float64(w) for n, w in self._levels.weights().items()], 0
        )
        (used,) = np.nonzero(weights)
        middles = ((used.astype(np.uint32) * 2 + 1) << (_DROPPED_BITS - 1)).view(np.float32)
        return np.clip(middles.astype(np.float64), self.low, self.high), weights[used]

    def error_with(self, params: QuantizationParams) -> float:
        """The mean squared error, with these uint8 parameters."""
        (values, weights), low = self._weighed(), -params.zero_point * params.scale
        return float(
            _errors(values, low, low + _STEPS * params.scale, 1)[0] @ weights / weights.sum()
        )

    def with_headroom(self, params: QuantizationParams) -> QuantizationParams:
        """Wider, for the values that further samples will reach, as far as these samples tell.

        Each time the samples are multiplied by e, their greatest value grows by the scale of the
        samples' own greatest values, which is about two thirds of their interquartile range.
        """
        if not self._ends:
            return params
        ends = np.concatenate(self._ends)
        scales = np.ptp(np.quantile(ends, [0.25, 0.75], axis=0), axis=0) / 1.5
        below, above = _CAUTION * scales * max(0.0, math.log(_AMPLE_SAMPLES / len(ends)))
        low = -params.zero_point * params.scale
        high = low + _STEPS * params.scale
        # A tensor that is never negative, or never positive, stays so.
        low = low - below if self.low < 0 else low
        high = high + above if self.high > 0 else high
        return QuantizationParams.over(low, high)

    def min_max_params(self) -> QuantizationParams:
        return QuantizationParams.over(self.low, self.high)

    def best_params(self) -> QuantizationParams:
        """Those with which rounding and clipping together make the least squared error."""
        if self.high == self.low:
            return self.min_max_params()
        values, weights = self._weighed()

        def errors(low: Array | float, high: Array | float) -> Array:
            return np.asarray(_errors(values, low, high, _CLIPPING_WEIGHT) @ weights)

        shares = np.concatenate([2 ** (-np.arange(32) / 16), 2 ** (-np.arange(8, 80) / 4)])
        # Both ends move together first: pulling in just one of two outlying ends gains nothing.
        reaches = max(self.high, -self.low) * shares
        lows, highs = np.maximum(self.low, -reaches), np.minimum(self.high, reaches)
        low = lows[errors(lows, highs).argmin()]
        high = self.high * shares[errors(low, self.high * shares).argmin()]
        low = self.low * shares[errors(self.low * shares, high).argmin()]
        return QuantizationParams.over(float(low), float(high))
