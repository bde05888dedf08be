"""Filling in the tables of runtime/schema/text.fbs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from edgeflow_converter.ir import Array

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
