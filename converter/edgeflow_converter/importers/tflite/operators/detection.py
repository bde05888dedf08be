"""Non-maximum suppression, and the post-processing of TensorFlow's SSD detectors.

Results have a fixed length, as in TFLite; the room past the count holds zeros.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import OperandLike
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.ir import Value, constant_of


def _fitted(x: Value, length: ValueSize) -> Value:
    """Cut, or padded with zeros, to `length` rows."""
    missing = p.maximum(length - arrays.size(x, 0), 0)
    return arrays.slice_axis(
        arrays.pad(x, [0] * x.ndim, [missing] + [0] * (x.ndim - 1)), 0, 0, length
    )


def _first_rows(x: Value, count: Value) -> Value:
    """x with zeros from row `count` on."""
    return p.select(arrays.expand_dims(p.iota(arrays.size(x, 0)) < count, *range(1, x.ndim)), x, 0)


def _suppress(
    boxes: Value, scores: Value, limit: ValueSize, overlap: OperandLike, threshold: OperandLike
) -> tuple[Value, Value, Value]:
    """For scores of [classes, boxes]: the kept classes, the kept boxes, and their count."""
    batched = (arrays.expand_dims(x, 0) for x in (boxes, scores))
    picks, count = p.suppress_boxes(*batched, limit, overlap, threshold)
    return arrays.take(picks, 1, 1), arrays.take(picks, 2, 1), count


def _select_boxes(boxes: Value, scores: Value, *scalars: Value) -> tuple[Value, Value, Value]:
    limit, overlap, threshold = (arrays.reshape(x, []) for x in scalars)
    length = arrays.cast(limit, np.int64)
    # TFLite also suppresses a box whose overlap equals the bound, so the bound drops one step.
    below = p.bitcast(p.bitcast(overlap, dtype=np.int32) - 1, dtype=np.float32)
    bound = p.select(overlap > 0, below, -1.0)
    _, kept, count = _suppress(boxes, arrays.expand_dims(scores, 0), length, bound, threshold)
    return _fitted(kept, length), _fitted(_first_rows(p.gather(scores, kept), count), length), count


@handles("NON_MAX_SUPPRESSION_V4")
def non_max_suppression_without_scores(
    boxes: Value, scores: Value, limit: Value, overlap: Value, threshold: Value
) -> tuple[Value, Value]:
    kept, _, count = _select_boxes(boxes, scores, limit, overlap, threshold)
    return kept, count


@handles("NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    boxes: Value, scores: Value, limit: Value, overlap: Value, threshold: Value, softness: Value
) -> tuple[Value, Value, Value]:
    sigma = constant_of(softness)
    if sigma is None or sigma.any():
        raise OperandError("soft suppression, with a sigma other than 0, is not supported")
    return _select_boxes(boxes, scores, limit, overlap, threshold)


def _corners(encodings: Value, anchors: Value, scales: tuple[float, ...]) -> Value:
    """From (y, x, height, width) relative to the anchors, to (top, left, bottom, right)."""
    offset, growth = split(arrays.slice_axis(encodings, 1, 0, 4) / np.array(scales, np.float32), 2)
    anchor_center, anchor_size = split(anchors, 2)
    center, half = offset * anchor_size + anchor_center, p.exp(growth) * 0.5 * anchor_size
    return arrays.concatenate([center - half, center + half], 1)


@handles("TFLite_Detection_PostProcess")
def detection_post_process(
    encodings: Value,
    predictions: Value,
    anchors: Value,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    num_classes: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    detections_per_class: int = 100,
    use_regular_nms: bool = False,
) -> list[Value]:
    """Boxes, classes, scores and their count, for one image. A background class comes first.

    Regular suppression is class by class. The other kind ranks each box by its best class.
    """
    boxes = _corners(arrays.squeeze(encodings, 0), anchors, (y_scale, x_scale, h_scale, w_scale))
    scores = arrays.slice_axis(arrays.squeeze(predictions, 0), 1, -num_classes)
    # A score that equals the threshold is kept.
    bounds = (
        np.float32(nms_iou_threshold),
        np.nextafter(np.float32(nms_score_threshold), -np.inf, dtype=np.float32),
    )
    if use_regular_nms:
        by_class, limit = (
            arrays.transpose(scores, (1, 0)),
            min(detections_per_class, max_detections),
        )
        classes, kept, count = _suppress(boxes, by_class, limit, *bounds)
        found = p.gather_nd(scores, arrays.stack([kept, classes], 1))
        found = p.select(p.iota(arrays.size(found, 0)) < count, found, -np.inf)
        found, order = p.top_k(found, p.minimum(arrays.size(found, 0), max_detections))
        results = [p.gather(boxes, p.gather(kept, order)), p.gather(classes, order), found]
        count = p.minimum(count, max_detections)
        results = [_first_rows(y, count) for y in results]
    else:
        ranked, classes = p.top_k(scores, min(max_classes_per_detection, num_classes))
        best = arrays.expand_dims(arrays.take(ranked, 0, 1), 0)
        _, kept, count = _suppress(boxes, best, max_detections, *bounds)
        copies = arrays.broadcast(
            arrays.expand_dims(p.gather(boxes, kept), 1), [1, arrays.size(ranked, 1), 4]
        )
        results = []
        for y in copies, p.gather(classes, kept), p.gather(ranked, kept):
            slots = _fitted(
                arrays.move_axis(_first_rows(y, count), 1, 0), max_classes_per_detection
            )
            results.append(
                arrays.reshape(arrays.move_axis(slots, 0, 1), [-1, *arrays.sizes(y)[2:]])
            )
    length = max_detections * max_classes_per_detection
    outputs = [*(_fitted(y, length) for y in results), count]
    return [arrays.expand_dims(arrays.cast(y, np.float32), 0) for y in outputs]
