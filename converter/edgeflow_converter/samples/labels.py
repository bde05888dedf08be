"""Reading the names of a model's classes, and the true classes of samples."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import arrays, numerals, tables
from edgeflow_converter.samples.batch import SampleError
from edgeflow_converter.samples.files import kind_of, split_key
from edgeflow_converter.samples.text import LABEL_NAMES, open_text

_HEADERS = ("display_name", "class_name", "class name", *LABEL_NAMES, "name", "names", "classes")
_NUMBER_HEADERS = (*tables.INDEX_NAMES, "class_id", "number")
_MOST_TITLE_ROWS = 5
_NUMBERED = re.compile(r'"?(\d+)"?\s*[,;:|\t ]\s*(.+)')


def read_class_names(path: str) -> list[str]:
    """One name in each line, which may be numbered; or JSON: a list, or names by number."""
    with _reading(path):
        found = _contents(path)
        if isinstance(found, Mapping):
            found = found.get("id2label", found)
            if all(isinstance(number, int) for number in found.values()):
                found = {str(number): name for name, number in found.items()}
            if set(found) != set(map(str, range(len(found)))):
                raise SampleError(f"the classes are not numbered from 0 to {len(found) - 1}")
            found = [found[str(i)] for i in range(len(found))]
        if not isinstance(found, list | np.ndarray) or not len(found):
            raise SampleError("the file has no list of names")
        if isinstance(found, list) and None in found:
            raise SampleError(f"class {found.index(None)} has no name")
        # Keras's index of ImageNet gives each class as [code, name].
        return [str(name[-1] if isinstance(name, list) and name else name) for name in found]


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


def _contents(text: str) -> Any:
    path, key = split_key(text)
    if kind_of(path) in ("array", "json") and not _is_vocabulary(path):
        loaded = arrays.load(path)
        return arrays.member(loaded, key) if key and isinstance(loaded, Mapping) else loaded
    rows = _below_header(path) or _lines(path)
    numbers = [numerals.parse(number, ".") for number, _ in rows]
    names = [" ".join(name.split()) for _, name in rows]
    if len(rows) > 1 and None not in numbers and len(set(numbers)) == len(rows):
        first = 1 if set(numbers) == set(range(1, len(rows) + 1)) else 0
        return {f"{(n or 0) - first:.0f}": name for n, name in zip(numbers, names, strict=True)}
    return names


def _is_vocabulary(path: Path) -> bool:
    """Lines such as [PAD] begin like JSON."""
    with path.open("rb") as file:
        return re.match(rb"\[[A-Za-z]+\]\s", file.read(32)) is not None


def _below_header(path: Path) -> list[tuple[str, str]] | None:
    """Each row's number, if it has one, and name, where a header near the top names the column."""
    for delimiter in tables.DELIMITERS[:-1]:
        rows = list(tables.rows_of(path, delimiter))
        for start, (_, cells) in enumerate(rows[:_MOST_TITLE_ROWS], 1):
            header = [cell.casefold() for cell in cells]
            column = next((header.index(name) for name in _HEADERS if name in header), None)
            # Alone, "y" or "target" may well be a class.
            if column is None or header in (["y"], ["target"]) or any(map(str.isdecimal, header)):
                continue
            index = next((i for i, name in enumerate(header) if name in _NUMBER_HEADERS), None)
            for line, row in rows[start:]:
                if len(row) <= max(column, index or 0) or not row[column]:
                    raise SampleError(f'line {line} has no "{cells[column]}"')
            if not rows[start:]:
                raise SampleError("the file has only a header")
            return [("" if index is None else row[index], row[column]) for _, row in rows[start:]]
    return None


def _lines(path: Path) -> list[tuple[str, str]]:
    """Whole lines, since a name may hold commas; with their numbers if every line has one."""
    with open_text(path) as file:
        lines = [line for raw in file if (line := raw.strip().rstrip("\x1a"))]
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    if len(lines) > 1 and len({match[1] for match in numbered}) == len(lines):
        return [(match[1], _unquoted(match[2])) for match in numbered]
    return [("", _unquoted(line)) for line in lines]


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
