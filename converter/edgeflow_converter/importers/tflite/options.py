"""Reading an operator's options, whichever table or format holds them, into a dict."""

from __future__ import annotations

import struct
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from edgeflow_converter.importers.tflite.schema import MALFORMED, Fields, Table

# MediaPipe's window operators store a C struct of int32; the other custom ones a FlexBuffer map.
_POOL_STRUCT = ("padding", "stride_w", "stride_h", "filter_width", "filter_height")
_STRUCTS = {
    "Convolution2DTransposeBias": _POOL_STRUCT[:3],
    "MaxPoolingWithArgmax2D": (*_POOL_STRUCT, "fused_activation_function"),
    "MaxUnpooling2D": _POOL_STRUCT,
}
_WITHOUT_OPTIONS = ("TransformLandmarks",)  # its kernel reads none of the bytes


class Options(NamedTuple):
    """`chosen` names the values that differ from their defaults, and whatever could not be read."""

    values: dict[str, Any]
    chosen: frozenset[str]


def builtin_options(table: Table | None) -> Options:
    if table is None:
        return Options({}, frozenset())
    fields = Fields(table)
    values = {
        name: tuple(value.tolist()) if isinstance(value, np.ndarray) else value
        for name, value in fields.values.items()
    }
    return Options(values, frozenset(fields.unread))


def _map_or_bytes(stored: bytes) -> dict[str, Any]:
    """Bytes that are no FlexBuffer map are one option, which only a definition can read."""
    with suppress(*MALFORMED):
        if (root := flexbuffers.GetRoot(stored)).IsMap:
            return dict(root.Value)
    return {"custom_options": stored}


def custom_options(name: str, stored: bytes) -> Options:
    values: dict[str, Any] = {}
    if fields := _STRUCTS.get(name):
        values = dict(zip(fields, struct.unpack_from(f"<{len(fields)}i", stored), strict=True))
        values["padding"] -= 1  # C's enumeration starts with "unknown"
    elif name == "TensorListReserve" and len(stored) == 1:
        values = {"element_dtype": stored[0]}
    elif stored and name not in _WITHOUT_OPTIONS:
        values = _map_or_bytes(stored)
    # TensorFlow adds attributes of its own bookkeeping, which start with an underscore.
    return Options(values, frozenset(option for option in values if not option.startswith("_")))
