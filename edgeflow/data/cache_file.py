"""The file behind `Dataset.cache`.

A head (identifier, version, the pipeline's fingerprint), a record for each element, and the CRC-32C
of all that. A record is a length, that much JSON (layout, types and shapes), then the arrays.
A string tensor is stored as the lengths of its strings, as uint64, and then their bytes. Its type
is "O" and the number of bytes of all that.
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
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO

import filelock
import google_crc32c
import numpy as np

from edgeflow.core import nest
from edgeflow.core.shapes import STRING
from edgeflow.data.elements import Element, Layout
from edgeflow_converter.base.atomic import atomic_path
from edgeflow_converter.ir import Array, DType

_IDENTIFIER = b"EFCACHE\x01"  # its last byte is the version
_HEAD_BYTES = len(_IDENTIFIER) + 32
_NUMBER = struct.Struct("<I")
_LENGTH = np.dtype("<u8")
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
    if re.fullmatch("O[0-9]+", name) and isinstance(shape, list):
        np.empty([*shape, 0], object)
        if int(name[1:]) < _LENGTH.itemsize * math.prod(shape):
            raise ValueError("the strings' lengths are missing")
        return STRING, shape, int(name[1:])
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


def _bytes_of(array: Array) -> bytes:
    if array.dtype != STRING:
        return array.tobytes()
    return b"".join([np.fromiter(map(len, array.flat), _LENGTH).tobytes(), *array.flat])


def _array_of(stored: bytes, dtype: DType, shape: list[int]) -> Array:
    if dtype != STRING:
        return np.frombuffer(stored, dtype).reshape(shape)
    lengths = np.frombuffer(stored, _LENGTH, math.prod(shape))
    bounds = accumulate(lengths.tolist(), initial=lengths.nbytes)
    return np.array([stored[start:end] for start, end in pairwise(bounds)], object).reshape(shape)


def _record(element: Element) -> bytes:
    if not all(isinstance(leaf, np.ndarray | np.generic) for leaf in element.leaves):
        raise TypeError("a file cannot cache windows: flatten them first, with flat_map")
    arrays = list(map(np.asarray, element.leaves))
    contents = list(map(_bytes_of, arrays))
    types = [
        (f"O{len(stored)}" if x.dtype == STRING else x.dtype.str, x.shape)
        for x, stored in zip(arrays, contents, strict=True)
    ]
    text = json.dumps([_encoded(element.layout), types]).encode()
    return b"".join([_NUMBER.pack(len(text)), text, *contents])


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
            leaves = [_array_of(file.read(n), t, shape) for t, shape, n in arrays]
            yield Element(layout, leaves)
