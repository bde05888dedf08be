"""The verdict on one output, over a stream of batches."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from edgeflow_converter.agreement import norms
from edgeflow_converter.agreement.answers import Accuracy, Answers
from edgeflow_converter.agreement.traits import Traits
from edgeflow_converter.agreement.variation import Variation
from edgeflow_converter.ir import Array

# One wrong element in a million barely moves a norm, so it has a bound of its own: this many
# tolerances, as a share of the output's range.
_LARGEST_ERROR_FACTOR = 10
_FEWEST_FOR_A_RANGE = 100
_MOST_ANSWERS_CHANGED = 0.01
# A detector gives most of its anchors a logit far below 0, and nobody reads those. They are known
# by being many, nearly all negative and mostly under this, while the best are within reach of 0.
_EMPTY_LOGIT = -2.0
_FEWEST_ANCHORS = 200
# From "surely not" to "surely", a logit moves by about this much.
_LOGIT_SPAN = 10.0


@dataclass(frozen=True)
class OutputParity:
    """How one output agrees with the source's.

    `relative_error` is the error's norm over the source's. `error_to_variation`, which is held to
    `tolerance`, is the error over the variation of the output, or of its worst part. For indices
    and flags both are the share that differ.
    """

    name: str
    signature: str
    passed: bool
    largest_error: float
    relative_error: float
    range: float
    top1_agreement: float | None = None
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    fault: str = ""
    error_to_variation: float = 0.0
    tolerance: float = 0.0

    @property
    def signal_to_noise(self) -> float:
        """In decibels."""
        return -20 * math.log10(self.relative_error) if self.relative_error else math.inf


@dataclass
class Tally:
    """One output's running sums."""

    name: str
    signature: str
    traits: Traits = field(default_factory=Traits)

    def __post_init__(self) -> None:
        self._error = self._signal = self._largest = 0.0
        self._low, self._high, self._count = math.inf, -math.inf, 0
        # The largest error that counts, which leaves out rounding and empty anchors.
        self._largest_excess = 0.0
        self._discrete = False
        self._fault = ""
        self._variation, self._answers = Variation(self.traits), Answers()
        self._logit_error = self._logit_variation = 0.0
        self._accuracy = Accuracy()

    def add(self, got: Array, expected: Array, labels: Array | None = None) -> None:
        if got.shape != expected.shape:
            self._error = self._largest = math.inf
            self._fault = f"has the shape {list(got.shape)} and not {list(expected.shape)}"
            return
        if not expected.size:
            return
        gap, counted = norms.difference(got, expected), norms.is_ordinary(expected)
        values = np.where(counted, expected, 0).astype(np.float64)
        self._discrete = norms.is_discrete(expected)
        self._error += norms.energy(gap)
        self._signal += expected.size if self._discrete else norms.energy(values)
        self._low = min(self._low, float(values.min(where=counted, initial=math.inf)))
        self._high = max(self._high, float(values.max(where=counted, initial=-math.inf)))
        self._count += expected.size
        if self._discrete:
            gap = np.subtract(got, expected, dtype=np.float64)
        self._largest = max(self._largest, float(np.abs(gap).max()))
        if math.isinf(self._largest):
            self._fault = self._fault or (
                "has NaN or infinity where the source does not, or the reverse"
            )
        elif not self._discrete:
            with np.errstate(over="ignore", invalid="ignore"):
                self._weigh(got, expected, values, gap, counted)
        if labels is not None:
            self._accuracy.add(got, expected, labels, 0.5 if self._is_in_unit_range() else 0.0)

    def _weigh(
        self, got: Array, expected: Array, values: Array, gap: Array, counted: Array
    ) -> None:
        step = self.traits.step if norms.is_within_steps(gap, self.traits.step) else 0.0
        excess = norms.beyond_resolution(gap, expected, step)
        if self.traits.lossy and _are_mostly_empty_anchors(values):
            excess = excess[_may_be_detections(got, values)]
            self._logit_error += norms.energy(excess)
            self._logit_variation += excess.size * min(float(values.std()), _LOGIT_SPAN) ** 2
        else:
            self._variation.add(values, excess, counted)
            last_digits = norms.resolution(expected.dtype) * float(np.abs(values).max())
            self._answers.add(got, expected, counted, 2 * (self.traits.step + last_digits))
        self._largest_excess = max(self._largest_excess, float(np.abs(excess).max()))

    def _is_in_unit_range(self) -> bool:
        return self._low >= 0 and self._high <= 1

    def result(self, tolerance: float) -> OutputParity:
        if self._discrete:
            relative = error = self._error / self._signal
            where = ""
        else:
            relative, worst = norms.ratio(self._error, self._signal), self._variation.worst()
            error = max(worst.error, norms.ratio(self._logit_error, self._logit_variation))
            where = worst.where
        if self._fault:
            error, fault = math.inf, self._fault
        elif error > tolerance:
            fault = where and f"is off by {error:.1e} of its variation {where}"
        else:
            fault = self._changed_answers(tolerance) or self._stray_element(tolerance)
        return OutputParity(
            name=self.name,
            signature=self.signature,
            passed=error <= tolerance and not fault,
            largest_error=self._largest,
            relative_error=relative,
            range=self._range_with_zero(),
            top1_agreement=self._answers.agreement(),
            accuracy_before=self._accuracy.before,
            accuracy_after=self._accuracy.after,
            fault=fault,
            error_to_variation=error,
            tolerance=tolerance,
        )

    def _range_with_zero(self) -> float:
        return max(self._high, 0.0) - min(self._low, 0.0)

    def _changed_answers(self, tolerance: float) -> str:
        are_probabilities = self.traits.has_probabilities and self._is_in_unit_range()
        share = self._answers.share_changed(tolerance, are_probabilities)
        if share <= _MOST_ANSWERS_CHANGED:
            return ""
        return f"gives another answer in {share:.1%} of its rows, not counting near ties"

    def _stray_element(self, tolerance: float) -> str:
        span = self._high - self._low
        # Quantized probabilities, and a few values, may happen to span next to nothing.
        if self.traits.lossy and self.traits.has_probabilities:
            span = max(span, 1.0)
        elif (
            span <= 0
            or self._count < _FEWEST_FOR_A_RANGE
            or (self.traits.lossy and self.traits.made_up)
        ):
            span = self._range_with_zero() or 1.0
        if self._largest_excess <= _LARGEST_ERROR_FACTOR * tolerance * span:
            return ""
        return f"has an element that is off by {self._largest_excess / span:.1e} of its range"


def _are_mostly_empty_anchors(logits: Array) -> bool:
    if logits.ndim < 2 or logits[0].size < _FEWEST_ANCHORS:
        return False
    median, nearly_all, best = np.quantile(logits, [0.5, 0.9, 0.99])
    return bool(median < _EMPTY_LOGIT and nearly_all < 0 and best > -_LOGIT_SPAN)


def _may_be_detections(got: Array, expected: Array) -> Array:
    """Where either side's logit is not plainly empty. The best hundredth always count."""
    threshold = min(_EMPTY_LOGIT, float(np.quantile(expected, 0.99)))
    return np.asarray(np.maximum(got, expected) >= threshold)
