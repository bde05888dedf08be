"""How far a pipeline's answers are from those of the source's own processor."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.agreement import norms
from edgeflow_converter.ir import Array

# Two boxes of one class that overlap less than this are different objects.
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Gap:
    """For one sample. `error` is relative, and `largest` is in the units of the answer."""

    error: float
    largest: float
    cause: str = ""


def gap_of_values(got: Array, expected: Array, *, least_norm: float = 0.0) -> Gap:
    if got.size != expected.size:
        return Gap(math.inf, math.inf, f"has {got.size} values and not {expected.size}")
    difference = norms.difference(got.ravel(), expected.ravel())
    signal = max(norms.energy(expected.astype(np.float64)), least_norm**2)
    largest = float(np.abs(difference).max(initial=0))
    return Gap(norms.ratio(norms.energy(difference), signal), largest)


def gap_of_texts(got: str, expected: str) -> Gap:
    """The share of the characters that the two do not have in common."""
    got, expected = got.strip(), expected.strip()
    error = 1 - difflib.SequenceMatcher(None, got, expected, autojunk=False).ratio()
    return Gap(error, error, f"gives {got!r:.80} and not {expected!r:.80}")


def gap_of_detections(
    got: Mapping[str, Array], expected: Mapping[str, Array], threshold: float
) -> Gap:
    """The worst object's: how far its score moved, or its edges as a share of its size.

    An object that only one side reports has fallen at least to the threshold on the other.
    `largest` is the farthest that an edge moved, in pixels.
    """
    unmatched = list(range(len(got["scores"])))
    gaps = [Gap(0.0, 0.0)]
    for label, score, box in zip(
        *(expected[x] for x in ("classes", "scores", "boxes")), strict=True
    ):
        overlaps = {
            i: _overlap(got["boxes"][i], box) for i in unmatched if got["classes"][i] == label
        }
        match = max(overlaps, key=overlaps.__getitem__, default=None)
        if match is None or overlaps[match] < _LEAST_OVERLAP:
            gaps.append(Gap(float(score) - threshold, 0.0, f"misses an object of class {label}"))
            continue
        unmatched.remove(match)
        moved = float(np.abs(got["boxes"][match] - box).max())
        size = max(float(box[2] - box[0]), float(box[3] - box[1]), 1.0)
        gaps.append(Gap(moved / size, moved, f"moves a box by {moved:.1f} pixels"))
        change = abs(float(got["scores"][match] - score))
        gaps.append(Gap(change, 0.0, f"changes an object's score by {change:.3f}"))
    for i in unmatched:
        extra = f"finds an object of class {got['classes'][i]} that the source does not"
        gaps.append(Gap(float(got["scores"][i]) - threshold, 0.0, extra))
    worst = max(gaps, key=lambda gap: math.inf if math.isnan(gap.error) else gap.error)
    return Gap(worst.error, max(gap.largest for gap in gaps), worst.cause)


def _overlap(first: Array, second: Array) -> float:
    """Intersection over union. Boxes with no area overlap only if they are the same."""
    shared = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    intersection = float(shared.clip(min=0).prod())
    union = float((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod()) - intersection
    return intersection / union if union > 0 else float(np.allclose(first, second, atol=1))
