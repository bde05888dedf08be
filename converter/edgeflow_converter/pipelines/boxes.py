"""Choosing among a detector's boxes: thresholds, ranking, suppression and blending."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, reductions, selection
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.ir import Value


def corners(centres: Value, sizes: Value) -> Value:
    """Rows of (x, y) and of (width, height), as rows of (left, top, right, bottom)."""
    half = sizes * 0.5
    return arrays.concatenate([centres - half, centres + half], -1)


def best_above(scores: Value, threshold: float, limit: ValueSize | None = None) -> Value:
    """The indices of the scores above the threshold, best first, and equal ones in their order."""
    passed = selection.true_indices(scores > threshold)
    count = arrays.size(passed, 0)
    _, order = p.top_k(
        p.gather(scores, passed), count if limit is None else p.minimum(count, limit)
    )
    return p.gather(passed, order)


def _overlaps(some: Value, others: Value) -> Value:
    """The intersection over union of each of `some` boxes with each of the `others`."""

    def area(low: Value, high: Value) -> Value:
        return arrays.reduce(p.reduce_product, p.maximum(high - low, 0), -1)

    (low, high), (other_low, other_high) = split(arrays.expand_dims(some, 1), 2), split(others, 2)
    shared = area(p.maximum(low, other_low), p.minimum(high, other_high))
    return shared / (area(low, high) + area(other_low, other_high) - shared)


@dataclass(frozen=True)
class Detections:
    """int64 classes, their scores, and boxes of (left, top, right, bottom), best first."""

    classes: Value
    scores: Value
    boxes: Value

    def rows(self, indices: Value) -> Detections:
        return Detections(*(p.gather(x, indices) for x in (self.classes, self.scores, self.boxes)))

    def survivors(self, overlap: float, limit: int, class_count: ValueSize | None) -> Value:
        """The indices, in order, of the boxes that no better survivor overlaps by over `overlap`.

        With `class_count`, only boxes of the same class suppress each other.
        """
        lists = arrays.expand_dims(self.scores, 0)
        if class_count is not None:
            lists = p.select(selection.one_hot(self.classes, class_count, axis=0), lists, -np.inf)
        picks, count = p.suppress_boxes(
            arrays.expand_dims(self.boxes, 0),
            arrays.expand_dims(lists, 0),
            limit,
            np.float32(overlap),
            np.float32(-np.inf),
        )
        # A pick is (batch, class, box), and they come class by class.
        kept = arrays.take(arrays.slice_axis(picks, 0, 0, count), 2, 1)
        in_order, _ = p.top_k(kept, p.minimum(count, limit), largest=False)
        return in_order

    def blended(self, survivors: Value, overlap: float, *, per_class: bool) -> Detections:
        """Each survivor's box becomes the mean, weighted by score, of those that it suppressed."""
        heads = self.rows(survivors)
        near = _overlaps(heads.boxes, self.boxes) > overlap
        if per_class:
            near = near & p.equal(arrays.expand_dims(heads.classes, 1), self.classes)
        # A box without area overlaps nothing, not even itself.
        near = near | selection.one_hot(survivors, arrays.size(self.scores, 0))
        is_first_near = near & p.equal(reductions.cumulate(arrays.cast(near, np.float32), 0), 1)
        weights = p.select(is_first_near, self.scores, 0)
        totals = arrays.reduce(p.reduce_sum, weights, 1, keepdims=True)
        return replace(heads, boxes=(weights / totals) @ self.boxes)

    def as_answer(self) -> dict[str, Value]:
        classes = arrays.cast(self.classes, np.int32)
        return {"classes": classes, "scores": self.scores, "boxes": self.boxes}
