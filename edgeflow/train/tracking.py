"""What a Checkpoint saves: the variables and stateful objects below its own, by path.

An object is stateful if it has `checkpoint_state()`, which gives a dict of arrays, and
`restore_checkpoint_state(dict)`. Models, optimizers, metrics, Datasets and their iterators do.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from edgeflow.core import Module, Variable
from edgeflow.train.entries import MALFORMED, CheckpointError
from edgeflow_converter.ir import Array

_MOST_NAMED = 8
# How a Keras layer stores a variable.
_KEY_BY_PLACE = re.compile(r"(weights|states)/\d+")


def joined(path: str, name: str) -> str:
    return f"{path}/{name}" if path else name


def child_path(path: str, key: object) -> str:
    """With dots and slashes escaped as TensorFlow escapes them."""
    return joined(path, str(key).replace(".", "..").replace("/", ".S"))


def has_state(item: object) -> bool:
    return isinstance(item, Variable) or hasattr(type(item), "checkpoint_state")


def children(item: object) -> Mapping[Any, object]:
    """The attributes of a Module, or the items of a list, a tuple or a dict."""
    if isinstance(item, Module):
        return vars(item)
    if isinstance(item, list | tuple):
        return dict(enumerate(item))
    return item if isinstance(item, Mapping) else {}


def _walk(path: str, item: object, above: tuple[int, ...]) -> Iterator[tuple[str, object]]:
    if has_state(item):
        yield path, item
    elif id(item) not in above:
        for key, child in children(item).items():
            yield from _walk(child_path(path, key), child, (*above, id(item)))


def tracked(root: object, path: str = "") -> dict[str, Any]:
    """The objects with state, by path. One that is reached in two ways is listed under both."""
    return dict(_walk(path, root, ()))


def _layer_variables(path: str, layer: object, above: tuple[int, ...]) -> dict[str, Variable]:
    """A Keras layer's variables, by their keys and by the paths of attributes that lead to them."""
    if not hasattr(layer, "_keyed_variables") or id(layer) in above:
        return {}
    found = {joined(path, key): variable for key, variable in layer._keyed_variables().items()}
    public = {name: x for name, x in vars(layer).items() if not name.startswith("_")}
    for inner_path, item in tracked(public, path).items():
        if isinstance(item, Variable):
            found[inner_path] = item
        else:
            found |= _layer_variables(inner_path, item, (*above, id(layer)))
    return found


def aliases(objects: Mapping[str, object], keys: Container[str]) -> dict[str, str]:
    """Further names for stored keys, by which a part of a model can be restored alone.

    A model stores its weights by place, as in `net/weights/1/bias`. If that weight is
    `net.l1.bias`, its aliases are `net/l1/bias` and, as the layer would store it,
    `net/l1/weights/1/bias`.
    """
    found: dict[str, str] = {}
    for path, item in objects.items():
        variables = _layer_variables(path, item, ())
        stored = {id(variable): key for key, variable in variables.items() if key in keys}
        found |= {
            name: stored[id(variable)]
            for name, variable in variables.items()
            if name not in keys and id(variable) in stored
        }
    return found


def own_aliases(path: str, item: object, names: list[str]) -> list[str]:
    """Of the aliases under an object's path, those in the form that it stores its state in."""
    if isinstance(item, Variable):
        return names
    return [name for name in names if _KEY_BY_PLACE.match(name.removeprefix(joined(path, "")))]


def saved_arrays(objects: Mapping[str, Any]) -> dict[str, Array]:
    arrays = {}
    for path, item in objects.items():
        if isinstance(item, Variable):
            arrays[path] = item.fetch()
        else:
            arrays |= {joined(path, k): np.asarray(x) for k, x in item.checkpoint_state().items()}
    return arrays


def keys_by_object(objects: Mapping[str, Any], keys: Iterable[str]) -> dict[str, list[str]]:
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
            state = {key.removeprefix(joined(path, "")): x for key, x in values[path].items()}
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
