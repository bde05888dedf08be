"""Scores read as a choice among classes: agreement with the source, and accuracy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from edgeflow_converter.agreement.norms import FEWEST_VALUES, is_discrete
from edgeflow_converter.ir import Array

# Two classes nearly tie if their scores are within this many tolerances of the scores' spread.
_NEAR_TIE = 3


class Answers:
    """Counts the rows of scores whose best class is not the source's."""

    def __init__(self) -> None:
        self.rows = 0
        self._scores = 0
        self._scatter = 0.0
        # For each other answer, how far below the best class the source scores it.
        self._shortfalls: list[Array] = []

    def add(self, got: Array, expected: Array, counted: Array, resolution: float) -> None:
        """Scores closer than `resolution` tie. The spread is taken over the `counted` ones."""
        if expected.ndim not in (2, 3) or expected.shape[-1] < 2:
            return
        chosen = np.take_along_axis(expected, got.argmax(-1)[..., None], -1)[..., 0]
        best = expected.max(-1)
        differs = chosen < best
        self._shortfalls.append(best[differs].astype(np.float64) - chosen[differs] - resolution)
        self.rows += best.size
        scores = np.where(counted, expected, 0).astype(np.float64)
        means = scores.sum(-1, keepdims=True) / np.maximum(counted.sum(-1, keepdims=True), 1)
        self._scatter += float(np.square(scores - means).sum(where=counted))
        self._scores += int(counted.sum())

    def agreement(self) -> float | None:
        """The share of rows with the source's answer; None if the output holds no choice."""
        return 1 - sum(map(len, self._shortfalls)) / self.rows if self.rows else None

    def share_changed(self, tolerance: float, are_probabilities: bool) -> float:
        """The share of rows with another answer, leaving out those where the source nearly ties."""
        if self._scores < FEWEST_VALUES:
            return 0.0
        spread = 1.0 if are_probabilities else math.sqrt(self._scatter / self._scores)
        margin = _NEAR_TIE * tolerance * spread
        return sum(int((each > margin).sum()) for each in self._shortfalls) / self.rows


class Accuracy:
    """How often the source and the model each predict the labels."""

    def __init__(self) -> None:
        self._labelled = self._right_before = self._right_after = 0

    def add(self, got: Array, expected: Array, labels: Array, threshold: float) -> None:
        """A lone score says "yes" above `threshold`."""
        before, after = _correct(expected, labels, threshold), _correct(got, labels, threshold)
        if before is not None and after is not None:
            self._labelled += before.size
            self._right_before += int(before.sum())
            self._right_after += int(after.sum())

    @property
    def before(self) -> float | None:
        return self._right_before / self._labelled if self._labelled else None

    @property
    def after(self) -> float | None:
        return self._right_after / self._labelled if self._labelled else None


def class_numbers(labels: Array, names: Sequence[str]) -> Array | None:
    """Labels as numbers, where they are written as numbers or as the model's class names."""
    if labels.dtype.kind in "biuf":
        return labels
    # macOS gives folders' names with their accents as separate characters.
    texts = [normalize("NFC", str(label)) for label in labels.flat]
    numbers = {normalize("NFC", name): i for i, name in reversed(list(enumerate(names)))}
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
