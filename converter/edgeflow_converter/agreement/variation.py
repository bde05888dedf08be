"""An output's error beside its own variation: as a whole, and part by part.

Scores of 60 ± 1 can be all wrong and still within 2% of their norm, so an error is measured against
how much the values vary about their mean. A row of [left, top, right, bottom, score] varies by
hundreds of pixels, which would hide the loss of every score, so channels whose sizes are far apart
are also measured apart.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.agreement.norms import FEWEST_VALUES, ratio
from edgeflow_converter.agreement.traits import Traits
from edgeflow_converter.ir import Array

# A longer axis is taken to hold positions, such as anchors or audio samples, and not channels.
_MOST_CHANNELS = 1024
# Channels are sorted by magnitude, and judged as separate parts across a jump of this factor.
_SIZE_GAP = 8
# Small channels are a part of their own from this share on. Any layer has a few nearly dead ones.
_SMALLEST_PART = 0.05
# Judging each channel about its own mean is a stricter test, so it allows this much more error.
_CHANNEL_ALLOWANCE = 4
# If channels vary by less than this share of the whole's variation, the samples were all alike.
_STILL = 1e-4
# Rows at least this long show how much they vary without their own offset.
_LONG_ROW = 64
# After quantizing, no sample's probabilities count as varying by less than this: an error in a
# probability of 0.00001 interests nobody.
_LEAST_PROBABILITY = 0.1
# After quantizing, no output counts as varying by less than this share of its size on noise.
_LEAST_SHARE_ON_NOISE = 0.1


@dataclass(frozen=True)
class Measure:
    """An error as a share of a variation, and where in the output it is, if not in the whole."""

    error: float
    where: str = ""


@dataclass(frozen=True)
class _Sums:
    """Running sums over the source's values, with an entry for each channel."""

    count: Array
    mean: Array
    # The sum of squares about `mean`.
    scatter: Array
    # The sum of squares of the errors.
    error: Array
    zeros: Array
    outside_unit: Array

    @classmethod
    def over(cls, values: Array, errors: Array, counted: Array) -> _Sums:
        """Of arrays that are [values, channels]. `values` is 0 where it is not `counted`."""
        count = counted.sum(0)
        mean = values.sum(0) / np.maximum(count, 1)
        return cls(
            count=count,
            mean=mean,
            scatter=np.square(values - mean).sum(0, where=counted),
            error=np.square(errors).sum(0),
            zeros=(counted & (values == 0)).sum(0),
            outside_unit=((values < 0) | (values > 1)).sum(0),
        )

    def joined(self, other: _Sums) -> _Sums:
        count, shift = self.count + other.count, other.mean - self.mean
        share = other.count / np.maximum(count, 1)
        return _Sums(
            count=count,
            mean=self.mean + shift * share,
            scatter=self.scatter + other.scatter + np.square(shift) * self.count * share,
            error=self.error + other.error,
            zeros=self.zeros + other.zeros,
            outside_unit=self.outside_unit + other.outside_unit,
        )

    def energy(self) -> Array:
        """Each channel's sum of squares about zero."""
        return np.asarray(self.scatter + self.count * np.square(self.mean))

    def scatter_of(self, channels: Array) -> float:
        """The sum of squares of these channels about their common mean."""
        count, mean = self.count[channels], self.mean[channels]
        common = count @ mean / max(count.sum(), 1)
        return float(self.scatter[channels].sum() + count @ np.square(mean - common))


class Variation:
    """Takes an output batch by batch, and gives its error in each of the ways that it is judged."""

    def __init__(self, traits: Traits) -> None:
        self._traits = traits
        self._samples = 0
        self._whole: _Sums | None = None
        # By axis. None once that axis has changed its size, since it then holds no channels.
        self._by_axis: dict[int, _Sums | None] = {}
        self._row_error = self._row_scatter = 0.0

    def add(self, values: Array, errors: Array, counted: Array) -> None:
        """`values` are the source's, in float64, and 0 where they are not `counted`."""
        arrays = (values, errors, counted)
        self._samples += len(values) if values.ndim > 1 else 1
        sums = _Sums.over(*(x.reshape(-1, 1) for x in arrays))
        self._whole = sums if self._whole is None else self._whole.joined(sums)
        for axis in _channel_axes(values.shape):
            size = values.shape[axis]
            sums = _Sums.over(*(np.moveaxis(x, axis, -1).reshape(-1, size) for x in arrays))
            if axis not in self._by_axis:
                self._by_axis[axis] = sums
            elif (earlier := self._by_axis[axis]) is not None:
                self._by_axis[axis] = earlier.joined(sums) if len(earlier.count) == size else None
        if values.ndim in (2, 3) and values.shape[-1] >= _LONG_ROW:
            rows = _Sums.over(*(x.reshape(-1, x.shape[-1]).T for x in arrays))
            self._row_scatter += float(rows.scatter.sum())
            self._row_error += float(errors.var(-1).sum()) * values.shape[-1]

    def worst(self) -> Measure:
        return max(self._measures(), key=lambda measure: measure.error, default=Measure(0.0))

    def _measures(self) -> Iterator[Measure]:
        if self._whole is None:
            return
        everything = np.ones(1, bool)
        yield Measure(self._error_in(self._whole, everything))
        if self._row_scatter > _STILL**2 * self._whole.scatter_of(everything):
            least = self._least_variation(self._whole, everything)
            yield Measure(ratio(self._row_error, max(self._row_scatter, least)), "within its rows")
        for axis, sums in self._by_axis.items():
            if sums is None:
                continue
            parts = _parts(sums, self._traits.has_probabilities)
            for part in parts:
                where = f"in {_listed(np.flatnonzero(part))} of axis {axis}" * (len(parts) > 1)
                yield Measure(self._error_in(sums, part), where)
                yield Measure(self._error_by_channel(sums, part), where or "from sample to sample")

    def _error_in(self, sums: _Sums, part: Array) -> float:
        variation = sums.scatter_of(part)
        size = float(sums.energy()[part].sum())
        is_constant = variation <= np.finfo(np.float64).eps * size
        if is_constant or sums.count[part].sum() < FEWEST_VALUES:
            variation = size
        least = self._least_variation(sums, part)
        return ratio(float(sums.error[part].sum()), max(variation, least))

    def _error_by_channel(self, sums: _Sums, part: Array) -> float:
        """Against the variation of each channel about its own mean, where the data shows that."""
        variation = float(sums.scatter[part].sum())
        too_few = sums.count[part].max() < 2 * FEWEST_VALUES
        is_still = variation <= _STILL**2 * sums.scatter_of(part)
        if too_few or is_still or not variation or (self._traits.lossy and self._traits.made_up):
            return 0.0
        variation = max(variation, self._least_variation(sums, part))
        return ratio(float(sums.error[part].sum()), variation) / _CHANNEL_ALLOWANCE

    def _least_variation(self, sums: _Sums, part: Array) -> float:
        if not self._traits.lossy:
            return 0.0
        if self._traits.has_probabilities and not sums.outside_unit[part].any():
            return self._samples * _LEAST_PROBABILITY**2
        if self._traits.made_up:
            return _LEAST_SHARE_ON_NOISE**2 * float(sums.energy()[part].sum())
        return 0.0


def _channel_axes(shape: tuple[int, ...]) -> list[int]:
    """Channels are the axis after the batch, or the last. In an image, it is the shorter one."""
    axes = sorted({min(1, len(shape) - 1), len(shape) - 1}) if shape else []
    if len(shape) > 3:
        axes = [min(axes, key=lambda axis: shape[axis])]
    return [axis for axis in axes if 1 < shape[axis] <= _MOST_CHANNELS]


def _parts(sums: _Sums, has_probabilities: bool) -> list[Array]:
    """Groups of channels, each as flags, that hold values of a like size."""
    remaining = sums.count > 0
    parts = []
    in_unit = remaining & (sums.outside_unit == 0)
    if has_probabilities and in_unit.any():
        parts.append(in_unit)
        remaining = remaining & ~in_unit
    if remaining.any() and sums.count[remaining].min() >= FEWEST_VALUES:
        sizes = np.sqrt(sums.energy() / np.maximum(sums.count, 1))
        # A channel that a ReLU mostly silences is small without being another kind of value.
        active = remaining & (2 * sums.zeros < sums.count)
        ordered = np.sort(sizes[active])
        fewest = math.ceil(_SMALLEST_PART * len(sizes))
        for limit in ordered[:-1][ordered[1:] > _SIZE_GAP * ordered[:-1]]:
            smaller = remaining & active & (sizes <= limit)
            if smaller.sum() >= fewest:
                parts.append(smaller)
                remaining = remaining & ~smaller
    return [*parts, remaining] if remaining.any() else parts


def _listed(indices: Array) -> str:
    """As "index 4", "indices 4 to 83" or "indices 2, 5, 8, ..."."""
    if len(indices) == 1:
        return f"index {indices[0]}"
    if indices[-1] - indices[0] == len(indices) - 1:
        return f"indices {indices[0]} to {indices[-1]}"
    return f"indices {', '.join(map(str, indices[:3]))}{', ...' * (len(indices) > 3)}"
