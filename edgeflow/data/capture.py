"""A copy of a function that keeps seeing the values that its variables have now.

TensorFlow traces a function when it is given to `map`. We call it later, for each element, and by
then Python would have every function of this loop see the last label:

    for label, rows in enumerate(classes):
        labelled.append(rows.map(lambda row: (row, label)))

So the function, and the helpers that it reaches, get closures and globals of their own. What they
change themselves, such as a count of calls, stays shared with the rest of the program.
"""

from __future__ import annotations

import argparse
import functools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from edgeflow.core import Function
from edgeflow.data import bytecode
from edgeflow_converter.ir import Array

T = TypeVar("T")

# Beyond these sizes a value is taken for data and not for a setting: an array is shared, and a
# container is copied without what its items hold.
_MOST_ARRAY_BYTES = 2**24
_MOST_ITEMS = 1000
_MOST_DEPTH = 50


def _closure(function: FunctionType) -> dict[str, CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def captured_values(function: FunctionType) -> dict[str, object]:
    """The globals and the enclosing functions' variables that the function uses, by name."""
    values = {}
    for name in bytecode.used_names(function):
        with suppress(KeyError):
            values[name] = function.__globals__[name]
    for name, cell in _closure(function).items():
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def is_copied_array(array: Array) -> bool:
    return bool(array.flags.writeable) and array.nbytes <= _MOST_ARRAY_BYTES


def is_plain_object(value: object) -> bool:
    """Whether all of its state is in its attributes, so that a copy of those is a copy of it."""
    kind = type(value)
    if kind in (SimpleNamespace, argparse.Namespace):
        return True
    bases = [base for base in kind.__mro__ if base.__module__ not in ("abc", "typing")]
    return (
        hasattr(value, "__dict__")
        and all(bytecode.is_user_module(base.__module__) for base in bases[:-1])
        and not bytecode.user_members(kind).keys() & {"__del__", "__slots__"}
    )


class _Reach:
    """The user's functions that a call may run, and what they change."""

    def __init__(self, root: object) -> None:
        # The function's own package counts as the user's, even if it is installed.
        self._package = (getattr(root, "__module__", None) or "").partition(".")[0]
        self.functions: set[FunctionType] = set()
        self._names: set[str] = set()
        # Each new function may mention more attributes and methods of objects already met.
        known = -1
        while known < len(self.functions):
            known = len(self.functions)
            self._walk(root)
        self.changes_objects = any(map(bytecode.changes_objects, self.functions))
        self.assigned_globals = {n for f in self.functions for n in bytecode.assigned_globals(f)}
        self.assigned_cells = {
            id(_closure(f)[name]) for f in self.functions for name in bytecode.assigned_nonlocals(f)
        }

    def _walk(self, root: object) -> None:
        pending, seen = [root], {}
        while pending:
            value = pending.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                pending += self._references(value)

    def _is_users(self, function: FunctionType) -> bool:
        module = function.__globals__.get("__name__") or "__main__"
        own = module.partition(".")[0] == self._package and not bytecode.is_standard_or_ours(module)
        return own or bytecode.is_user_module(module)

    def _references(self, value: object) -> Iterator[object]:
        match value:
            case FunctionType() if self._is_users(value):
                self.functions.add(value)
                self._names |= bytecode.used_names(value)
                yield from captured_values(value).values()
                yield from (value.__defaults__, value.__kwdefaults__)
            case MethodType():
                yield from (value.__func__, value.__self__)
            case functools.partial():
                yield from (value.func, value.args, value.keywords)
            case Function():
                yield value.python_function
            case dict() | list() | tuple() if len(value) <= _MOST_ITEMS:
                yield from value.values() if isinstance(value, dict) else value
            case type():
                yield from bytecode.reachable_methods(value, self._names)
            case ModuleType() if bytecode.is_user_module(value.__name__):
                yield from self._mentioned_attributes(value)
            case _ if bytecode.is_user_module(type(value).__module__) or is_plain_object(value):
                yield type(value)
                yield from self._mentioned_attributes(value)

    def _mentioned_attributes(self, value: object) -> list[object]:
        attributes = getattr(value, "__dict__", {})
        return [attributes[name] for name in self._names & attributes.keys()]

    def mentions(self, name: str) -> bool:
        return name in self._names


class _Globals(dict[str, object]):
    """Some of a module's globals as they were. Any other is looked up in the module."""

    def __init__(self, live: dict[str, object]) -> None:
        super().__init__({name: x for name, x in live.items() if name.startswith("__")})
        self._live = live

    def __missing__(self, name: str) -> object:
        return self._live[name]


class _Copier:
    """Copies each function once, and data too unless some function may change it in place."""

    def __init__(self, reach: _Reach) -> None:
        self._reach = reach
        # By the original's identity. It is kept too, so that nothing else can take that identity.
        self._copies: dict[int, tuple[object, object]] = {}
        self._depth = 0
        # What a function with a `global` statement reads: its module, a name, and the value now.
        self.live_globals: list[tuple[dict[str, object], str, object]] = []

    def copy(self, value: T) -> T:
        if id(value) not in self._copies:
            if self._depth == _MOST_DEPTH:
                return value
            self._depth += 1
            self._remember(value, self._made(value))
            self._depth -= 1
        return cast(T, self._copies[id(value)][1])

    def _remember(self, original: object, copy: T) -> T:
        """Called before a copy is filled, since its parts may lead back to it."""
        self._copies[id(original)] = original, copy
        return copy

    def _made(self, value: object) -> object:
        match value:
            case FunctionType() if value in self._reach.functions:
                return self._function(value)
            case MethodType():
                return MethodType(self.copy(value.__func__), self.copy(value.__self__))
            case functools.partial() if type(value) is functools.partial:
                keywords = {name: self.copy(x) for name, x in value.keywords.items()}
                arguments = map(self.copy, value.args)
                return functools.partial(self.copy(value.func), *arguments, **keywords)
            case Function() if not value.experimental_get_tracing_count():
                function = self.copy(value.python_function)
                return Function(function, value.input_signature, value.jit_compile, value.autograph)
        return value if self._reach.changes_objects else self._data(value)

    def _data(self, value: object) -> object:
        if type(value) is np.ndarray:
            return value.copy() if is_copied_array(value) else value
        if type(value) is dict:
            entries: dict[object, object] = self._remember(value, {})
            entries.update(self._items(value.items()))
            return entries
        if type(value) is list:
            items: list[object] = self._remember(value, [])
            items += self._items(value)
            return items
        if type(value) is tuple or type(value) is set:
            return type(value)(self._items(value))
        return self._object(value) if is_plain_object(value) else value

    def _items(self, items: Collection[T]) -> Iterable[T]:
        return items if len(items) > _MOST_ITEMS else [self.copy(item) for item in items]

    def _object(self, value: object) -> object:
        """An object in which no attribute is read may stand for its identity, as a key does."""
        read = list(filter(self._reach.mentions, vars(value)))
        if not read:
            return value
        blank = SimpleNamespace() if type(value) is SimpleNamespace else object.__new__(type(value))
        attributes = vars(self._remember(value, blank))
        attributes.update(vars(value))
        attributes.update({name: self.copy(attributes[name]) for name in read})
        return blank

    def _function(self, function: FunctionType) -> FunctionType:
        values, module = captured_values(function), function.__globals__
        read_globals = bytecode.used_names(function) & module.keys() - self._reach.assigned_globals
        # A `global` statement writes to the function's own globals, so those must be the module's.
        own_globals = module if bytecode.assigned_globals(function) else _Globals(module)
        cells = _closure(function)
        own_cells = {
            name: CellType()
            for name, cell in cells.items()
            if name in values and id(cell) not in self._reach.assigned_cells
        }
        closure = tuple((cells | own_cells).values())
        copy = FunctionType(function.__code__, own_globals, function.__name__, None, closure)
        self._remember(function, copy)
        copy.__qualname__, copy.__dict__ = function.__qualname__, function.__dict__
        copy.__defaults__ = self.copy(function.__defaults__)
        copy.__kwdefaults__ = self.copy(function.__kwdefaults__)
        for name, cell in own_cells.items():
            cell.cell_contents = self.copy(values[name])
        for name in read_globals:
            if own_globals is module:
                self.live_globals.append((module, name, module[name]))
            else:
                own_globals[name] = self.copy(module[name])
        return copy


class Captured:
    """A user's function with the values that it saw when this was made."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"a function of an element is needed, not {function!r:.60}")
        copier = _Copier(_Reach(function))
        self.function = copier.copy(function)
        self._live_globals = copier.live_globals

    def warn_of_changes(self) -> None:
        """About the globals that could not be kept, if they have other values by now."""
        changed = {name for module, name, x in self._live_globals if module.get(name) is not x}
        if changed:
            warnings.warn(
                f"{', '.join(sorted(changed))} changed after a function was given to map or "
                "filter, and a function with a `global` statement sees the new value. To keep "
                "the old one, pass it with functools.partial.",
                stacklevel=1,
            )
