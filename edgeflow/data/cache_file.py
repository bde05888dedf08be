"""The file behind `Dataset.cache`.

A head (identifier, version, the pipeline's fingerprint), a record for each element, and the CRC-32C
of all that. A record is a length, that much JSON (layout, types and shapes), then the arrays.
"""

from __future__ import annotations

import glob
import json
import math
import os
import re
import struct
import sys
from collections import namedtuple
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import google_crc32c
import numpy as np

from edgeflow.core import nest
from edgeflow.data.elements import Element, Layout
from edgeflow_converter.base.atomic import atomic_path
from edgeflow_converter.ir import DType

_IDENTIFIER = b"EFCACHE\x01"  # its last byte is the version
_HEAD_BYTES = len(_IDENTIFIER) + 32
_NUMBER = struct.Struct("<I")
_BYTES_AT_ONCE = 2**20
_TYPE = re.compile(r"[<>|][biufcSU][1-9][0-9]*")


def _encoded(layout: Layout) -> object:
    if isinstance(layout, dict):
        return {"items": [[key, _encoded(item)] for key, item in layout.items()]}
    if layout is None:
        return None
    items = list(map(_encoded, layout))
    if hasattr(layout, "_fields"):
        return {
            "name": type(layout).__name__,
            "items": list(zip(layout._fields, items, strict=True)),
        }
    return items


def _decoded(layout: Any) -> Layout:
    if isinstance(layout, dict):
        items = {key: _decoded(item) for key, item in layout["items"]}
        return namedtuple(layout["name"], list(items))(**items) if "name" in layout else items
    return None if layout is None else tuple(map(_decoded, layout))


def _array_description(name: str, shape: list[int]) -> tuple[DType, list[int], int]:
    if not _TYPE.fullmatch(name) or not isinstance(shape, list):
        raise ValueError(f"there is no array {name}{shape}")
    dtype = np.dtype(name)
    np.empty([*shape, 0], dtype)  # takes no memory, and refuses what cannot be a shape
    return dtype, shape, dtype.itemsize * math.prod(shape)


@lru_cache(256)
def _description(text: bytes) -> tuple[Layout, list[tuple[DType, list[int], int]]]:
    """A layout, and each array's type, shape and length in bytes."""
    encoded, arrays = json.loads(text)
    layout = _decoded(encoded)
    if len(nest.flatten(layout)) != len(arrays):
        raise ValueError("the layout does not fit the arrays")
    return layout, [_array_description(name, shape) for name, shape in arrays]


def _lock_path(partial: Path) -> Path:
    return Path(f"{partial}.lock")


def _remove_leftovers(path: Path) -> None:
    """Removes the partial files of writers that were killed.

    A writer holds its file's lock from before the first byte until after the rename. So a file
    that has bytes and whose lock is free has no writer, while an empty one may be about to get one.
    """
    pattern = f".{glob.escape(path.name[:40])}.*.partial"
    for partial in Path(os.path.realpath(path)).parent.glob(pattern):
        with suppress(OSError):
            if partial.stat().st_size:
                with filelock.FileLock(_lock_path(partial), timeout=0):
                    partial.unlink(missing_ok=True)
                _lock_path(partial).unlink()


@contextmanager
def _new_file(path: Path) -> Iterator[BinaryIO]:
    """A partial file for this writer alone, so that any number of them can run at once."""
    _remove_leftovers(path)
    # The outer block releases the lock only after the inner one has renamed the file.
    with ExitStack() as locked, atomic_path(path) as partial:
        locked.callback(_lock_path(partial).unlink, missing_ok=True)
        locked.enter_context(filelock.FileLock(_lock_path(partial), thread_local=False))
        with partial.open("wb") as file:
            yield file


def _record(element: Element) -> bytes:
    arrays = list(map(np.asarray, element.leaves))
    types = [(x.dtype.str, x.shape) for x in arrays]
    text = json.dumps([_encoded(element.layout), types]).encode()
    return b"".join([_NUMBER.pack(len(text)), text, *(x.tobytes() for x in arrays)])


def writing(path: Path, fingerprint: bytes, elements: Iterator[Element]) -> Iterator[Element]:
    """The elements, passed on as they are stored. The file appears only if they all were."""
    head = _IDENTIFIER + fingerprint
    checksum = google_crc32c.Checksum(head)
    with _new_file(path) as file:
        file.write(head)
        file.flush()  # from here on, a kill leaves a file that the next writer removes
        for element in elements:
            record = _record(element)
            checksum.update(record)
            file.write(record)
            yield element
        file.write(checksum.digest())


def flaw(file: BinaryIO, fingerprint: bytes) -> str | None:
    """Why this file cannot serve a pipeline, after reading it through; None if it can."""
    head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES or not head.startswith(_IDENTIFIER):
        return "is damaged, or of another version"
    if not head.endswith(fingerprint):
        return "was made by another pipeline or from other data"
    checksum, left = google_crc32c.Checksum(head), os.fstat(file.fileno()).st_size - len(head)
    for remaining in range(left - _NUMBER.size, 0, -_BYTES_AT_ONCE):
        checksum.update(file.read(min(remaining, _BYTES_AT_ONCE)))
    if file.read() != checksum.digest():
        return "is cut or damaged"
    try:
        next(reading(file, start=sys.maxsize), None)
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        return "is damaged"
    return None


def reading(file: BinaryIO, start: int) -> Iterator[Element]:
    """The elements from `start` on, of a file that has no flaw."""
    left = os.fstat(file.fileno()).st_size - _NUMBER.size - file.seek(_HEAD_BYTES)
    while left:
        (length,) = _NUMBER.unpack(file.read(_NUMBER.size))
        layout, arrays = _description(file.read(min(length, left)))
        stored = sum(size for _, _, size in arrays)
        left -= _NUMBER.size + length + stored
        if left < 0:
            raise ValueError("a record runs past the end of the cache")
        if start:
            start -= 1
            file.seek(stored, os.SEEK_CUR)
        else:
            leaves = [np.frombuffer(file.read(n), t).reshape(shape) for t, shape, n in arrays]
            yield Element(layout, leaves)
