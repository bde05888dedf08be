"""The format's generated classes, and a way of reading their tables that drops no field.

The classes are LiteRT's. Where it has no wheel they are the `tflite` package's, whose schema is
older: what they do not know is then refused, like anything that is newer than LiteRT's.
"""

from __future__ import annotations

import inspect
import re
import struct
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers.number_types import SOffsetTFlags, VOffsetTFlags

from edgeflow_converter.errors import ConversionError

try:
    from ai_edge_litert import schema_py_generated as classes
except (ImportError, OSError):  # the latter if its native library does not load
    import tflite as classes  # type: ignore[no-redef]

NEWER_FIELD = "a field that is newer than the installed schema"
UPGRADE_ADVICE = "Convert it where the newest ai-edge-litert is installed."
_HELPER_SUFFIXES = ("AsNumpy", "Length", "IsNone")
_FIRST_SLOT = 4  # a vtable starts with two 16-bit sizes, and then has one offset for each field
# The generated classes check nothing, so a wrong offset or index surfaces as any of these.
MALFORMED = (
    struct.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)

Table = Any  # an instance of a generated class


@cache
def names_in(enumeration: type) -> dict[int, str]:
    """The names of one of the schema's enumerations, by value."""
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def slot_of(number: int) -> int:
    """Where a vtable has the field with this number."""
    return _FIRST_SLOT + 2 * number


def _reader(kind: type, accessor: str) -> Callable[[Table], Any]:
    read = getattr(kind, accessor)
    if len(inspect.signature(read).parameters) == 1:  # only a vector's takes an index
        return read  # type: ignore[no-any-return]
    length = getattr(kind, f"{accessor}Length")
    if as_array := getattr(kind, f"{accessor}AsNumpy", None):
        return lambda table: as_array(table) if length(table) else np.zeros(0, np.uint8)
    return lambda table: [read(table, index) for index in range(length(table))]


@cache
def _readers(kind: type) -> dict[str, Callable[[Table], Any]]:
    """For each field, under the schema's snake_case name."""
    accessors = [
        name for name, member in vars(kind).items() if inspect.isfunction(member) and name != "Init"
    ]
    helpers = {name + suffix for name in accessors for suffix in _HELPER_SUFFIXES}
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(): _reader(kind, name)
        for name in accessors
        if name not in helpers
    }


@cache
def _blank(kind: type) -> tuple[dict[str, Any], int]:
    """The fields of an empty table, and the number of slots that the schema gives it."""
    builder = flatbuffers.Builder(64)
    getattr(inspect.getmodule(kind), f"{kind.__name__}Start")(builder)
    slots, table = len(builder.current_vtable), kind()
    end = builder.EndObject()
    table.Init(builder.Bytes, len(builder.Bytes) - end)
    return {name: read(table) for name, read in _readers(kind).items()}, slots


def _is_set(value: Any, default: Any) -> bool:
    if isinstance(value, np.ndarray | list | bytes):
        return len(value) > 0
    return bool(value != default)


class Fields:
    """A table's fields by name. A vector is an array or a list, and is empty where it is absent."""

    def __init__(self, table: Table) -> None:
        kind: type = type(table)
        defaults, slots = _blank(kind)
        self.values = {name: read(table) for name, read in _readers(kind).items()}
        # Those that differ from their defaults, until they are taken.
        self.unread = {name for name, x in self.values.items() if _is_set(x, defaults[name])}
        raw = table._tab
        vtable_size = raw.Get(VOffsetTFlags, raw.Pos - raw.Get(SOffsetTFlags, raw.Pos))
        if any(raw.Offset(slot) for slot in range(slot_of(slots), vtable_size, 2)):
            self.unread.add(NEWER_FIELD)

    def __getitem__(self, name: str) -> Any:
        self.unread.discard(name)
        return self.values[name]

    def get(self, name: str, default: Any) -> Any:
        """For a field that the older schema lacks."""
        return self[name] if name in self.values else default

    def union(self, name: str, members: type) -> Table | None:
        """The table that a union holds, as an instance of its class."""
        code, raw = self[f"{name}_type"], self[name]
        if not code or raw is None:
            return None
        if code not in names_in(members):
            self.unread.add(NEWER_FIELD)
            return None
        table = getattr(classes, names_in(members)[code])()
        table.Init(raw.Bytes, raw.Pos)
        return table


@contextmanager
def reading(table: Table, owner: str, *, ignoring: Collection[str] = ()) -> Iterator[Fields]:
    """The table's fields. One that is set, and is neither taken nor in `ignoring`, is refused."""
    fields = Fields(table)
    yield fields
    if NEWER_FIELD in fields.unread:
        raise ConversionError(f"{owner} has {NEWER_FIELD}. {UPGRADE_ADVICE}")
    if unread := sorted(fields.unread - set(ignoring)):
        raise ConversionError(f"{owner} has {' and '.join(unread)}, which is not supported")


def text(string: bytes | None) -> str:
    return (string or b"").decode(errors="replace")
