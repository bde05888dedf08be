"""Our checkpoints: PREFIX.safetensors, whose metadata has a version and each tensor's CRC-32C.

They are read without the library, which refuses a cut file as a whole and names no tensor.
"""

from __future__ import annotations

import json
import operator
import struct
from collections.abc import Mapping
from functools import partial
from typing import Any

import google_crc32c
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import save_file

from edgeflow.train.entries import (
    TYPES,
    UNKNOWN_TYPE,
    CheckpointError,
    ElementType,
    Entry,
    numbers_in,
    read_span,
)  # fmt: skip
from edgeflow_converter.atomic import atomic_path
from edgeflow_converter.ir import Array

SUFFIX = ".safetensors"
_VERSION = 1
_METADATA_KEY = "edgeflow"
_MOST_HEADER_BYTES = 100_000_000  # the format's own limit
_TYPES = {type.code: type for type in TYPES if type.code}


def write_tensors(path: str, tensors: Mapping[str, Array]) -> None:
    arrays = {name: np.asarray(x, order="C") for name, x in sorted(tensors.items())}
    checksums = {name: google_crc32c.value(x.tobytes()) for name, x in arrays.items()}
    metadata = {_METADATA_KEY: json.dumps({"version": _VERSION, "crc32c": checksums})}
    with atomic_path(path) as partial_file:
        try:
            save_file(arrays, partial_file, metadata)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from None


def _read(
    path: str, start: int, end: int, type: ElementType, shape: tuple[int, ...], checksum: Any
) -> Array:
    content = read_span(path, start, end - start)
    if checksum is not None and google_crc32c.value(content) != checksum:
        raise ValueError("its bytes are damaged")
    return numbers_in(content, type, shape)


def tensor_file_entries(path: str) -> dict[str, Entry]:
    """Of any safetensors file. Those that others wrote have no checksums to check."""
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
    return entries
