"""Reading the names of a model's classes, and the true classes of samples."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import arrays
from edgeflow_converter.samples.batch import SampleError
from edgeflow_converter.samples.files import kind_of, split_key
from edgeflow_converter.samples.text import LABEL_NAMES, open_text

_HEADERS = (*LABEL_NAMES, "name", "names", "classes", "class_name", "class name")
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
    with open_text(path) as file:
        lines = [line for raw in file if (line := raw.strip().strip(",;\x1a").strip())]
    if lines and lines[0].startswith("sep="):
        del lines[0]
    # A header, and any title above it, ends at the last line that holds only a column's name.
    headers = [i for i, line in enumerate(lines[:5]) if _is_header(line)]
    lines = lines[headers[-1] + 1 :] if headers else lines
    numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
    numbers = [int(match[1]) for match in numbered]
    if len(lines) > 1 and len(numbered) == len(lines) == len(set(numbers)):
        first = 1 if sorted(numbers) == list(range(1, len(lines) + 1)) else 0
        return {str(int(match[1]) - first): _unquoted(match[2]) for match in numbered}
    return [_unquoted(line) for line in lines]


def _is_vocabulary(path: Path) -> bool:
    """Lines such as [PAD] begin like JSON."""
    with path.open("rb") as file:
        return re.match(rb"\[[A-Za-z]+\]\s", file.read(32)) is not None


def _is_header(line: str) -> bool:
    cells = [_unquoted(cell).casefold() for cell in re.split("[,;|\t]", line)]
    if len(cells) == 1:
        return cells[0] in _HEADERS and cells[0] not in ("y", "target")
    return len(cells) == 2 and cells[1] in _HEADERS and not cells[0].isdecimal()


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
