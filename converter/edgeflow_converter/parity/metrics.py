"""How far one tensor is from another, over one batch or a stream of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.parity.report import OutputParity

# One wrong element in a million barely moves a norm, so it has a bound of its own.
_LARGEST_ERROR_FACTOR = 10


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


def finite_part(array: Array) -> Array:
    """Without infinities, NaNs, and the huge numbers that masks use in their place."""
    if array.dtype.kind != "f":
        return array
    ordinary = np.abs(array) < min(1e30, float(np.finfo(array.dtype).max))
    return array if ordinary.all() else np.where(ordinary, array, 0)


def energy(array: Array) -> float:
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


def class_numbers(labels: Array, names: Sequence[str]) -> Array | None:
    """Labels as numbers, where they are written as numbers or as the model's class names."""
    if labels.dtype.kind in "biuf":
        return labels
    texts = [str(label) for label in labels.flat]
    numbers = {name: i for i, name in reversed(list(enumerate(names)))}
    if all(text in numbers for text in texts):
        return np.reshape([numbers[text] for text in texts], labels.shape)
    try:
        return np.reshape([float(text.replace(",", ".")) for text in texts], labels.shape)
    except ValueError:
        return None


def _correct(scores: Array, labels: Array, threshold: float) -> Array | None:
    """Which predictions match the labels, or None if this output does not predict them."""
    if not scores.ndim or np.any(labels != np.trunc(labels.astype(np.float64))):
        return None
    if is_discrete(scores):
        predicted = scores
    elif scores.ndim == 1 or scores.shape[-1] == 1:
        if not np.isin(labels, (0, 1)).all():
            return None
        predicted = scores > threshold
    else:
        predicted = scores.argmax(-1)
        if labels.shape == scores.shape:
            labels = labels.argmax(-1)
    return predicted.ravel() == labels.ravel() if predicted.size == labels.size else None


@dataclass
class Tally:
    """One output's running sums."""

    name: str
    signature: str
    error: float = 0.0
    signal: float = 0.0
    largest: float = 0.0
    # The range always includes 0, so that a constant output has one.
    low: float = 0.0
    high: float = 0.0
    discrete: bool = False
    fault: str = ""
    agreeing: list[int] = field(default_factory=lambda: [0, 0])
    # Right before, right after, and labelled.
    correct: list[int] = field(default_factory=lambda: [0, 0, 0])

    def add(self, got: Array, expected: Array, labels: Array | None = None) -> None:
        if got.shape != expected.shape:
            self.error = self.largest = math.inf
            self.fault = f"has the shape {list(got.shape)} and not {list(expected.shape)}"
            return
        if not expected.size:
            return
        gap, ordinary = difference(got, expected), finite_part(expected)
        self.discrete = is_discrete(expected)
        self.error += energy(gap)
        self.signal += expected.size if self.discrete else energy(ordinary)
        if self.discrete:
            gap = np.subtract(got, expected, dtype=np.float64)
        self.largest = max(self.largest, float(np.abs(gap).max()))
        self.low = min(self.low, float(ordinary.min()))
        self.high = max(self.high, float(ordinary.max()))
        if math.isinf(self.largest) and not self.fault:
            self.fault = "has NaN or infinity where the source does not, or the reverse"
        if not self.discrete and expected.ndim in (2, 3) and expected.shape[-1] > 1:
            # A tie in the source's scores leaves several right answers.
            chosen = np.take_along_axis(expected, got.argmax(-1)[..., None], -1)[..., 0]
            self.agreeing[0] += int((chosen == expected.max(-1)).sum())
            self.agreeing[1] += chosen.size
        if labels is not None:
            threshold = 0.5 if self.low >= 0 and self.high <= 1 else 0.0
            before, after = (_correct(y, labels, threshold) for y in (expected, got))
            if before is not None and after is not None:
                counts = (int(before.sum()), int(after.sum()), before.size)
                self.correct = [a + b for a, b in zip(self.correct, counts, strict=True)]

    def result(self, tolerance: float) -> OutputParity:
        span, (before, after, labelled) = self.high - self.low, self.correct
        relative = self.error / self.signal if self.discrete else ratio(self.error, self.signal)
        stray = not self.discrete and self.largest > _LARGEST_ERROR_FACTOR * tolerance * (span or 1)
        fault = self.fault
        if stray and relative <= tolerance:
            fault = f"has an element that is off by {self.largest / (span or 1):.1e} of its range"
        return OutputParity(
            name=self.name,
            signature=self.signature,
            passed=relative <= tolerance and not stray,
            largest_error=self.largest,
            relative_error=relative,
            range=span,
            top1_agreement=self.agreeing[0] / self.agreeing[1] if self.agreeing[1] else None,
            accuracy_before=before / labelled if labelled else None,
            accuracy_after=after / labelled if labelled else None,
            fault=fault,
        )
