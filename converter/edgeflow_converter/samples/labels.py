"""Reading the names of a model's classes, and the true classes of samples."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import arrays, numerals, tables, text
from edgeflow_converter.samples.batch import LABEL_NAMES, SampleError, warn_about
from edgeflow_converter.samples.files import kind_of, split_key

_HEADERS = ("display_name", "class_name", "class name", *LABEL_NAMES, "name", "names", "classes")
_HEADER_WORD = re.compile(rf"\b({'|'.join(_HEADERS)})\b", re.IGNORECASE)
_NUMBER_HEADERS = (*tables.INDEX_NAMES, "class_id", "number")
_MOST_TITLE_ROWS = 5
_NUMBERED = re.compile(r'"?(\d+)"?\s*[,;:|\t ]\s*(.+)')


class _Entry(NamedTuple):
    number: str  # empty if the file gives none
    name: str


def read_class_names(path: str) -> list[str]:
    """One name in each line, which may be numbered; or JSON: a list, or names by number."""
    with _reading(path):
        found = _contents(path)
        if isinstance(found, Mapping):
            found = found.get("id2label", found)
        if isinstance(found, Mapping):
            found = _in_numbered_order(found)
        if not isinstance(found, list | np.ndarray) or not len(found):
            raise SampleError("the file has no list of names")
        if isinstance(found, list) and None in found:
            raise SampleError(f"class {found.index(None)} has no name")
        # Keras's index of ImageNet gives each class as [code, name].
        return [str(name[-1] if isinstance(name, list) and name else name) for name in found]


def _in_numbered_order(classes: Mapping[str, arrays.Contents]) -> list[arrays.Contents]:
    """From names by number, or from numbers by name."""
    if all(isinstance(number, int) for number in classes.values()):
        by_number: Mapping[str, arrays.Contents] = {str(n): name for name, n in classes.items()}
    else:
        by_number = classes
    numbers = [str(number) for number in range(len(classes))]
    if set(by_number) != set(numbers):
        raise SampleError(f"the classes are not numbered from 0 to {len(classes) - 1}")
    return [by_number[number] for number in numbers]


def read_labels(path: str) -> Array:
    """Each sample's class, as a number, a name or a one-hot row."""
    with _reading(path):
        found = _contents(path)
        if isinstance(found, Mapping):
            keys = [key for key in found if key in LABEL_NAMES] or list(found)
            if all(key.isdecimal() for key in keys):
                return np.asarray([found[key] for key in sorted(keys, key=int)])
            if len(keys) != 1:
                raise SampleError("say which array holds the labels, as FILE:ARRAY")
            found = arrays.member(found, keys[0])
        try:
            return np.asarray(found)
        except ValueError:
            raise SampleError("the labels have different lengths") from None


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except SampleError as error:
        raise SampleError(f"{path}: {error}") from None
    except OSError as error:
        raise SampleError(f"{path}: {error.strerror or error}") from None


def _contents(address: str) -> arrays.Contents:
    path, key = split_key(address)
    if kind_of(path) in ("array", "json"):
        loaded = arrays.load(path)
        return arrays.member(loaded, key) if key and isinstance(loaded, Mapping) else loaded
    with text.open_text(path) as file:
        entries = _below_header(path, file) or _whole_lines(path, file)
        names = [" ".join(entry.name.split()) for entry in entries]
        if file.encoding == "cp1252" and not all(map(str.isascii, names)):
            warn_about(path, "it is read as Windows-1252; if names look wrong, save it as UTF-8")
    numbers = [numerals.parse_integer(entry.number, ".") for entry in entries]
    by_number = {n: name for n, name in zip(numbers, names, strict=True) if n is not None}
    if len(names) < 2 or len(by_number) < len(names):
        return list(names)
    first = 1 if set(by_number) == set(range(1, len(names) + 1)) else 0
    return {str(number - first): name for number, name in by_number.items()}


def _below_header(path: Path, file: TextIO) -> list[_Entry] | None:
    """The entries of a table, if a header near its top names their column."""
    top = "".join(itertools.islice(filter(str.strip, text.lines_of(file)), _MOST_TITLE_ROWS))
    if not _HEADER_WORD.search(top):
        return None
    delimiter = text.find_delimiter(filter(str.strip, text.lines_of(file)), tables.DELIMITERS)
    rows = [row for row in text.rows_of(file, delimiter) if any(row.cells)]
    for start, (header_line, cells) in enumerate(rows[:_MOST_TITLE_ROWS], 1):
        header = [cell.casefold() for cell in cells]
        column = next((header.index(name) for name in _HEADERS if name in header), None)
        # Alone, "y" or "target" may well be a class.
        if column is None or header in (["y"], ["target"]) or any(map(str.isdecimal, header)):
            continue
        if len(header) == 1:
            if start > 1:
                warn_about(path, f'"{cells[0]}" in line {header_line} is taken for a header')
            return _whole_lines(path, file, below=header_line)
        index = next((i for i, name in enumerate(header) if name in _NUMBER_HEADERS), None)
        body = [row for row in rows[start:] if row.cells != cells]
        if not body:
            raise SampleError("the file has only a header")
        entries = []
        for line, row in body:
            if len(row) <= max(column, index or 0) or not row[column]:
                raise SampleError(f'line {line} has no "{cells[column]}"')
            if any(row[len(header) :]):
                raise SampleError(f"line {line} has more cells than the header")
            entries.append(_Entry("" if index is None else row[index], row[column]))
        return entries
    return None


def _whole_lines(path: Path, file: TextIO, below: int = 0) -> list[_Entry]:
    """Lines are not split, since a name may hold commas. Numbers count if every line has one."""
    every_line = [text.stripped(line) for line in text.lines_of(file)][below:]
    lines = list(filter(None, every_line))
    if not lines:
        raise SampleError("the file has only a header" if below else "the file is empty")
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(lines) > 1 and len({match[1] for match in numbered}) == len(lines):
        return [_Entry(match[1], _unquoted(match[2])) for match in numbered]
    if not all(every_line[: len(lines)]):
        first_blank = below + every_line.index("") + 1
        warn_about(path, f"blank lines are not counted, and the first is line {first_blank}")
    return [_Entry("", _unquoted(line)) for line in lines]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
