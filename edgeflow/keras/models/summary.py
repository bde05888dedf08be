"""The table that `Model.summary` prints."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, zip_longest
from typing import Any, TypedDict

from edgeflow.keras.engine.layer import Layer
from edgeflow_converter.base.text_tables import one_line

_HEADING = ("Layer (type)", "Output shape", "Params", "Trainable")
_GAP = "   "
_LEAST_DEFAULT_LENGTH = 80  # of the line that relative positions divide


def _count(weights: Sequence[Any]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def _layers(model: Layer) -> list[Layer]:
    return list(model.layers)  # type: ignore[attr-defined]


def _within(layers: list[Layer], layer_range: Sequence[str]) -> list[Layer]:
    """From the first layer that one pattern matches to the last that the other does."""
    are_texts = all(isinstance(each, str) for each in layer_range)
    if isinstance(layer_range, str) or len(layer_range) != 2 or not are_texts:
        raise ValueError(f"layer_range is a pair of names or patterns, not {layer_range!r}")
    starts, ends = (
        [place for place, layer in enumerate(layers) if re.match(pattern, layer.name)]
        for pattern in layer_range
    )
    if not starts or not ends:
        unmatched = layer_range[1] if starts else layer_range[0]
        raise ValueError(f"no layer's name matches {unmatched!r} of layer_range")
    if starts[0] > ends[-1]:
        starts, ends = ends, starts
    return layers[starts[0] : ends[-1] + 1]


def _rows(layers: list[Layer], expand_nested: bool, indent: str = "") -> Iterator[tuple[str, ...]]:
    for layer in layers:
        shapes = "?" if layer._output_shapes is None else str(layer._output_shapes)
        count = f"{_count(layer.weights):,}" if layer.built else "unbuilt"
        trainable = "-" if not layer.weights else "Y" if layer.trainable else "N"
        yield f"{indent}{one_line(layer.name)} ({type(layer).__name__})", shapes, count, trainable
        if expand_nested and layer._is_model:
            yield from _rows(_layers(layer), expand_nested, indent + "  ")


def _widths(
    needed: list[int], line_length: int | None, positions: Sequence[float] | None
) -> list[int]:
    """Of the columns, whose longest cells are `needed` wide. Trainable keeps its width."""
    if line_length is not None and line_length < 1:
        raise ValueError(f"line_length must be positive, not {line_length}")
    # Each of the first three columns is counted with a gap after it, which the last one lacks.
    natural_ends = list(accumulate(width + len(_GAP) for width in needed[:3]))
    reserved = sum(width + len(_GAP) for width in needed[3:]) - len(_GAP)
    if positions is None:
        room = natural_ends[-1] if line_length is None else line_length - reserved
        ends = [room * end // natural_ends[-1] for end in natural_ends]
    else:
        if len(positions) < 3 or any(a >= b for a, b in pairwise([0, *positions])):
            raise ValueError(f"positions are the rising ends of 3 columns or more, not {positions}")
        is_relative = positions[-1] <= 1
        usual = max(natural_ends[-1] + reserved, _LEAST_DEFAULT_LENGTH) if is_relative else None
        length = line_length or usual or int(positions[-1])
        ends = [int(end * length if is_relative else end) for end in positions[:2]]
        ends.append(length - reserved)
    return [max(end - start - len(_GAP), 1) for start, end in pairwise([0, *ends])] + needed[3:]


def _wrapped(row: Sequence[str], widths: Sequence[int]) -> Iterator[str]:
    """A cell that is too long for its column goes on in the next line."""
    pieces = (
        [cell[start : start + width] for start in range(0, len(cell), width)]
        for cell, width in zip(row, widths, strict=True)
    )
    for cells in zip_longest(*pieces, fillvalue=""):
        columns = zip(cells, "<<>>", widths, strict=False)
        yield _GAP.join(f"{cell:{side}{width}}" for cell, side, width in columns)


class Layout(TypedDict, total=False):
    line_length: int | None
    # Where the columns end, in characters or as fractions of `line_length`.
    positions: Sequence[float] | None
    # The names of the first and the last layer to show, or patterns for them.
    layer_range: Sequence[str] | None


def summary_lines(
    model: Layer,
    *,
    expand_nested: bool,
    show_trainable: bool,
    line_length: int | None = None,
    positions: Sequence[float] | None = None,
    layer_range: Sequence[str] | None = None,
) -> Iterator[str]:
    layers = _layers(model) if layer_range is None else _within(_layers(model), layer_range)
    rows = [row if show_trainable else row[:3] for row in (_HEADING, *_rows(layers, expand_nested))]
    needed = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths = _widths(needed, line_length, positions)
    heading, *body = (list(_wrapped(row, widths)) for row in rows)
    rule = "-" * len(heading[0])
    yield from (f'Model: "{one_line(model.name)}"', *heading, rule)
    yield from (line for lines in body for line in lines)
    yield rule
    yield f"Total params: {_count(model.weights):,}"
    yield f"Trainable params: {_count(model.trainable_weights):,}"
    yield f"Non-trainable params: {_count(model.non_trainable_weights):,}"
