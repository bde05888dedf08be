"""Reading an operator's table of options, whichever it is, into a dict."""

from __future__ import annotations

import re
import struct
import sys
from functools import cache
from typing import Any

import flatbuffers
import numpy as np
import tflite
from flatbuffers import flexbuffers

NEWER_OPTION = "an option that is newer than this converter"
_ACCESSOR_SUFFIXES = ("AsNumpy", "Length", "IsNone")
# MediaPipe's window operators store a C struct of int32; the other custom ones a FlexBuffer map.
_POOL_STRUCT = ("padding", "stride_w", "stride_h", "filter_width", "filter_height")
_STRUCTS = {
    "Convolution2DTransposeBias": _POOL_STRUCT[:3],
    "MaxPoolingWithArgmax2D": (*_POOL_STRUCT, "fused_activation_function"),
    "MaxUnpooling2D": _POOL_STRUCT,
}
_MAPS = ("TFLite_Detection_PostProcess", "Landmarks2TransformMatrix", "TransformTensorBilinear")
_FIRST_SLOT = 4  # a vtable starts with two 16-bit sizes


@cache
def names_in(enumeration: type) -> dict[int, str]:
    """The names of one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def has_fields_from(table: Any, first: int) -> bool:
    """Whether a table sets any field with this number or a later one."""
    vtable = table.Pos - table.Get(flatbuffers.number_types.SOffsetTFlags, table.Pos)
    size = table.Get(flatbuffers.number_types.VOffsetTFlags, vtable)
    return any(table.Offset(slot) for slot in range(_FIRST_SLOT + 2 * first, size, 2))


def _fields(kind: Any, buffer: Any, position: int) -> dict[str, Any]:
    table = kind()
    table.Init(buffer, position)
    fields = {}
    for name, member in vars(kind).items():
        if callable(member) and name != "Init" and not name.endswith(_ACCESSOR_SUFFIXES):
            vector = getattr(table, f"{name}AsNumpy", None)
            if vector is None:
                value = member(table)
            else:  # an absent vector reads as 0
                value = tuple(vector().tolist()) if isinstance(vector(), np.ndarray) else None
            fields[re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()] = value
    return fields


@cache
def _defaults(kind: Any) -> tuple[dict[str, Any], int]:
    """The fields of an empty table, and the number of slots that the schema gives it."""
    module, builder = sys.modules[kind.__module__], flatbuffers.Builder(64)
    module.Start(builder)
    slots = len(builder.current_vtable)
    end = module.End(builder)
    return _fields(kind, builder.Bytes, len(builder.Bytes) - end), slots


def read_options(operator: Any) -> tuple[dict[str, Any], frozenset[str]]:
    """The options under snake_case names, and the names of those that are not at their default."""
    for union, code, table in (
        (tflite.BuiltinOptions, operator.BuiltinOptionsType(), operator.BuiltinOptions()),
        (tflite.BuiltinOptions2, operator.BuiltinOptions2Type(), operator.BuiltinOptions2()),
    ):
        if not code or table is None:
            continue
        if code not in names_in(union):
            return {}, frozenset([NEWER_OPTION])
        kind = getattr(tflite, names_in(union)[code])
        options, (defaults, slots) = _fields(kind, table.Bytes, table.Pos), _defaults(kind)
        chosen = {name for name, value in options.items() if value != defaults[name]}
        return options, frozenset(
            chosen | {NEWER_OPTION} if has_fields_from(table, slots) else chosen
        )
    return {}, frozenset()


def read_custom_options(name: str, stored: bytes) -> tuple[dict[str, Any], frozenset[str]]:
    """As `read_options`, for the custom operators whose format is known."""
    options: dict[str, Any] = {}
    if fields := _STRUCTS.get(name):
        options = dict(zip(fields, struct.unpack_from(f"<{len(fields)}i", stored), strict=True))
        options["padding"] -= 1  # C's enumeration starts with "unknown"
    elif name in _MAPS and stored:
        options = dict(flexbuffers.Loads(stored))
    # TensorFlow adds attributes of its own bookkeeping, which start with an underscore.
    return options, frozenset(option for option in options if not option.startswith("_"))
