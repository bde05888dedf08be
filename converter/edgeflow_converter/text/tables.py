"""Filling in the tables of runtime/schema/text.fbs."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar

import flatbuffers
import numpy as np

from edgeflow_converter.ir import Array, TextTables
from edgeflow_converter.text.text_generated import CharacterMapT, TextT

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


def character_map(replacements: Mapping[str, str]) -> CharacterMapT:
    """Each key is one character, or two."""
    keys = sorted(replacements)
    return table(
        CharacterMapT,
        firsts=code_points("".join(key[0] for key in keys)),
        seconds=code_points("".join(key[1:] or "\0" for key in keys)),
        ends=np.array(list(accumulate(len(replacements[key]) for key in keys)), np.uint32),
        replacements=code_points("".join(replacements[key] for key in keys)),
    )


def packed(text: TextT) -> TextTables:
    builder = flatbuffers.Builder()
    builder.Finish(text.Pack(builder))
    return TextTables(bytes(builder.Output()))
