"""Reading CSV and its relatives: one sample in each row."""

from __future__ import annotations

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import numerals
from edgeflow_converter.samples.batch import Batch, SampleError, Spec, describe, names_of
from edgeflow_converter.samples.text import LABEL_NAMES, open_text

Row = tuple[int, list[str]]
# A comma may also be a decimal mark, and a space may follow any of them, so those come last.
DELIMITERS = ("\t", ";", "|", ",", " ")
INDEX_NAMES = ("", "id", "index", "unnamed: 0")
_NEVER_FEATURES = {"", "unnamed: 0", "index", "label"}
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-", "?")
_ROWS_SNIFFED = 40
_ROWS_IN_A_CHUNK = 256


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    header: list[str]
    first_line: int
    text_columns: tuple[int, ...]


def rows_of(path: Path, delimiter: str) -> Iterator[Row]:
    """Line numbers and stripped cells, without empty rows, comments and empty last cells."""
    with open_text(path) as text:
        reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                cells = [cell.strip().lstrip("\ufeff") for cell in row]
                while cells and cells[-1] in ("", "\x1a"):
                    cells.pop()
                if cells and not re.match(r"#(?![A-Z/]+[!?\d]*$)|sep=|```", cells[0]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise SampleError(f"line {reader.line_num}: {error}") from None


def read_table(
    path: Path, specs: Sequence[Spec], decimal: str | None, in_pieces: bool
) -> Iterator[Batch]:
    layout = _sniff(path, _values_in_a_row(specs[0]) if len(specs) == 1 else None)
    columns, label = _columns(layout, specs)

    def body() -> Iterator[Row]:
        for line, cells in rows_of(path, layout.delimiter):
            if line >= layout.first_line and cells != layout.header:
                yield line, cells

    decimal = decimal or numerals.decimal_mark(body(), layout.delimiter)
    rows = body()
    while chunk := list(itertools.islice(rows, _ROWS_IN_A_CHUNK if in_pieces else None)):
        for line, cells in chunk:
            if len(cells) != layout.width:
                raise SampleError(
                    f"line {line} has {len(cells)} values where the others have {layout.width}"
                )
        feeds = {
            spec.name: _shaped(np.array([_numbers(row, places, decimal) for row in chunk]), spec)
            for spec, places in zip(specs, columns, strict=True)
        }
        labels = None if label is None else np.array([cells[label] for _, cells in chunk])
        yield Batch(feeds, len(chunk), labels)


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
        raise SampleError(
            f'each row has {table.shape[1]} values, but the input "{spec.name}" is {describe(spec)}'
        ) from None


def _sniff(path: Path, expected: int | None) -> _Layout:
    """The delimiter under which most rows are numbers, and where those rows begin."""
    best: tuple[tuple[int, bool, bool], str, list[Row], int] | None = None
    for delimiter in DELIMITERS:
        try:
            rows = list(itertools.islice(rows_of(path, delimiter), _ROWS_SNIFFED))
        except SampleError:
            if delimiter != ",":
                continue  # a long row is one enormous cell under the wrong delimiter
            raise
        widths = Counter(len(cells) for _, cells in rows if _mostly_numbers(cells))
        for width, count in widths.most_common(1):
            score = (count, width == expected, width > 1)
            if best is None or score > best[0]:
                best = (score, delimiter, rows, width)
    if best is None:
        raise SampleError("the file has no rows of numbers")
    _, delimiter, rows, width = best
    start = next(i for i, (_, cells) in enumerate(rows) if _starts_data(cells, width))
    if _is_numbered_header(rows[start:]):
        start += 1
    header = next((cells for _, cells in reversed(rows[:start]) if len(cells) == width), [])
    body = [cells for _, cells in rows[start:] if len(cells) == width]
    text_columns = tuple(i for i in range(width) if all(_is_text(cells[i]) for cells in body))
    return _Layout(delimiter, width, header, rows[start][0], text_columns)


def _is_text(cell: str) -> bool:
    return cell.lower() not in _MISSING and not numerals.is_number(cell)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(numerals.is_number, cells)) >= len(cells)


def _starts_data(cells: Sequence[str], width: int) -> bool:
    """Titles and headers are words. A row of numbers with a fault in it is never skipped."""
    if len(cells) == width and _mostly_numbers(cells):
        return True
    return len(cells) > 1 and any(map(numerals.is_number, cells)) and not any(map(_is_text, cells))


def _is_numbered_header(rows: Sequence[Row]) -> bool:
    """pandas names columns 0, 1, 2: told from data by its index column, or by fractions below."""
    cells = rows[0][1]
    names = cells[1:] if cells[0] == "" else cells
    if len(rows) < 2 or len(cells) < 2 or names != [str(i) for i in range(len(names))]:
        return False
    return cells[0] == "" or all(re.search("[.,]", cell) for cell in rows[1][1])


def _columns(layout: _Layout, specs: Sequence[Spec]) -> tuple[list[list[int]], int | None]:
    """The columns of each input, and that of the true classes."""
    names = [name.casefold() for name in layout.header]
    labels = [i for i, name in enumerate(names) if name in LABEL_NAMES]
    if len(specs) != 1:
        if not all(spec.name in layout.header for spec in specs):
            raise SampleError(
                f"the model has the inputs {names_of(specs)}: name a column after each, "
                "or give a file for each as INPUT=PATH"
            )
        columns = [[layout.header.index(spec.name)] for spec in specs]
        return columns, next((i for i in labels if [i] not in columns), None)
    expected = _values_in_a_row(specs[0])
    if layout.width == expected and not set(names) & (_NEVER_FEATURES - {specs[0].name}):
        return [list(range(layout.width))], None
    index = [i for i, name in enumerate(names) if name in INDEX_NAMES and (name or not i)]
    texts = [i for i in layout.text_columns if i not in index]
    # Beside a column of class names, "y" is a coordinate.
    label = next(iter([i for i in labels if names[i] != "y"] or texts or labels), None)
    kept = [i for i in range(layout.width) if i not in (*index, *texts, label)]
    if expected is not None and len(kept) != expected and names and len(kept) < layout.width:
        others = ", ".join(f'"{x}"' for i, x in enumerate(layout.header) if i not in kept)
        raise SampleError(
            f"each row has {len(kept)} values beside {others}, "
            f'but the input "{specs[0].name}" is {describe(specs[0])}'
        )
    return [kept], label
