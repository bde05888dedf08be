"""What a Checkpoint saves: the variables and stateful objects below its own, by path.

An object is stateful if it has `checkpoint_state()`, which gives a dict of arrays, and
`restore_checkpoint_state(dict)`. Models, optimizers, metrics, Datasets and their iterators do.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from edgeflow.core import Module, Variable
from edgeflow.train.entries import MALFORMED, CheckpointError
from edgeflow_converter.ir import Array

_MOST_NAMED = 8


def _walk(path: str, item: Any, above: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    if id(item) in above:
        return
    if isinstance(item, Variable) or hasattr(type(item), "checkpoint_state"):
        yield path, item
        return
    children = dict(enumerate(item)) if isinstance(item, list | tuple) else item
    children = vars(item) if isinstance(item, Module) else children
    for key, child in children.items() if isinstance(children, Mapping) else ():
        name = str(key).replace(".", "..").replace("/", ".S")  # as TensorFlow escapes them
        yield from _walk(f"{path}/{name}" if path else name, child, (*above, id(item)))


def tracked(root: Any) -> dict[str, Any]:
    """By path. An object that is reached in two ways is listed under both."""
    return dict(_walk("", root, ()))


def _joined(path: str, name: str) -> str:
    return f"{path}/{name}" if path else name


def saved_arrays(objects: Mapping[str, Any]) -> dict[str, Array]:
    arrays = {}
    for path, item in objects.items():
        if isinstance(item, Variable):
            arrays[path] = item.fetch()
        else:
            arrays |= {_joined(path, k): np.asarray(x) for k, x in item.checkpoint_state().items()}
    return arrays


def keys_by_object(objects: Mapping[str, Any], keys: list[str]) -> dict[str, list[str]]:
    """Each key goes to the object with the longest path that leads to it, if there is one."""
    owned: dict[str, list[str]] = {path: [] for path in objects}
    for key in keys:
        path = key
        while path and path not in objects:
            path = path.rpartition("/")[0]
        if path in objects and (path == key) == isinstance(objects[path], Variable):
            owned[path].append(key)
    return owned


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _misfit(path: str, item: Any, values: Mapping[str, Array]) -> str | None:
    if not values:
        return (
            f"{path} is missing" if isinstance(item, Variable) or item.checkpoint_state() else None
        )
    if isinstance(item, Variable):
        saved, own = (f"{x.dtype.name}{list(x.shape)}" for x in (values[path], item))
        return None if saved == own else f"{path} is {saved} rather than {own}"
    return None


def restore_objects(objects: Mapping[str, Any], values: Mapping[str, Mapping[str, Array]]) -> None:
    """Give each object the arrays under its path. If one does not fit, none is changed."""
    if misfits := [m for path, item in objects.items() if (m := _misfit(path, item, values[path]))]:
        raise CheckpointError(some_of(misfits))
    restored: list[tuple[Any, Any]] = []
    for path, item in objects.items():
        if values[path] and not isinstance(item, Variable):
            before = {name: np.array(x) for name, x in item.checkpoint_state().items()}
            state = {key.removeprefix(_joined(path, "")): x for key, x in values[path].items()}
            restored.append((item, before))
            try:
                item.restore_checkpoint_state(state)
            except MALFORMED as error:
                for other, earlier in reversed(restored):
                    other.restore_checkpoint_state(earlier)
                raise CheckpointError(
                    f"{path or 'the root object'} does not fit: {error}"
                ) from error
    for path, item in objects.items():
        if isinstance(item, Variable):
            item.overwrite(values[path][path])
