"""The two sections of a .eflow file, and the trailer that measures and checks them."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import BinaryIO

import google_crc32c
import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array

IDENTIFIER = b"EFLW"
FORMAT_VERSION = 1
ALIGNMENT = 64
# A node refers to a value by its number, to constant i by FIRST_CONSTANT - i, and else by LEFT_OUT.
LEFT_OUT = -1
FIRST_CONSTANT = -2
_TRAILER = struct.Struct("<QQIII4s")
_CHECKED_AT_ONCE = 1 << 24
_HUGE_PAGE = 1 << 21


class _PageWriter:
    """Passes bytes on to a file in whole huge pages, and what is left when it is flushed.

    Linux caches a file in the pieces that it was written in, and maps large ones much faster.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._page = bytearray()

    def write(self, piece: bytes) -> None:
        rest = memoryview(piece)
        while rest:
            room = _HUGE_PAGE - len(self._page)
            self._page += rest[:room]
            rest = rest[room:]
            if len(self._page) == _HUGE_PAGE:
                self.flush()

    def flush(self) -> None:
        self._file.write(self._page)
        self._page = bytearray()


def _write_section(file: _PageWriter, pieces: Iterable[bytes], spare: int) -> tuple[int, int]:
    size = checksum = 0

    def write(piece: bytes) -> None:
        nonlocal size, checksum
        file.write(piece)
        size, checksum = size + len(piece), google_crc32c.extend(checksum, piece)

    for piece in pieces:
        write(piece)
    write(bytes(-size % ALIGNMENT + spare))
    return size, checksum


def write_sections(file: BinaryIO, graph: bytes, weights: Iterable[bytes]) -> None:
    pages = _PageWriter(file)
    graph_size, graph_crc = _write_section(pages, [graph], spare=0)
    weights_size, weights_crc = _write_section(pages, weights, spare=ALIGNMENT)
    pages.write(
        _TRAILER.pack(graph_size, weights_size, graph_crc, weights_crc, FORMAT_VERSION, IDENTIFIER)
    )
    pages.flush()


def _checksum(section: Array) -> int:
    checksum = 0
    for start in range(0, len(section), _CHECKED_AT_ONCE):
        piece = section[start : start + _CHECKED_AT_ONCE]
        checksum = google_crc32c.extend(checksum, piece.tobytes())
    return checksum


def read_sections(contents: Array, *, check_weights: bool = True) -> tuple[bytes, Array]:
    """The graph and the weights of a file's bytes, checked against their checksums."""
    if contents[4:8].tobytes() != IDENTIFIER:
        raise ConversionError("it is not a .eflow file")
    trailer = contents[-_TRAILER.size :].tobytes().rjust(_TRAILER.size)
    graph_size, weights_size, graph_crc, weights_crc, version, mark = _TRAILER.unpack(trailer)
    if mark != IDENTIFIER or graph_size + weights_size + _TRAILER.size != len(contents):
        raise ConversionError("it is damaged or cut short; copy it again")
    if version != FORMAT_VERSION:
        raise ConversionError(
            f"it has format version {version}, and this edgeflow reads version {FORMAT_VERSION}; "
            "upgrade edgeflow"
        )
    graph, weights = np.split(contents[: -_TRAILER.size], [graph_size])
    if _checksum(graph) != graph_crc:
        raise ConversionError("it is damaged: the checksum of its graph is wrong")
    if check_weights and _checksum(weights) != weights_crc:
        raise ConversionError("it is damaged: the checksum of its weights is wrong")
    return graph.tobytes(), weights
