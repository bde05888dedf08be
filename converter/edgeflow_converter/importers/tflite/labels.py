"""Class names, which TFLite's metadata tools append to a model as a zip archive."""

from __future__ import annotations

import io
import zipfile
import zlib
from mmap import mmap

_MOST_BYTES = 2**24
_END_OF_ARCHIVE = b"PK\x05\x06"
_END_RECORD_BYTES = 22


def appended_labels(content: bytes | mmap) -> list[str]:
    """The lines of the first file that is named for labels; none if that cannot be read."""
    if bytes(content[-_END_RECORD_BYTES:][:4]) != _END_OF_ARCHIVE:
        return []
    try:
        with zipfile.ZipFile(io.BytesIO(content[-_MOST_BYTES:])) as archive:
            for name in archive.namelist():
                if "label" in name.lower() and name.lower().endswith(".txt"):
                    with archive.open(name) as file:
                        return file.read(_MOST_BYTES).decode("utf-8-sig").rstrip().splitlines()
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        pass
    return []
