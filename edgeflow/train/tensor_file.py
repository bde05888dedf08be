"""Our checkpoints: PREFIX.safetensors, whose metadata has a version and each tensor's CRC-32C.

The safetensors library is not used. Its reader refuses a cut file as a whole and names no tensor,
and its writer makes a temporary file of its own, which nothing could safely remove after a kill.
"""

from __future__ import annotations

import json
import operator
import struct
from collections.abc import Mapping
from functools import partial

import google_crc32c

from edgeflow.train.entries import (
    TYPES,
    UNKNOWN_TYPE,
    CheckpointError,
    ElementType,
    Entry,
    numbers_in,
    read_span,
)  # fmt: skip
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.ir import Array

SUFFIX = ".safetensors"
_VERSION = 1
_METADATA_KEY = "edgeflow"
_MOST_HEADER_BYTES = 100_000_000  # the format's own limit
_TYPES = {type.code: type for type in TYPES if type.code}
_CODES = {type.name: type.code for type in TYPES if type.code}


def write_tensors(
    path: str, tensors: Mapping[str, Array], aliases: Mapping[str, str] | None = None
) -> None:
    """Streams the tensors to a file. `aliases` gives some of them further names."""
    # The widest types go first, so that every tensor is aligned.
    names = sorted(tensors, key=lambda name: (-tensors[name].itemsize, name))
    header: dict[str, object] = {}
    offset = 0
    for name in names:
        array = tensors[name]
        if array.dtype.name not in _CODES:
            raise TypeError(f'a checkpoint cannot hold "{name}", of the type {array.dtype}')
        span = [offset, offset + array.nbytes]
        offset += array.nbytes
        header[name] = {
            "dtype": _CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": span,
        }
    checksums = {name: google_crc32c.value(_stored(tensors[name])) for name in sorted(names)}
    ours = {"version": _VERSION, "crc32c": checksums, "aliases": aliases or {}}
    text = json.dumps({"__metadata__": {_METADATA_KEY: json.dumps(ours)}, **header}).encode()
    text += b" " * (-len(text) % 8)
    with atomic_file(path) as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in names:
            file.write(_stored(tensors[name]))


def _stored(array: Array) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def _read(
    path: str, start: int, end: int, type: ElementType, shape: tuple[int, ...], checksum: int | None
) -> Array:
    content = read_span(path, start, end - start)
    if checksum is not None and google_crc32c.value(content) != checksum:
        raise ValueError("its bytes are damaged")
    return numbers_in(content, type, shape)


def tensor_file_entries(path: str) -> tuple[dict[str, Entry], dict[str, str]]:
    """The tensors and aliases of any safetensors file.

    Those that others wrote have no checksums to check.
    """
    (length,) = struct.unpack("<Q", read_span(path, 0, 8))
    if length > _MOST_HEADER_BYTES:
        raise ValueError("it does not start as a safetensors file does")
    header = json.loads(read_span(path, 8, length))
    ours = json.loads((header.pop("__metadata__", None) or {}).get(_METADATA_KEY, "{}"))
    if ours.get("version", _VERSION) > _VERSION:
        raise CheckpointError(f"{path} was written by a newer edgeflow: upgrade to read it")
    if ours and ours["crc32c"].keys() != header.keys():
        raise ValueError("its tensors are not those that it has checksums for")
    entries = {}
    for name, fields in header.items():
        type, shape = (
            _TYPES.get(fields["dtype"], UNKNOWN_TYPE),
            tuple(map(operator.index, fields["shape"])),
        )
        start, end = (8 + length + offset for offset in fields["data_offsets"])
        checksum = ours["crc32c"][name] if ours else None
        entries[name] = Entry(type, shape, partial(_read, path, start, end, type, shape, checksum))
    return entries, {alias: key for alias, key in ours.get("aliases", {}).items() if key in entries}
