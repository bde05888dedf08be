"""A digest of a pipeline, which is the same in another process unless the pipeline was changed.

It follows the user's functions into the values and the other functions that they name. It leaves
out what they are seen to change, such as a count of calls, and the code of installed packages.

Stored caches hold this digest. So the names of the stages' classes, the order of their fields and
the parts that stand for a value here must stay as they are.
"""

from __future__ import annotations

import argparse
import array
import dataclasses
import datetime
import functools
import hashlib
import operator
import os
import re
from collections import deque
from collections.abc import Mapping, Set
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from edgeflow.core import Tensor, TensorSpec, nest
from edgeflow.core.strings import StringTensor
from edgeflow.data import bytecode
from edgeflow.data.capture import Captured, captured_values
from edgeflow.data.stage import Stage

# Their repr says all that there is to them.
_PLAIN = (
    type(None), int, float, complex, str, bytes, bytearray, range, slice, np.dtype, Enum,
    TensorSpec, Decimal, Fraction, datetime.date, datetime.timedelta, operator.itemgetter,
    operator.attrgetter,
)  # fmt: skip
_BYTES_AT_ONCE = 2**24


def _function_parts(function: FunctionType) -> list[object]:
    names, changed = bytecode.used_names(function), bytecode.changed_names(function)
    values = captured_values(function)
    for name, value in list(values.items()):
        if isinstance(value, ModuleType) and bytecode.is_user_module(value.__name__):
            members = names & vars(value).keys() - changed
            values |= {f"{name}.{member}": vars(value)[member] for member in members}
    read = [(name, values[name]) for name in sorted(values.keys() - changed)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, read]


def _method_function(method: MethodType) -> object:
    """The class's own function, if the method is a captured copy that sees the same values."""
    copy = method.__func__
    original = getattr(type(method.__self__), getattr(copy, "__name__", ""), None)
    if not (isinstance(copy, FunctionType) and isinstance(original, FunctionType)):
        return copy
    kept, present = captured_values(copy), captured_values(original)
    same_values = all(present.get(name) is value for name, value in kept.items())
    return original if same_values and copy.__code__ is original.__code__ else copy


def _user_attributes(value: object, names: Set[str]) -> dict[str, object]:
    """Without those that the methods change, of which the pipeline calls only some."""
    attributes = dict(getattr(value, "__dict__", {}))
    for name, member in bytecode.user_members(type(value)).items():
        if isinstance(member, MemberDescriptorType) and hasattr(value, name):  # a slot
            attributes[name] = getattr(value, name)
    methods = bytecode.reachable_methods(type(value), names)
    changed = {name for method in methods for name in bytecode.changed_names(method)}
    return {name: x for name, x in attributes.items() if name not in changed}


def _field_values(value: object) -> dict[str, object]:
    """Without a Keras object's name, whose number depends on what else the program has made."""
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return {f.name: getattr(value, f.name, None) for f in fields if f.init and f.name != "name"}


def _wiring(config: Mapping[str, object]) -> list[object]:
    """A Keras model's config, with each name replaced by its place among the names."""
    leaves = list(nest.flatten_with_paths(config))
    names = dict.fromkeys(leaf for path, leaf in leaves if path[-1] == "name")
    places = {name: place for place, name in enumerate(names)}
    return [(path, places.get(x, x) if isinstance(x, str) else x) for path, x in leaves]


def _layer_parts(layer: Any, names: Set[str]) -> list[object]:
    """What a layer or a model computes with, besides its weights."""
    parts = [_field_values(layer), getattr(layer, "layers", None)]
    if bytecode.is_user_module(type(layer).__module__):
        methods = bytecode.reachable_methods(type(layer), {*names, "build", "call"})
        used = {name for method in methods for name in bytecode.used_names(method)} - {"name"}
        parts.append({n: x for n, x in _user_attributes(layer, {"call"}).items() if n in used})
    elif hasattr(layer, "layers"):
        parts.append(_wiring(layer.get_config()))
    return parts


def _library_settings(value: object) -> object:
    """The settings of an object whose code is not followed, or None if it shows none."""
    if isinstance(value, SimpleNamespace | argparse.Namespace):
        return vars(value)
    if bytecode.is_standard_or_ours(type(value).__module__):  # such as a logger or an open file
        return _field_values(value) or None
    if hasattr(type(value), "to_numpy"):  # a data frame
        table: Any = value
        return [table.to_numpy(), [list(axis) for axis in getattr(table, "axes", ())]]
    attributes = getattr(value, "__dict__", {})
    return {name: x for name, x in attributes.items() if not name.startswith("_")} or None


def _object_parts(value: Any, names: Set[str]) -> list[object]:
    kind = type(value)
    if hasattr(kind, "checkpoint_state"):
        if hasattr(value, "stage"):  # another Dataset
            return [kind, value.stage]
        settings = _layer_parts(value, names) if hasattr(kind, "get_config") else []
        return [kind, value.checkpoint_state(), *settings]
    if bytecode.is_user_module(kind.__module__):
        return [kind, _user_attributes(value, names)]
    return [kind, getattr(value, "__wrapped__", None) or _library_settings(value)]


def _parts(value: object, names: Set[str]) -> list[object]:
    """What stands for a value that is not plain data. `names` are those that code has used."""
    match value:
        case Stage():
            settings = (field.name for field in dataclasses.fields(value) if field.compare)
            return [type(value), *(getattr(value, name) for name in settings)]
        case Tensor() | StringTensor() | np.generic():
            return [np.asarray(value)]
        case np.ndarray():
            return [value.tolist()]
        case os.PathLike():
            return [os.fspath(value)]
        case re.Pattern():
            return [value.pattern, value.flags]
        case Mapping():
            return list(value.items())
        case set() | frozenset():
            return [*sorted(map(fingerprint, value))]
        case tuple() | list() | deque() | array.array():
            return list(value)
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [_method_function(value), value.__self__]
        case property():
            return [value.fget]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_argcount]
        case FunctionType() if bytecode.is_user_module(value.__globals__.get("__name__")):
            return _function_parts(value)
        case FunctionType():
            return [value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)]
        case type():
            return [value.__qualname__, bytecode.user_members(value)]
        case ModuleType() | np.ufunc():
            return [value.__name__]
        case BuiltinFunctionType():
            return [value.__qualname__, value.__self__]
    return _object_parts(value, names)


def fingerprint(root: object) -> bytes:
    digest, pending = hashlib.sha256(), [root]
    # The values are kept, so that no other can take the identity of one that was seen.
    seen: dict[int, tuple[int, object]] = {}
    names: set[str] = set()
    while pending:
        value = pending.pop()
        if isinstance(value, Captured):
            value = value.function
        if isinstance(value, _PLAIN):
            digest.update(f"{value!r};".encode())
        elif isinstance(value, np.ndarray) and value.dtype != object:
            digest.update(f"{value.dtype}{value.shape};".encode())
            rows = np.atleast_1d(value)
            step = max(1, _BYTES_AT_ONCE // max(rows[:1].nbytes, 1))
            for first in range(0, len(rows), step):
                digest.update(rows[first : first + step].tobytes())
        elif id(value) in seen:
            digest.update(f"seen {seen[id(value)][0]};".encode())
        else:
            if isinstance(value, FunctionType):
                names |= bytecode.used_names(value)
            parts = _parts(value, names)
            # Whether equal tuples are one object depends on how the code was loaded.
            if not isinstance(value, tuple | frozenset | CodeType):
                seen[id(value)] = len(seen), value
            digest.update(f"{type(value).__name__} {len(parts)};".encode())
            pending += parts
    return digest.digest()
