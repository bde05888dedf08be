"""Class names, which TFLite's metadata tools append to a model as a zip archive."""

from __future__ import annotations

import io
import zipfile
import zlib
from mmap import mmap

_MOST_BYTES = 2**24
_END_OF_ARCHIVE = b"PK\x05\x06"
_END_RECORD_BYTES = 22


def _first_named_for_labels(names: list[str]) -> str:
    return next((x for x in names if "label" in x.lower() and x.lower().endswith(".txt")), "")


def appended_labels(content: bytes | mmap, wanted: str | None = None) -> list[str]:
    """The lines of that file, or else of the first that is named for labels; none if unreadable."""
    if bytes(content[-_END_RECORD_BYTES:][:4]) != _END_OF_ARCHIVE:
        return []
    try:
        with zipfile.ZipFile(io.BytesIO(content[-_MOST_BYTES:])) as archive:
            name = wanted or _first_named_for_labels(archive.namelist())
            with archive.open(name) as file:
                return file.read(_MOST_BYTES).decode("utf-8-sig").rstrip().splitlines()
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError):
        return []
