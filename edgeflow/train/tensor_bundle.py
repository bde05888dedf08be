"""Reading TensorFlow's checkpoints: PREFIX.index describes what lies in PREFIX.data-*-of-*."""

from __future__ import annotations

import math
import os
import struct
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow.train.entries import TYPES, UNKNOWN_TYPE, ElementType, Entry, numbers_in, read_span
from edgeflow.train.sorted_table import masked_checksum, message_fields, table_items, varints
from edgeflow_converter.ir import Array

INDEX_SUFFIX = ".index"
_TYPES = {type.number: type for type in TYPES}
_WHOLE_AXIS = -1


def _last(fields: dict[int, list[Any]], number: int, default: int = 0) -> int:
    """Of an integer field that occurs several times, protobuf takes the last."""
    return fields[number][-1] if fields[number] else default


@dataclass(frozen=True)
class _Record:
    """A BundleEntryProto. A partitioned variable has `slices`: (start, length) on each axis."""

    type: ElementType
    shape: tuple[int, ...]
    shard: int
    offset: int
    size: int
    checksum: int
    slices: list[list[tuple[int, int]]]

    @classmethod
    def parse(cls, content: bytes) -> _Record:
        fields = message_fields(content)
        axes = map(message_fields, message_fields(fields[2][-1] if fields[2] else b"")[2])
        parts = (map(message_fields, message_fields(part)[1]) for part in fields[7])
        return cls(
            _TYPES.get(_last(fields, 1), UNKNOWN_TYPE),
            tuple(_last(axis, 1) for axis in axes),
            shard=_last(fields, 3),
            offset=_last(fields, 4),
            size=_last(fields, 5),
            checksum=_last(fields, 6),
            slices=[[(_last(x, 1), _last(x, 2, _WHOLE_AXIS)) for x in part] for part in parts],
        )


def _ordered(number: int) -> bytes:
    """A signed number in TensorFlow's OrderedCode, whose bytes sort as the numbers do.

    It is big-endian two's complement, with one leading bit flipped for each of its bytes.
    """
    count = max(number, ~number).bit_length() // 7 + 1
    length_bits = (2**count - 1) << (7 * count)
    return ((number % 256**count) ^ length_bits).to_bytes(count, "big")


def _slice_key(name: bytes, extents: list[tuple[int, int]]) -> bytes:
    """It starts with a zero byte, which no name does. Names are UTF-8, so nothing is escaped."""
    rank = bytes([1, len(extents)]) if extents else b"\0"
    return b"\0" + name + b"\0\1" + rank + b"".join(_ordered(n) for pair in extents for n in pair)


def _strings(content: bytes, shape: tuple[int, ...]) -> tuple[Array, bytes]:
    """Lengths, their checksum, then the text. The entry's checksum takes the lengths as uint32."""
    lengths, position = varints(content, 0, math.prod(shape))
    ends = pairwise(accumulate(lengths, initial=position + 4))
    strings = np.array([content[start:end] for start, end in ends], object).reshape(shape)
    return strings, struct.pack(f"<{len(lengths)}I", *lengths) + content[position:]


class _Bundle:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.items = table_items(Path(prefix + INDEX_SUFFIX).read_bytes())
        header = message_fields(self.items.pop(b""))
        self.shards = _last(header, 1)
        if _last(header, 2):
            raise ValueError("it is big-endian")

    def _path(self, record: _Record) -> str:
        return f"{self.prefix}.data-{record.shard:05}-of-{self.shards:05}"

    def _stored(self, record: _Record) -> Array:
        checked = content = read_span(self._path(record), record.offset, record.size)
        if record.type.name == "string":
            array, checked = _strings(content, record.shape)
        else:
            array = numbers_in(content, record.type, record.shape)
        if masked_checksum(checked) != record.checksum:
            raise ValueError(f"its bytes in {self._path(record)} are damaged")
        return array

    def read(self, name: bytes, record: _Record) -> Array:
        if not record.slices:
            return self._stored(record)
        parts = [_Record.parse(self.items[_slice_key(name, x)]) for x in record.slices]
        stored = sum(os.path.getsize(path) for path in set(map(self._path, parts)))
        if not sum(math.prod(part.shape) for part in parts) == math.prod(record.shape) <= stored:
            raise ValueError("some of its parts are missing or cut short")
        whole = np.zeros(record.shape, record.type.dtype)
        for extents, part in zip(record.slices, parts, strict=True):
            place = (slice(at, None if n == _WHOLE_AXIS else at + n) for at, n in extents)
            whole[tuple(place)] = self._stored(part)
        return whole


def bundle_entries(prefix: str) -> dict[str, Entry]:
    bundle = _Bundle(prefix)
    records = {key: _Record.parse(value) for key, value in bundle.items.items() if key[0]}
    return {
        key.decode(errors="replace"): Entry(
            record.type, record.shape, partial(bundle.read, key, record)
        )
        for key, record in records.items()
    }
