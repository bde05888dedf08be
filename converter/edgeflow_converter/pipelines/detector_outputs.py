"""Telling which of a detector's outputs hold its boxes, scores, classes and count."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, dims
from edgeflow_converter.pipelines.classification import chosen_output


def of_one_image(results: Mapping[str, Value], name: str | None, rank: int) -> Value:
    """The output as float32 with `rank` axes, which leaves out the batch's."""
    y = arrays.cast(chosen_output(results, name), np.float32)
    if y.ndim == rank + 1 and dims.may_equal(y.shape[0], 1):
        return arrays.squeeze(y, 0)
    if y.ndim != rank:
        wanted = ("one number", "one number for each box", "a row for each box")[rank]
        raise ConversionError(
            f'the output "{name or next(iter(results))}" has the shape {list(y.shape)}, '
            f"which is not {wanted}"
        )
    return y


def _unclear(results: Mapping[str, Value], options: str) -> ConversionError:
    listed = ", ".join(f'"{name}" {list(y.shape)}' for name, y in results.items())
    return ConversionError(
        f"the network has the outputs {listed}: say which is which, with the options {options}"
    )


def _columns(y: Value) -> int:
    """0 where that is not known."""
    return y.shape[-1] if y.ndim and isinstance(y.shape[-1], int) else 0


def boxes_and_scores(
    results: Mapping[str, Value], boxes: str | None, scores: str | None, options: str
) -> tuple[Value, Value]:
    """Each with a row for each box. Of two outputs without names, the shapes must tell."""
    if boxes is None and len(results) == 2:
        wide = [name for name, y in results.items() if _columns(y) >= 4 and name != scores]
        fitting = [name for name in wide if _columns(results[name]) == 4] or wide
        boxes = fitting[0] if len(fitting) == 1 else None
    if scores is None and len(results) == 2:
        scores = next(name for name in results if name != boxes)
    if boxes is None or scores is None:
        raise _unclear(results, options)
    coordinates, per_class = of_one_image(results, boxes, 2), of_one_image(results, scores, 2)
    if 0 < _columns(coordinates) < 4 or not dims.may_equal(
        coordinates.shape[0], per_class.shape[0]
    ):
        raise ConversionError(
            f'"{boxes}" {list(coordinates.shape)} and "{scores}" {list(per_class.shape)} '
            "are not four coordinates and some scores for each box"
        )
    return arrays.slice_axis(coordinates, 1, 0, 4), per_class


def tensorflow_names(results: Mapping[str, Value]) -> list[str]:
    """Of the boxes, classes, scores and count, in one of the two orders that TensorFlow exports."""
    names = list(results)
    ranks = [y.ndim for y in results.values()]
    if ranks == [3, 2, 2, 1]:
        return names
    if ranks == [2, 3, 1, 2]:
        scores, boxes, count, classes = names
        return [boxes, classes, scores, count]
    raise _unclear(results, "boxes, classes, scores and count")
