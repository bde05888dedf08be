"""What the readers of both formats give: tensors that are described at once and read on demand."""

from __future__ import annotations

import math
import os
import struct
from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

import ml_dtypes
import numpy as np

from edgeflow_converter.ir import Array, DType

# What parsing bytes that are not in their format can raise.
MALFORMED = (
    struct.error, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError,
    ValueError,
)  # fmt: skip


class CheckpointError(ValueError):
    """A checkpoint that is missing or damaged, or that does not hold what was asked of it."""


class ElementType(NamedTuple):
    """A type by TensorFlow's Python name, DataType name and number, and by safetensors' name."""

    name: str
    label: str
    number: int
    code: str = ""

    @property
    def dtype(self) -> DType:
        opaque = self.name in ("string", "resource", "variant", "unknown")
        plain = getattr(ml_dtypes, self.name, self.name.removeprefix("q"))
        return np.dtype(object if opaque else plain)


TYPES = tuple(starmap(ElementType, [
    ("float32", "FLOAT", 1, "F32"), ("float64", "DOUBLE", 2, "F64"), ("int32", "INT32", 3, "I32"),
    ("uint8", "UINT8", 4, "U8"), ("int16", "INT16", 5, "I16"), ("int8", "INT8", 6, "I8"),
    ("string", "STRING", 7), ("complex64", "COMPLEX64", 8, "C64"), ("int64", "INT64", 9, "I64"),
    ("bool", "BOOL", 10, "BOOL"), ("qint8", "QINT8", 11), ("quint8", "QUINT8", 12),
    ("qint32", "QINT32", 13), ("bfloat16", "BFLOAT16", 14, "BF16"), ("qint16", "QINT16", 15),
    ("quint16", "QUINT16", 16), ("uint16", "UINT16", 17, "U16"), ("complex128", "COMPLEX128", 18),
    ("float16", "HALF", 19, "F16"), ("resource", "RESOURCE", 20), ("variant", "VARIANT", 21),
    ("uint32", "UINT32", 22, "U32"), ("uint64", "UINT64", 23, "U64"),
    ("float8_e5m2", "FLOAT8_E5M2", 24, "F8_E5M2"),
    ("float8_e4m3fn", "FLOAT8_E4M3FN", 25, "F8_E4M3"),
]))  # fmt: skip
UNKNOWN_TYPE = ElementType("unknown", "INVALID", 0)


@dataclass(frozen=True)
class Entry:
    type: ElementType
    shape: tuple[int, ...]
    read: Callable[[], Array]


def read_span(path: str, offset: int, size: int) -> bytes:
    with open(path, "rb") as file:
        if min(offset, size) < 0 or offset + size > os.fstat(file.fileno()).st_size:
            raise ValueError(f"{path} is cut short")
        file.seek(offset)
        return file.read(size)


def numbers_in(content: bytes, type: ElementType, shape: tuple[int, ...]) -> Array:
    if type.dtype == object:
        raise ValueError(f"its type is {type.name}, which only TensorFlow can read")
    if len(content) != math.prod(shape) * type.dtype.itemsize:
        raise ValueError("its length does not fit its shape")
    return np.frombuffer(content, type.dtype).reshape(shape).copy()
