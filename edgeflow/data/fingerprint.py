"""A digest of a pipeline, which is the same in another process unless the pipeline was changed.

It follows the user's functions into the values and the other functions that they name. It leaves
out what they are seen to change, such as a count of calls, and the insides of installed packages.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from enum import Enum
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from edgeflow.core import Tensor, TensorSpec
from edgeflow.data.stage import Stage

_PLAIN = (type(None), int, float, complex, str, bytes, range, slice, np.dtype, Enum, TensorSpec)
_MUTATORS = {"append", "add", "extend", "update", "pop", "insert", "setdefault", "clear", "write"}
_ASSIGNMENTS = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"}
_BYTES_AT_ONCE = 2**24


@functools.cache
def _is_users(module_name: str | None) -> bool:
    name = module_name or "__main__"
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package.startswith("edgeflow"):
        return False
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    folders = (sysconfig.get_path("purelib"), site.getusersitepackages(), *site.getsitepackages())
    return name == "__main__" or not os.path.realpath(path).startswith(
        tuple(map(os.path.realpath, folders))
    )


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _changed_names(function: FunctionType) -> set[str]:
    """Names that it assigns, or that are followed by a method like `append` or an item's update."""
    changed = set()
    for code in _nested_code(function.__code__):
        steps = list(dis.get_instructions(code))
        for this, after, later in zip(steps, steps[1:], steps[2:], strict=False):
            method = after.opname in ("LOAD_METHOD", "LOAD_ATTR") and after.argval in _MUTATORS
            item = after.opname.startswith("LOAD") and (
                later.opname == "STORE_SUBSCR" or (later.opname, later.arg) == ("COPY", 2)
            )
            if this.opname.startswith("LOAD") and (method or item):
                changed.add(str(this.argval))
        changed |= {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    return changed


def _function_parts(function: FunctionType) -> list[Any]:
    names = {name for code in _nested_code(function.__code__) for name in code.co_names}
    named = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            named[name] = cell.cell_contents
    changed = _changed_names(function)
    for name, value in list(named.items()):
        if isinstance(value, ModuleType) and _is_users(value.__name__):
            named |= {f"{name}.{n}": vars(value)[n] for n in names & vars(value).keys() - changed}
    read = [(name, named[name]) for name in sorted(named.keys() - changed)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, read]


def _members(kind: type) -> dict[str, Any]:
    bases = (base for base in reversed(kind.__mro__) if _is_users(base.__module__))
    skipped = ("__module__", "__dict__", "__weakref__", "__firstlineno__", "__dataclass_fields__")
    return {name: x for base in bases for name, x in vars(base).items() if name not in skipped}


def _object_parts(value: Any) -> list[Any]:
    kind = type(value)
    if hasattr(kind, "checkpoint_state"):  # a model, by its weights, or another Dataset
        return [kind, value.stage if hasattr(value, "stage") else value.checkpoint_state()]
    if not _is_users(kind.__module__):  # a decorated function, or what cannot be seen into
        return [kind, getattr(value, "__wrapped__", None)]
    methods = (x for name, x in _members(kind).items() if name not in ("__init__", "__post_init__"))
    changed = {name for x in methods if isinstance(x, FunctionType) for name in _changed_names(x)}
    return [
        kind,
        {name: x for name, x in getattr(value, "__dict__", {}).items() if name not in changed},
    ]


def _parts(value: Any) -> list[Any]:
    """What stands for a value that is not plain data."""
    match value:
        case Stage():
            return [type(value), *(getattr(value, f.name) for f in fields(value) if f.compare)]
        case Tensor() | np.generic():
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
            return sorted(map(fingerprint, value))
        case tuple() | list():
            return list(value)
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case property():
            return [value.fget]
        case CodeType():
            return [value.co_code, value.co_consts, value.co_names, value.co_argcount]
        case FunctionType() if _is_users(value.__globals__.get("__name__")):
            return _function_parts(value)
        case FunctionType():
            return [value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)]
        case type():
            return [value.__qualname__, _members(value)]
        case ModuleType() | np.ufunc():
            return [value.__name__]
        case BuiltinFunctionType():
            return [value.__qualname__, value.__self__]
    return _object_parts(value)


def fingerprint(root: Any) -> bytes:
    digest, pending = hashlib.sha256(), [root]
    # The values are kept, so that no other can take the identity of one that was seen.
    seen: dict[int, tuple[int, Any]] = {}
    while pending:
        value = pending.pop()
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
            parts = _parts(value)
            # Whether equal tuples are one object depends on how the code was loaded.
            if not isinstance(value, tuple | frozenset | CodeType):
                seen[id(value)] = len(seen), value
            digest.update(f"{type(value).__name__} {len(parts)};".encode())
            pending += parts
    return digest.digest()
