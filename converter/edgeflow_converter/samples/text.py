"""Opening text in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import TextIO

from edgeflow_converter.samples.batch import SampleError

# Names of a column or an array that holds the true classes.
LABEL_NAMES = ("label", "labels", "target", "targets", "class", "y")


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        head = file.read(1 << 20)
    return path.open(encoding=_encoding(head), errors="replace")


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in head:
        for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            if head.count(0) == high_bytes.count(0) > len(high_bytes) / 2:
                return encoding
        raise SampleError(
            "it has zero bytes, so is not text; nor is it .npy, .npz, WAV or an image"
        )
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"
