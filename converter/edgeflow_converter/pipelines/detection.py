"""The steps after a detector, for each form in which networks give their boxes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, reductions, selection
from edgeflow_converter.compose.rearranging import split
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Value, constant_of
from edgeflow_converter.ir.task import Answer
from edgeflow_converter.pipelines.anchors import AnchorGrid, listed_anchors
from edgeflow_converter.pipelines.boxes import Detections, best_above, corners
from edgeflow_converter.pipelines.classification import ScoreFunction
from edgeflow_converter.pipelines.detector_outputs import (
    boxes_and_scores,
    of_one_image,
    tensorflow_names,
)
from edgeflow_converter.pipelines.placement import Frame

# Whether a box's numbers start with the horizontal or the vertical.
AxisOrder = Literal["xy", "yx"]


def _x_first(boxes: Value, order: AxisOrder) -> Value:
    return boxes if order == "xy" else arrays.take(boxes, np.array([1, 0, 3, 2]), 1)


def _best_scores(per_class: Value) -> Value:
    return arrays.reduce(p.reduce_max, per_class, 1)


@dataclass(frozen=True, kw_only=True)
class _Detection(ABC):
    # Only what scores above this is kept.
    threshold: float = 0.5
    answer: ClassVar[Answer] = Answer.DETECTIONS

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise ConversionError(f"threshold is a score from 0 to 1, and not {self.threshold}")

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        frame = Frame.from_context(context)
        found = self._detect(results, frame)
        return replace(found, boxes=self._in_photo(found.boxes, frame)).as_answer()

    @abstractmethod
    def _detect(self, results: Mapping[str, Value], frame: Frame) -> Detections:
        """With boxes in fractions of the frame."""

    def _in_photo(self, boxes: Value, frame: Frame) -> Value:
        return frame.in_photo(boxes)


@dataclass(frozen=True, kw_only=True)
class DetrDetection(_Detection):
    """Each query gives logits, and a box as centre and size in fractions. Nothing is suppressed.

    With "softmax" the last class is no object, and a query has one class. With "sigmoid" a query
    may have several.
    """

    scoring: Literal["softmax", "sigmoid"] = "softmax"
    # The most detections. None is the number of queries.
    top_k: int | None = None
    logits: str | None = None
    boxes: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top_k is not None and self.top_k < 1:
            raise ConversionError(f"top_k must be at least 1, but is {self.top_k}")

    def _detect(self, results: Mapping[str, Value], frame: Frame) -> Detections:
        boxes, logits = boxes_and_scores(results, self.boxes, self.logits, "boxes and logits")
        limit = self.top_k or arrays.size(logits, 0)
        if self.scoring == "softmax":
            per_class = arrays.slice_axis(reductions.softmax(logits), 1, 0, -1)
            scores = _best_scores(per_class)
            queries = chosen = best_above(scores, self.threshold, limit)
            classes = reductions.argmax(p.gather(per_class, queries))
        else:
            scores = selection.flatten(activations.sigmoid(logits))
            chosen, class_count = best_above(scores, self.threshold, limit), arrays.size(logits, 1)
            queries, classes = chosen / class_count, chosen % class_count
        boxes = corners(*split(p.gather(boxes, queries), 2))
        return Detections(classes, p.gather(scores, chosen), boxes)


@dataclass(frozen=True, kw_only=True)
class _Suppressing(_Detection):
    """For networks that give many boxes for one object. Each box has its best class alone."""

    # A box goes if its intersection over union with a better one is above this.
    overlap: float = 0.45
    # Whether only boxes of one class suppress each other.
    per_class: bool = True
    # Whether a box that stays becomes the weighted mean of those that it suppressed.
    blend: bool = False
    max_detections: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.overlap <= 1:
            raise ConversionError(f"overlap is a share from 0 to 1, and not {self.overlap}")
        if self.max_detections < 1:
            raise ConversionError(f"max_detections must be at least 1, not {self.max_detections}")

    def _suppressed(self, found: Detections, class_count: ValueSize) -> Detections:
        lists = class_count if self.per_class else None
        survivors = found.survivors(self.overlap, self.max_detections, lists)
        if self.blend:
            return found.blended(survivors, self.overlap, per_class=self.per_class)
        return found.rows(survivors)


@dataclass(frozen=True, kw_only=True)
class YoloDetection(_Suppressing):
    """One output of centres, sizes and scores. Boxes are cut off at the photo's edges.

    YOLOv5 gives [boxes, 5 + classes], with an objectness that multiplies the classes' scores.
    YOLOv8 gives [4 + classes, boxes].
    """

    objectness: bool = False
    threshold: float = 0.25
    # Whether coordinates are the input's pixels, or fractions of it.
    in_pixels: bool = True
    output: str | None = None

    def _detect(self, results: Mapping[str, Value], frame: Frame) -> Detections:
        output = of_one_image(results, self.output, 2)
        table = output if self.objectness else arrays.transpose(output, (1, 0))
        first_class = 5 if self.objectness else 4
        count, width = table.shape
        if isinstance(width, int) and (
            width <= first_class or (isinstance(count, int) and count < width)
        ):
            raise ConversionError(
                f"the output has the shape {list(output.shape)}, but YOLOv5's form is "
                "[boxes, 5 + classes] and YOLOv8's is [4 + classes, boxes]"
            )
        per_class = arrays.slice_axis(table, 1, first_class)
        scores = _best_scores(per_class)
        if self.objectness:
            scores = scores * arrays.take(table, 4, 1)
        chosen = best_above(scores, self.threshold)
        boxes = corners(*split(p.gather(arrays.slice_axis(table, 1, 0, 4), chosen), 2))
        found = Detections(
            reductions.argmax(p.gather(per_class, chosen)),
            p.gather(scores, chosen),
            boxes / frame.input_size if self.in_pixels else boxes,
        )
        return self._suppressed(found, arrays.size(per_class, 1))

    def _in_photo(self, boxes: Value, frame: Frame) -> Value:
        return p.minimum(p.maximum(frame.in_photo(boxes), 0), frame.photo_size)


@dataclass(frozen=True, kw_only=True)
class AnchorDetection(_Suppressing):
    """Each anchor has scores, and offsets for its centre and size. Further numbers are unused.

    The defaults are those of TensorFlow's SSD.
    """

    # Or rows of (centre x, centre y, width, height) in fractions of the input, or a .npy of them.
    anchors: AnchorGrid | Sequence[Sequence[float]] | Array | str
    order: AxisOrder = "yx"
    # What the offsets of x, y, width and height are divided by.
    box_scales: tuple[float, float, float, float] = (10.0, 10.0, 5.0, 5.0)
    # Whether a size is the anchor's times the exponential of its offset, or times the offset.
    exponential: bool = True
    scoring: ScoreFunction = "sigmoid"
    # Whether class 0 is the background, which is never reported.
    background: bool = False
    boxes: str | None = None
    scores: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(0 < scale < np.inf for scale in self.box_scales):
            raise ConversionError(f"box_scales must be above 0, but are {self.box_scales}")

    def _detect(self, results: Mapping[str, Value], frame: Frame) -> Detections:
        offsets, per_class = boxes_and_scores(results, self.boxes, self.scores, "boxes and scores")
        anchors = self._anchors(frame)
        if isinstance(offsets.shape[0], int) and offsets.shape[0] != len(anchors):
            raise ConversionError(
                f"the network gives {offsets.shape[0]} boxes, but there are {len(anchors)} anchors"
            )
        class_count = arrays.size(per_class, 1)
        if self.scoring == "softmax":
            per_class = reductions.softmax(per_class)
        first_class = int(self.background)
        per_class = arrays.slice_axis(per_class, 1, first_class)
        scores = _best_scores(per_class)
        if self.scoring == "sigmoid":
            scores = activations.sigmoid(scores)
        chosen = best_above(scores, self.threshold)
        found = Detections(
            reductions.argmax(p.gather(per_class, chosen)) + first_class,
            p.gather(scores, chosen),
            self._decoded(p.gather(offsets, chosen), p.gather(anchors, chosen)),
        )
        return self._suppressed(found, class_count)

    def _anchors(self, frame: Frame) -> Array:
        if isinstance(self.anchors, AnchorGrid):
            size = constant_of(frame.input_size)
            if size is None:
                raise ConversionError("anchors need an input of a fixed height and width")
            return self.anchors.boxes(height=int(size[1]), width=int(size[0]))
        return listed_anchors(self.anchors)

    def _decoded(self, offsets: Value, anchors: Value) -> Value:
        shift, growth = split(
            _x_first(offsets, self.order) / np.array(self.box_scales, np.float32), 2
        )
        centres, sizes = split(anchors, 2)
        factors = p.exp(growth) if self.exponential else growth
        return corners(shift * sizes + centres, factors * sizes)


@dataclass(frozen=True, kw_only=True)
class DecodedDetection(_Detection):
    """For a network that decodes and suppresses its boxes itself, and gives their corners.

    The defaults are those of TFLite_Detection_PostProcess. With no names, the outputs must be in
    one of the orders that TensorFlow exports.
    """

    order: AxisOrder = "yx"
    in_pixels: bool = False
    boxes: str | None = None
    classes: str | None = None
    scores: str | None = None
    # The output that says how many rows count, if there is one.
    count: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        needed = (self.boxes, self.classes, self.scores)
        if any((*needed, self.count)) and not all(needed):
            raise ConversionError("name all of the outputs boxes, classes and scores, or none")

    def _detect(self, results: Mapping[str, Value], frame: Frame) -> Detections:
        given = [self.boxes, self.classes, self.scores, self.count]
        boxes_name, classes_name, scores_name, count_name = (
            given if self.boxes else tensorflow_names(results)
        )
        boxes = of_one_image(results, boxes_name, 2)
        if isinstance(boxes.shape[1], int) and boxes.shape[1] != 4:
            raise ConversionError(f'"{boxes_name}" has {boxes.shape[1]} numbers for a box, not 4')
        scores = of_one_image(results, scores_name, 1)
        if count_name:
            count = arrays.cast(of_one_image(results, count_name, 0), np.int64)
            scores = p.select(p.iota(arrays.size(scores, 0)) < count, scores, -np.inf)
        # A quantized class is a whole number only once it is rounded.
        classes = arrays.cast(p.round_even(of_one_image(results, classes_name, 1)), np.int64)
        boxes = _x_first(boxes, self.order)
        found = Detections(classes, scores, boxes / frame.input_size if self.in_pixels else boxes)
        return found.rows(best_above(scores, self.threshold))
