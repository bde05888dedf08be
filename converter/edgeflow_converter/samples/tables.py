"""Reading CSV and its relatives: one sample in each row."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import numerals, text
from edgeflow_converter.samples.batch import (
    LABEL_NAMES,
    Batch,
    SampleError,
    Spec,
    describe,
    names_of,
    warn_about,
)
from edgeflow_converter.samples.table_layout import Layout, find_layout
from edgeflow_converter.samples.text import Row

DELIMITERS = ("\t", ";", "|", ",")
INDEX_NAMES = ("", "#", "id", "index", "unnamed: 0")
_NEVER_FEATURES = {"", "unnamed: 0", "index", "label"}
_SUMMARY_NAMES = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average"}
_ROWS_IN_THE_HEAD = 40
_ROWS_IN_A_CHUNK = 256
# From here on, a float64 no longer holds every integer.
_LARGEST_EXACT_FLOAT = 2**53


@dataclass(frozen=True)
class _Columns:
    """The places of each input's columns, and of the true classes."""

    of_inputs: list[list[int]]
    label: int | None


def read_table(
    path: Path, specs: Sequence[Spec], decimal: str | None, in_pieces: bool
) -> Iterator[Batch]:
    with text.open_text(path) as file:
        delimiter = _delimiter(file, specs, decimal)
        filled = (row for row in text.rows_of(file, delimiter) if any(row.cells))
        known_names = {*INDEX_NAMES, *LABEL_NAMES, "name", *(x.name.casefold() for x in specs)}
        layout = find_layout(list(itertools.islice(filled, _ROWS_IN_THE_HEAD)), known_names)
        for doubt in layout.doubts:
            warn_about(path, doubt)
        columns = _by_name(layout, specs) if len(specs) != 1 else _in_order(path, layout, specs[0])

        def body() -> Iterator[Row]:
            return filter(layout.is_data, text.rows_of(file, delimiter))

        places = [place for each in columns.of_inputs for place in each]
        decimal = decimal or numerals.decimal_mark(body(), places, delimiter)
        rows = _checked(path, body(), layout)
        while chunk := list(itertools.islice(rows, _ROWS_IN_A_CHUNK if in_pieces else None)):
            feeds = {
                spec.name: _shaped(_values(chunk, own, decimal, spec), spec)
                for spec, own in zip(specs, columns.of_inputs, strict=True)
            }
            labels = None
            if columns.label is not None:
                labels = np.array([row.cells[columns.label] for row in chunk])
            yield Batch(feeds, len(chunk), labels)


def _delimiter(file: TextIO, specs: Sequence[Spec], decimal: str | None) -> str:
    candidates = [*DELIMITERS, " "]
    if decimal == "," and len(specs) == 1 and _values_in_a_row(specs[0]) == 1:
        candidates.remove(",")
    lines = (line for line in text.lines_of(file) if line.strip() and not line.startswith("# "))
    return text.find_delimiter(lines, candidates)


def _checked(path: Path, rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    """The rows that are not empty, each with a cell for every column."""
    empty_line, has_warned = None, False
    for line, cells in rows:
        if not any(cells):
            # This is also how a sample is written whose values are all missing.
            if len(cells) == layout.width or layout.width == 1:
                empty_line = empty_line or line
            continue
        if empty_line and not has_warned:
            warn_about(path, f"rows without values are skipped, the first in line {empty_line}")
            has_warned = True
        if cells[0].casefold().rstrip(":") in _SUMMARY_NAMES:
            warn_about(path, f'line {line} is read as a sample, although it begins "{cells[0]}"')
        # Empty cells at the end of a row may be left off, or added.
        absent = set(range(len(cells), layout.width))
        if absent - set(layout.text_columns) or any(cells[layout.width :]):
            raise SampleError(
                f"line {line} has {len(cells)} values where the others have {layout.width}"
            )
        yield Row(line, cells + [""] * (layout.width - len(cells)))


def _values(rows: Sequence[Row], places: Sequence[int], decimal: str, spec: Spec) -> Array:
    table = np.array([_numbers(row, places, decimal) for row in rows])
    for index, column in np.argwhere(np.isinf(table)):
        line, cells = rows[index]
        if "inf" not in (cell := cells[places[column]]).lower():
            raise SampleError(f'line {line}, column {places[column] + 1}: "{cell}" is too large')
    is_wide_integer = spec.dtype.kind in "iu" and spec.dtype.itemsize == 8
    if is_wide_integer and (np.abs(table) >= _LARGEST_EXACT_FLOAT).any():
        return np.array([_integers(row, places, decimal, spec) for row in rows], spec.dtype)
    return table


def _numbers(row: Row, places: Sequence[int], decimal: str) -> list[float]:
    line, cells = row
    if decimal == "." and "_" not in "".join(cells):
        with suppress(ValueError):  # ten times as quick, for the usual file
            return [float(cells[place]) for place in places]
    values = []
    for place in places:
        if (value := numerals.parse(cells[place], decimal)) is None:
            fault = f'"{cells[place]}" is not a number' if cells[place] else "the cell is empty"
            if numerals.is_number(cells[place]):
                fault += f' in a file whose decimal mark is "{decimal}"'
            raise SampleError(f"line {line}, column {place + 1}: {fault}")
        values.append(value)
    return values


def _integers(row: Row, places: Sequence[int], decimal: str, spec: Spec) -> list[int]:
    limits = np.iinfo(spec.dtype)
    values = []
    for place in places:
        value = numerals.parse_integer(row.cells[place], decimal)
        if value is None or not limits.min <= value <= limits.max:
            raise SampleError(
                f'line {row.line}, column {place + 1}: "{row.cells[place]}" '
                f"is not a value of {spec.dtype.name}"
            )
        values.append(value)
    return values


def _row_shape(spec: Spec) -> Sequence[int | str | None]:
    return spec.shape[1:] if len(spec.shape) > 1 else spec.shape


def _values_in_a_row(spec: Spec) -> int | None:
    sizes = [size for size in _row_shape(spec) if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(_row_shape(spec)) else None


def _shaped(table: Array, spec: Spec) -> Array:
    shape = [size if isinstance(size, int) else -1 for size in _row_shape(spec)]
    try:
        return table.reshape(len(table), *shape)
    except ValueError:
        message = (
            f'each row has {table.shape[1]} values, but the input "{spec.name}" is {describe(spec)}'
        )
        if table.shape[1] == 2 and _values_in_a_row(spec) == 1:
            message += "; if a comma marks the decimals, give --decimal comma"
        raise SampleError(message) from None


def _by_name(layout: Layout, specs: Sequence[Spec]) -> _Columns:
    """For a model with several inputs, each of which takes the column of its name."""
    for spec in specs:
        if layout.header.count(spec.name) > 1:
            raise SampleError(f'there are several columns named "{spec.name}"')
        if spec.name not in layout.header:
            raise SampleError(
                f"the model has the inputs {names_of(specs)}: name a column after each, "
                "or give a file for each as INPUT=PATH"
            )
    of_inputs = [[layout.header.index(spec.name)] for spec in specs]
    labels = [place for place in _named(layout, LABEL_NAMES) if [place] not in of_inputs]
    return _Columns(of_inputs, labels[0] if labels else None)


def _in_order(path: Path, layout: Layout, spec: Spec) -> _Columns:
    """For a model with one input, which takes every column but the index, the label and text."""
    expected = _values_in_a_row(spec)
    everything = list(range(layout.width))
    if layout.width == expected and not _named(layout, _NEVER_FEATURES - {spec.name}):
        if suspects := _named(layout, {"id", *LABEL_NAMES} - {"y", spec.name}):
            warn_about(path, f"the model takes every column, so {_listed(layout, suspects)} too")
        return _Columns([everything], None)

    # An empty name is that of pandas's index only in the first column.
    index = [place for place in _named(layout, INDEX_NAMES) if layout.header[place] or place == 0]
    texts = [place for place in layout.text_columns if place not in index]
    numbers = [place for place in everything if place not in (*index, *texts)]
    label = _label_column(
        layout, [x for x in texts if x not in layout.empty_columns], numbers, expected
    )
    kept = [place for place in numbers if place != label]
    left_out = [x for x in everything if x not in kept and x not in layout.empty_columns]
    if left_out and expected is None:
        warn_about(
            path, f"the input's width is free, and it does not get {_listed(layout, left_out)}"
        )
    elif left_out and len(kept) != expected:
        raise SampleError(
            f"each row has {len(kept)} values beside {_listed(layout, left_out)}, "
            f'but the input "{spec.name}" is {describe(spec)}'
        )
    return _Columns([kept], label)


def _label_column(
    layout: Layout, texts: Sequence[int], numbers: Sequence[int], expected: int | None
) -> int | None:
    if named := _named(layout, set(LABEL_NAMES) - {"y"}):
        return named[0]
    # "y" may also be a coordinate, and is one if the model has room for it.
    for place in _named(layout, ["y"]):
        has_room = len(numbers) == expected if expected else texts or _named(layout, ["x"])
        if place in texts or not has_room:
            return place
    return texts[0] if len(texts) == 1 else None


def _named(layout: Layout, names: Collection[str]) -> list[int]:
    return [place for place, name in enumerate(layout.header) if name.casefold() in names]


def _listed(layout: Layout, places: Sequence[int]) -> str:
    names = layout.header or [""] * layout.width
    return ", ".join(f'"{names[x]}"' if names[x] else f"column {x + 1}" for x in places)
