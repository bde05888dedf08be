"""The encodings of a TensorFlow checkpoint's index: LevelDB's table, and protocol buffers."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import google_crc32c

TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48


def masked_checksum(content: bytes) -> int:
    """CRC-32C, rotated and offset so that data which holds its own CRC is still checked well."""
    crc = google_crc32c.value(content)
    return int(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def varints(content: bytes, position: int, count: int) -> tuple[list[int], int]:
    """`count` numbers of seven bits a byte, and the position after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for shift in range(0, 64, 7):
            byte, position = content[position], position + 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        numbers.append(number)
    return numbers, position


def message_fields(content: bytes) -> dict[int, list[Any]]:
    """A protocol buffer's values by field number: integers, and bytes for what has a length."""
    fields, position = defaultdict(list), 0
    while position < len(content):
        (tag,), position = varints(content, position, 1)
        value: Any
        if tag & 7 in (1, 5):
            end = position + (8 if tag & 7 == 1 else 4)
            value, position = int.from_bytes(content[position:end], "little"), end
        else:
            (value,), position = varints(content, position, 1)
        if tag & 7 == 2:
            value, position = content[position : position + value], position + value
        fields[tag >> 3].append(value)
    return fields


def _block(table: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    compression, checksum = struct.unpack_from("<BI", table, offset + size)
    if masked_checksum(table[offset : offset + size + 1]) != checksum:
        raise ValueError("a checksum does not match")
    if compression:
        raise ValueError("it is compressed, which TensorFlow's index never is")
    block = table[offset : offset + size]
    end = size - 4 * (1 + int.from_bytes(block[-4:], "little"))
    key, position = b"", 0
    while position < end:
        (shared, own, length), position = varints(block, position, 3)
        key, position = key[:shared] + block[position : position + own], position + own + length
        yield key, block[position - length : position]


def table_items(table: bytes) -> dict[bytes, bytes]:
    if len(table) < _FOOTER_BYTES or not table.endswith(TABLE_MAGIC):
        raise ValueError("it does not end as an index does")
    (_, _, *index), _ = varints(table, len(table) - _FOOTER_BYTES, 4)
    handles = dict.fromkeys(tuple(varints(value, 0, 2)[0]) for _, value in _block(table, *index))
    return {key: value for handle in handles for key, value in _block(table, *handle)}
