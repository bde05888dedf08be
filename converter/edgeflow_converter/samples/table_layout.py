"""Where a table's header and data are, and which of its columns hold text.

    Measurements, May 2024      a title, which is skipped
    name,length,weight          the header
    ,cm,kg                      units, which are skipped with a warning
    Anna,170,61                 the first row of data, whose first column is text

A row that may be data is never skipped in silence: it is read, and a fault in it is an error.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from edgeflow_converter.samples import numerals
from edgeflow_converter.samples.batch import SampleError
from edgeflow_converter.samples.text import Row

_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "-", "?")
# Such as #DIV/0! and #NAME?. These stand for missing numbers, and begin no comment.
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/]+[!?\d]*")
_COMMENT_MARKS = ("#", "sep=", "```")
# Years and wavelengths, the numbers that commonly name columns, are at least this.
_LEAST_NUMERIC_NAME = 100
# This many numbers are seldom in order by chance.
_SURE_SERIES = 5


@dataclass(frozen=True)
class Layout:
    width: int
    header: list[str]
    first_line: int
    # Columns without a number, and those of them that have no text or name either.
    text_columns: list[int]
    empty_columns: list[int]
    # What the user should hear about the rows around the header.
    doubts: list[str]

    def is_data(self, row: Row) -> bool:
        if row.line < self.first_line or row.cells == self.header:
            return False
        # "#1 Anna,170,61" has a name that only begins like a comment.
        named = 0 in self.text_columns and len(row.cells) == self.width and _has_number(row.cells)
        return named or not (row.cells and _is_comment(row.cells[0]))


def _is_comment(text: str) -> bool:
    return text.startswith(_COMMENT_MARKS) and not _SPREADSHEET_ERROR.fullmatch(text)


def find_layout(head: Sequence[Row], known_names: Collection[str]) -> Layout:
    """From the first rows that are not empty. `known_names` mark a row as the header."""
    width, numeric = _typical_row(head)
    rows = [row for row in head if not _is_remark(row.cells, width, numeric)]
    start = _first_data_row(rows, width, numeric)
    has_numeric_header = _is_numeric_header(rows[start:], known_names)
    if has_numeric_header:
        start += 1
    above = rows[:start]
    body = [row.cells for row in rows[start:] if len(row.cells) == width]
    if not body:
        raise SampleError("the file has no rows of numbers")

    full_rows = [row for row in above if _is_full(row.cells, width, numeric)]
    recognised = [row for row in full_rows if _has_known_name(row.cells, known_names)]
    header = next(iter(recognised or full_rows), None)
    doubts = [
        f"line {row.line} is skipped, as neither the header nor data"
        for row in above
        if row != header and (row in full_rows or (_has_number(row.cells) and not header))
    ]
    if header and _has_number(header.cells) and not (recognised or has_numeric_header):
        doubts.append(f"line {header.line} is taken for the header, although it has numbers")
    if not header and _may_name_columns(body):
        doubts.append(
            f"line {rows[start].line} is read as data; if its numbers name the columns, delete it"
        )

    names = header.cells if header else []
    columns = list(zip(*body, strict=True))
    texts = [place for place, cells in enumerate(columns) if not _has_number(cells)]
    return Layout(
        width=width,
        header=names,
        first_line=above[-1].line + 1 if above else 1,
        text_columns=texts,
        empty_columns=[x for x in texts if not any(columns[x]) and not (names and names[x])],
        doubts=doubts,
    )


def _typical_row(head: Sequence[Row]) -> tuple[int, list[int]]:
    """The width of most rows that have numbers, and the columns where most of those have one."""
    with_numbers = [row.cells for row in head if _has_number(row.cells)]
    typical = [cells for cells in with_numbers if not _is_comment(cells[0])] or with_numbers
    if not typical:
        raise SampleError("the file has no rows of numbers")
    # Of equally common widths the later wins, since titles come first.
    width = Counter(map(len, reversed(typical))).most_common(1)[0][0]
    columns = zip(*(cells for cells in typical if len(cells) == width), strict=True)
    return width, [
        place
        for place, cells in enumerate(columns)
        if 2 * sum(map(numerals.is_number, cells)) >= len(cells)
    ]


def _is_text(cell: str) -> bool:
    is_missing = cell.lower() in _MISSING or _SPREADSHEET_ERROR.fullmatch(cell)
    return not is_missing and not numerals.is_number(cell)


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(numerals.is_number, cells))


def _has_known_name(cells: Sequence[str], known_names: Collection[str]) -> bool:
    return any(cell and cell.casefold() in known_names for cell in cells)


def _is_remark(cells: Sequence[str], width: int, numeric: Sequence[int]) -> bool:
    """A comment, and not a row or a header whose first cell only begins like one."""
    if not _is_comment(cells[0]):
        return False
    return len(cells) != width or not (cells[0] == "#" or (0 not in numeric and _has_number(cells)))


def _is_full(cells: Sequence[str], width: int, numeric: Sequence[int]) -> bool:
    """Whether it has a cell above every column of numbers, but for an unnamed index."""
    return len(cells) == width and all(cells[place] for place in numeric if place > 0)


def _first_data_row(rows: Sequence[Row], width: int, numeric: Sequence[int]) -> int:
    """Below a header, any number marks data. Until then, words may make a title or a header."""
    below_header = False
    for index, (_, cells) in enumerate(rows):
        full = _is_full(cells, width, numeric)
        judged = [cells[place] for place in numeric] if len(cells) == width else cells
        numbers, words = sum(map(numerals.is_number, judged)), sum(map(_is_text, judged))
        if full and not words:
            return index
        if numbers and (below_header or (numbers >= words if full else not words)):
            return index
        below_header = below_header or full
    return len(rows)


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether these are pandas's default names 0, 1, 2, perhaps after the index's empty one."""
    names = list(cells[1:] if cells[0] == "" else cells)
    return len(cells) > 1 and names == [str(place) for place in range(len(names))]


def _is_numeric_header(rows: Sequence[Row], known_names: Collection[str]) -> bool:
    """Whether a first row of numbers is surely a header: "0,1,2" or "name,400,500"."""
    if len(rows) < 2:
        return False
    first, second = rows[0].cells, rows[1].cells
    if _counts_up(first):
        return first[0] == "" or all(map(_has_fraction, second))
    # "y" is as likely to mean yes.
    return _has_known_name([cell for cell in first if len(cell) > 1], known_names)


def _has_fraction(cell: str) -> bool:
    return numerals.is_number(cell) and ("." in cell or "," in cell)


def _may_name_columns(body: Sequence[Sequence[str]]) -> bool:
    """Whether the first row's numbers run in order, and stand out as years or wavelengths do."""
    names = [number for cell in body[0] if (number := numerals.parse(cell, ".")) is not None]
    if len(body) < 2 or len(names) < 2:
        return False
    steps = [after - before for before, after in itertools.pairwise(names)]
    is_even = len(set(steps)) == 1 and (len(steps) > 1 or steps == [1])
    is_series = (min(steps) > 0 or max(steps) < 0) and (is_even or len(names) >= _SURE_SERIES)
    is_whole = not any(map(_has_fraction, body[0]))
    fractions_follow = any(map(_has_fraction, body[1]))
    return is_series and (min(names) >= _LEAST_NUMERIC_NAME or (is_whole and fractions_follow))
