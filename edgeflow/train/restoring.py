"""Giving a checkpoint's values to objects: to those that exist, and to those attached later."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Self, SupportsIndex

import numpy as np

from edgeflow.core import Module, init_scope
from edgeflow.core.module import set_attribute_hook
from edgeflow.train import object_graph, tracking
from edgeflow.train.entries import CheckpointError
from edgeflow.train.object_graph import FOREIGN
from edgeflow.train.reader import VALUE_SUFFIX, CheckpointReader

RANDOM_STATE = "_random_state"
# One side may have these without the other: TensorFlow's files, or a nested Checkpoint.
_BOOKKEEPING = ("save_counter", RANDOM_STATE, object_graph.GRAPH_KEY)

# From a new child's name or index and the child, to the child to keep.
_Hook = Callable[[object, object], object]


def _is_bookkeeping(path: str) -> bool:
    return path.partition("/")[0] in _BOOKKEEPING or path.rpartition("/")[2] in _BOOKKEEPING


class _WaitingList(list[object]):
    """A list whose new items are restored. A copy of it is a plain list."""

    def __init__(self, items: Iterable[object], hook: _Hook) -> None:
        super().__init__(items)
        self._hook = hook

    def append(self, item: object) -> None:
        super().append(self._hook(len(self), item))

    def extend(self, items: Iterable[object]) -> None:
        for item in list(items):
            self.append(item)

    def __iadd__(self, items: Iterable[object]) -> Self:  # type: ignore[misc]
        self.extend(items)
        return self

    def __setitem__(self, index: SupportsIndex, item: object) -> None:  # type: ignore[override]
        if not isinstance(index, slice):
            item = self._hook(range(len(self))[index], item)
        super().__setitem__(index, item)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[type, tuple[object]]:
        return list, (list(self),)


class _WaitingDict(dict[object, object]):
    """A dict whose new values are restored. A copy of it is a plain dict."""

    def __init__(self, entries: Mapping[object, object], hook: _Hook) -> None:
        super().__init__(entries)
        self._hook = hook

    def __setitem__(self, key: object, item: object) -> None:
        super().__setitem__(key, self._hook(key, item))

    def setdefault(self, key: object, default: object = None) -> object:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, entries: Mapping[object, object] = {}, /, **named: object) -> None:  # type: ignore[override]
        for key, item in dict(entries, **named).items():
            self[key] = item

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[type, tuple[object]]:
        return dict, (dict(self),)


def _warn_of_unused(keys: list[str], path: str) -> None:
    if keys:
        warnings.warn(
            f"nothing took {tracking.some_of(keys)} of {path}. If those values were not wanted, "
            "call expect_partial() on restore's result.",
            stacklevel=1,
        )


class Restoration:
    """One call of `restore`. It lasts as long as a Module may still get something that it holds."""

    def __init__(self, reader: CheckpointReader) -> None:
        self._reader = reader
        self.path = reader.path
        self._stored = [key.removesuffix(VALUE_SUFFIX) for key in reader.entries]
        self._tensorflow_paths = object_graph.variable_paths(reader)
        self._aliases = reader.aliases | self._tensorflow_paths
        self._taken: set[str] = set()
        # The keys that are worth a warning if nothing has taken them in the end.
        self.expected: list[str] = []
        weakref.finalize(self, _warn_of_unused, self.expected, self.path)

    def unused(self) -> list[str]:
        return [key for key in self._stored if key not in self._taken and not _is_bookkeeping(key)]

    def _stored_key(self, name: str) -> str:
        return self._aliases.get(name, name)

    def _tensorflow_names(self, path: str, item: object, names: list[str]) -> list[str]:
        """For a Keras object, new aliases that tell it that the values are TensorFlow's."""
        own, start = {}, tracking.joined(path, "")
        is_layer = hasattr(type(item), "trainable_variables")
        for name in names:
            inner = name.removeprefix(start)
            part = "optimizer/" if is_layer and inner.startswith("optimizer/") else ""
            # An optimizer only refers to the variables that it trains.
            if not _is_bookkeeping(name) and "_trainable_variables" not in inner.split("/"):
                own[f"{start}{part}{FOREIGN}/{inner.removeprefix(part)}"] = self._aliases[name]
        if is_layer:
            unnamed = object_graph.unnamed_variables(self._tensorflow_paths)
            own |= {f"{start}{FOREIGN}/{name}": key for name, key in unnamed.items()}
        self._aliases |= own
        return list(own)

    def _names_by_object(self, objects: Mapping[str, object]) -> dict[str, list[str]]:
        """An object gets the keys that are stored under its path, or else the aliases there."""
        stored = tracking.keys_by_object(objects, self._stored)
        aliases = tracking.keys_by_object(objects, self._tensorflow_paths or self._reader.aliases)
        for path, item in objects.items():
            if self._tensorflow_paths and hasattr(type(item), "_keyed_variables"):
                stored[path] = self._tensorflow_names(path, item, aliases[path])
            elif not stored[path] and aliases[path]:
                stored[path] = tracking.own_aliases(path, item, aliases[path])
        return stored

    def restore(self, objects: Mapping[str, object], *, all_needed: bool = True) -> None:
        """Restores the objects, by path, or raises CheckpointError and changes none."""
        names = self._names_by_object(objects)
        # TensorFlow stores an object that has two paths under one of them.
        found = {id(item) for path, item in objects.items() if names[path]}
        objects = {
            path: item
            for path, item in objects.items()
            if names[path] or (all_needed and not _is_bookkeeping(path) and id(item) not in found)
        }
        keys = {name: self._stored_key(name) for path in objects for name in names[path]}
        arrays = {key: np.asarray(self._reader.get_tensor(key)) for key in set(keys.values())}
        values = {path: {name: arrays[keys[name]] for name in names[path]} for path in objects}
        try:
            tracking.restore_objects(objects, values)
        except CheckpointError as error:
            raise CheckpointError(f"cannot restore {self.path}: {error}") from None
        self._taken.update(keys.values())
        self.expected[:] = [key for key in self.expected if key not in self._taken]

    def wait_for_attributes(self, *roots: object) -> None:
        """From now on, what is attached below the roots is restored if the checkpoint has it."""
        awaited = self._awaited_paths()
        for root in roots:
            self._watched("", root, awaited, ())

    def _awaited_paths(self) -> set[str]:
        """The names of the values that nothing has taken, and every path that leads to one."""
        unused = set(self.unused())
        paths: set[str] = set()
        for name in [*unused, *(a for a, key in self._aliases.items() if key in unused)]:
            steps = name.split("/")
            paths.update("/".join(steps[:count]) for count in range(len(steps) + 1))
        return paths

    def _attached(self, parent: str, key: object, item: object) -> object:
        path = tracking.child_path(parent, key)
        is_container = isinstance(item, Module | list | tuple | Mapping)
        if not (is_container or tracking.has_state(item)) or path not in self._awaited_paths():
            return item
        with init_scope():  # a traced function may be making its variables
            self.restore(tracking.tracked(item, path), all_needed=False)
        return self._watched(path, item, self._awaited_paths(), ())

    def _watched(
        self, path: str, item: object, awaited: set[str], above: tuple[int, ...]
    ) -> object:
        """The item, set to restore its new children. A list or dict is replaced for that."""
        if tracking.has_state(item) or id(item) in above:
            return item
        children = {
            key: self._watched(tracking.child_path(path, key), child, awaited, (*above, id(item)))
            for key, child in tracking.children(item).items()
        }
        hook = partial(self._attached, path)
        if isinstance(item, Module):
            vars(item).update(children)
            set_attribute_hook(item, hook if path in awaited else None)
        elif type(item) is _WaitingList or (type(item) is list and path in awaited):
            return _WaitingList(children.values(), hook)
        elif type(item) is _WaitingDict or (type(item) is dict and path in awaited):
            return _WaitingDict(children, hook)
        return item
