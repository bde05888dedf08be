"""The anchors of SSD detectors: the boxes that a network's numbers are offsets from."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array


def listed_anchors(given: Sequence[Sequence[float]] | Array | str) -> Array:
    """Rows of (centre x, centre y, width, height), as they are or from a .npy file."""
    try:
        anchors = np.asarray(np.load(given) if isinstance(given, str) else given, np.float32)
    except (OSError, EOFError, TypeError, ValueError) as error:
        raise ConversionError(f"the anchors are not an array or a .npy file: {error}") from None
    if anchors.shape[1:] != (4,) or not np.isfinite(anchors).all():
        raise ConversionError("anchors are rows of four numbers: centre x and y, width, height")
    return anchors


@dataclass(frozen=True, kw_only=True)
class AnchorGrid:
    """The options of MediaPipe's SsdAnchorsCalculator, which follow TensorFlow's SSD."""

    # For each layer, the input's pixels from one cell to the next.
    strides: tuple[int, ...]
    min_scale: float = 0.2
    max_scale: float = 0.95
    aspect_ratios: tuple[float, ...] = (1.0,)
    # Of one more anchor, whose scale lies between this layer's and the next's. 0 leaves it out.
    interpolated_scale_aspect_ratio: float = 1.0
    reduce_boxes_in_lowest_layer: bool = False
    # Every anchor is as large as the input.
    fixed_anchor_size: bool = False
    anchor_offset_x: float = 0.5
    anchor_offset_y: float = 0.5

    def __post_init__(self) -> None:
        numbers = (*self.strides, self.min_scale, self.max_scale, *self.aspect_ratios)
        if not self.strides or not all(0 < number < math.inf for number in numbers):
            raise ConversionError("the anchors need strides, scales and aspect ratios above 0")

    def boxes(self, height: int, width: int) -> Array:
        """Rows of (centre x, centre y, width, height), in fractions of an input of this size."""
        found: list[tuple[float, ...]] = []
        # Neighbouring layers of one stride share their cells.
        for stride, layers in itertools.groupby(enumerate(self.strides), lambda layer: layer[1]):
            sizes = [size for layer, _ in layers for size in self._sizes(layer)]
            rows, columns = math.ceil(height / stride), math.ceil(width / stride)
            for row, column in np.ndindex(rows, columns):
                x, y = (
                    (column + self.anchor_offset_x) / columns,
                    (row + self.anchor_offset_y) / rows,
                )
                found += [(x, y, *size) for size in sizes]
        return np.array(found, np.float32).reshape(-1, 4)

    def _scale(self, layer: int) -> float:
        count = len(self.strides)
        if layer == count:
            return 1.0
        progress = layer / (count - 1) if count > 1 else 0.5
        return self.min_scale + (self.max_scale - self.min_scale) * progress

    def _sizes(self, layer: int) -> list[tuple[float, float]]:
        """The width and height of each anchor in a cell."""
        scale = self._scale(layer)
        if layer == 0 and self.reduce_boxes_in_lowest_layer:
            shapes = [(0.1, 1.0), (scale, 2.0), (scale, 0.5)]
        else:
            shapes = [(scale, ratio) for ratio in self.aspect_ratios]
            if self.interpolated_scale_aspect_ratio > 0:
                between = math.sqrt(scale * self._scale(layer + 1))
                shapes.append((between, self.interpolated_scale_aspect_ratio))
        if self.fixed_anchor_size:
            return [(1.0, 1.0)] * len(shapes)
        return [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for size, ratio in shapes]
