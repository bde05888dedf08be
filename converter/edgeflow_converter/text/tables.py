"""Filling in the tables of runtime/schema/text.fbs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import flatbuffers
import numpy as np

from edgeflow_converter.ir import Array, TextTables
from edgeflow_converter.text.text_generated import TextT

# An object of a JSON file.
Settings: TypeAlias = Mapping[str, Any]
_Table = TypeVar("_Table")


def table(kind: type[_Table], **fields: object) -> _Table:
    made = kind()
    assert fields.keys() <= vars(made).keys(), f"{kind.__name__} lacks one of {list(fields)}"
    vars(made).update(fields)
    return made


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def packed(text: TextT) -> TextTables:
    builder = flatbuffers.Builder()
    builder.Finish(text.Pack(builder))
    return TextTables(bytes(builder.Output()))
