"""Whether tracing a user's function once does just what calling it on each element would.

It does if the function can only compute: it changes nothing, and all that it can reach is either
fixed, or a part of edgeflow that a trace records. Any doubt counts against it.
"""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Iterable, Mapping
from enum import Enum
from types import EllipsisType, FunctionType, MethodType, ModuleType, NoneType

import numpy as np

from edgeflow.core import Function, Tensor
from edgeflow.data import bytecode
from edgeflow.data.capture import captured_values, is_copied_array, is_plain_object

_CONSTANTS = (
    NoneType, EllipsisType, bool, int, float, str, bytes, range, slice, Enum, np.generic, np.dtype,
)  # fmt: skip
_COMPUTING_BUILTINS = {
    "abs", "all", "any", "bool", "dict", "divmod", "enumerate", "float", "int", "isinstance", "len",
    "list", "map", "max", "min", "pow", "range", "reversed", "round", "slice", "sorted", "sum",
    "super", "tuple", "zip", "AssertionError", "TypeError", "ValueError",
}  # fmt: skip
# NumPy also draws random numbers and reads files, so a function may use only this much of it.
_COMPUTING_NUMPY = {
    "arange", "array", "bool", "e", "eye", "float16", "float32", "float64", "inf", "int8", "int16",
    "int32", "int64", "newaxis", "ones", "pi", "sqrt", "uint8", "zeros",
}  # fmt: skip
# These would answer otherwise in a trace, or do something that it does not record.
_TELLTALE_NAMES = {"executing_eagerly", "known", "next", "get_next", "set_seed", "numpy"}


def only_computes(function: object) -> bool:
    pending: list[object] = [function]
    seen: dict[int, object] = {}
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            parts = _parts(value)
            if parts is None:
                return False
            pending += parts
    return True


def _is_ours(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] == "edgeflow"


def _parts(value: object) -> Iterable[object] | None:
    """What else must only compute if `value` is to. None if it does more itself, or may."""
    match value:
        case Tensor():
            return ()
        case np.ndarray():
            return () if is_copied_array(value) or not value.flags.writeable else None
        case list() | tuple() | set() | frozenset():
            return value
        case Mapping():
            return value.values()
        case ModuleType():
            return () if _is_ours(value.__name__) or value in (math, np) else None
        case Function():
            return [value.python_function]
        case functools.partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case FunctionType():
            return () if _is_ours(value.__module__) else _function_parts(value)
        case type():
            is_known = _is_ours(value.__module__) or issubclass(value, (*_CONSTANTS, tuple))
            return () if is_known else None
    return () if isinstance(value, _CONSTANTS) else _object_parts(value)


def _function_parts(function: FunctionType) -> Iterable[object] | None:
    assigns = bytecode.assigned_globals(function) or bytecode.assigned_nonlocals(function)
    if assigns or bytecode.changes_objects(function) or bytecode.imports_or_catches(function):
        return None
    loaded = bytecode.loaded_globals(function).union(function.__code__.co_freevars)
    values = {name: x for name, x in captured_values(function).items() if name in loaded}
    used_builtins = loaded - values.keys()
    if not used_builtins & vars(builtins).keys() <= _COMPUTING_BUILTINS:
        return None
    if bytecode.used_names(function) & _TELLTALE_NAMES:
        return None
    for name, value in values.items():
        if value is np and not bytecode.attributes_of(function, name) <= _COMPUTING_NUMPY:
            return None
    return [*values.values(), function.__defaults__, function.__kwdefaults__]


def _object_parts(value: object) -> Iterable[object] | None:
    kind = type(value)
    own_code = [x for x in bytecode.user_members(kind).values() if isinstance(x, FunctionType)]
    if any(base.__module__.startswith("edgeflow.keras") for base in kind.__mro__):
        # Keras traces its layers in `fit` too. Only the code that users put in one is in doubt.
        calls = [x for x in own_code if x.__name__ in ("call", "__call__")]
        functions = [x for x in vars(value).values() if isinstance(x, FunctionType)]
        return [*calls, *functions, *getattr(value, "layers", ())]
    if is_plain_object(value):
        members = bytecode.user_members(kind)
        # An attribute of the class is not captured, so it may change between two elements.
        if all(isinstance(x, FunctionType) or name.startswith("__") for name, x in members.items()):
            return [*vars(value).values(), *(x for x in own_code if x.__name__ != "__init__")]
    return None
