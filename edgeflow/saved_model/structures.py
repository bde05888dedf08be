"""A function's parameters, arguments and results as JSON. Only plain data is stored."""

from __future__ import annotations

import collections
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeflow.core import TensorSpec, as_dtype
from edgeflow.saved_model.folder import Record

_KIND_NAMES = (
    "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL", "KEYWORD_ONLY", "VAR_KEYWORD",
)  # fmt: skip
_KINDS = {name: getattr(inspect.Parameter, name) for name in _KIND_NAMES}


class UnsavableError(ValueError):
    """A function holds something that a folder cannot."""


def encode(item: object) -> object:
    """Numbers, text and None stand for themselves. All else is an object with one telling key."""
    if item is None or type(item) in (bool, int, float, str):
        return item
    if isinstance(item, TensorSpec):
        sizes = None
        if item.shape.rank is not None:
            sizes = [size if isinstance(size, int | str) else None for size in item.shape]
        return {"tensor": item.dtype.name, "shape": sizes, "name": item.name}
    if isinstance(item, np.dtype):
        return {"dtype": item.name}
    if isinstance(item, Mapping):
        return {"dict": [[encode(key), encode(value)] for key, value in item.items()]}
    if not isinstance(item, list | tuple):
        raise UnsavableError(f"an argument is a {type(item).__name__}, and not plain data")
    items = list(map(encode, item))
    if hasattr(item, "_fields"):
        return {"named_tuple": items, "name": type(item).__name__, "fields": list(item._fields)}
    return {"list": items} if isinstance(item, list) else {"tuple": items}


def decode(stored: object) -> Any:
    match stored:
        case {"tensor": dtype, "shape": shape, "name": name}:
            return TensorSpec(shape, dtype, name)
        case {"dtype": dtype}:
            return as_dtype(dtype)
        case {"dict": entries}:
            return {decode(key): decode(value) for key, value in entries}
        case {"named_tuple": items, "name": name, "fields": fields}:
            # This accepts only identifiers.
            return collections.namedtuple(name, fields)(*map(decode, items))
        case {"list": items}:
            return list(map(decode, items))
        case {"tuple": items}:
            return tuple(map(decode, items))
        case {"opaque": True}:
            return ...
        case dict() | list():
            raise ValueError(f"{stored!r:.60} is no argument or result")
    return stored


def encode_parameters(signature: inspect.Signature) -> list[Record]:
    """A default that is not plain data is `...` after loading. The traces hold what it did."""
    records = []
    for parameter in signature.parameters.values():
        record: Record = {"name": parameter.name, "kind": parameter.kind.name}
        if parameter.default is not parameter.empty:
            try:
                record["default"] = encode(parameter.default)
            except UnsavableError:
                record["default"] = {"opaque": True}
        records.append(record)
    return records


def decode_parameters(records: list[Record]) -> inspect.Signature:
    def parameter(record: Record) -> inspect.Parameter:
        default = decode(record["default"]) if "default" in record else inspect.Parameter.empty
        return inspect.Parameter(record["name"], _KINDS[record["kind"]], default=default)

    return inspect.Signature(list(map(parameter, records)))
