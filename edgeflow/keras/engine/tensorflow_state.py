"""The values of TensorFlow's checkpoint of a Keras 3 object, by the keys of edgeflow's own.

They arrive by their paths of attributes, such as `tensorflow/_operations/1/_kernel`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from edgeflow.core import Variable
from edgeflow.train.object_graph import FOREIGN, UNNAMED
from edgeflow.train.tracking import child_path, children, some_of
from edgeflow_converter.ir import Array

if TYPE_CHECKING:
    from edgeflow.keras.engine.state import Checkpointed

Arrays: TypeAlias = Mapping[str, Array]


def _within(arrays: Arrays, part: str) -> dict[str, Array]:
    start = f"{part}/"
    return {key.removeprefix(start): x for key, x in arrays.items() if key.startswith(start)}


def _groups(arrays: Arrays) -> dict[str, dict[str, Array]]:
    """By the first step of each path. What is left of a variable's own path is empty."""
    groups: dict[str, dict[str, Array]] = {}
    for key, array in arrays.items():
        first, _, rest = key.partition("/")
        groups.setdefault(first, {})[rest] = array
    return groups


def _has_weights(item: object) -> bool:
    return hasattr(type(item), "weights") and bool(item.weights)  # type: ignore[attr-defined]


def _matches(item: object, arrays: Arrays, path: str) -> Iterator[tuple[Variable, Array]]:
    """Walks the object and the stored paths together. A layer must take all of its own."""
    if isinstance(item, Variable):
        if "" in arrays:
            yield item, arrays[""]
        return
    groups = _groups(_within(arrays, "_functional") | dict(arrays))
    if "layer_with_weights-0" in groups:
        raise ValueError("Keras 2 wrote it. Save the weights there as a .h5 file, and load that")
    is_layer = hasattr(type(item), "_own_weights")
    members = vars(item) if hasattr(type(item), "_keyed_variables") else children(item)
    # Keras and edgeflow differ in which attributes are private.
    ours = {child_path("", name).lstrip("_"): member for name, member in members.items()}
    if is_layer and "_operations" in groups:
        stored = _groups(groups["_operations"])
        layers = list(filter(_has_weights, getattr(item, "layers", ())))
        if len(layers) != len(stored):
            raise ValueError(f"{path} has {len(layers)} layers with weights, not {len(stored)}")
        for layer, place in zip(layers, sorted(stored, key=int), strict=True):
            yield from _matches(layer, stored[place], f"{path}/{layer.name}")
    for name, group in groups.items():
        member = ours.get(name.lstrip("_"))
        is_variable = "" in group
        if member is None and is_layer and (is_variable or not name.startswith("_")):
            raise ValueError(f"{path}/{name} is extra")
        is_part = isinstance(member, Variable) or _has_weights(member) or bool(children(member))
        if is_part:
            yield from _matches(member, group, f"{path}/{name}")


def _by_place(
    trainable: Sequence[Variable], found: Mapping[Variable, Array], arrays: Arrays
) -> dict[Variable, Array]:
    """From an optimizer's list, if exactly the variables that are not found yet lie only there."""
    missing = {str(place): v for place, v in enumerate(trainable) if v not in found}
    fitting = [
        each for each in _groups(_within(arrays, UNNAMED)).values() if each.keys() == missing.keys()
    ]
    return {v: fitting[0][place] for place, v in missing.items()} if len(fitting) == 1 else {}


def translated(owner: Checkpointed, arrays: Arrays) -> Arrays:
    """For a layer that is built. Values that are not TensorFlow's stay as they are."""
    if not (foreign := _within(arrays, FOREIGN)):
        return arrays
    found = dict(_matches(owner, foreign, owner.name))
    found |= _by_place(getattr(owner, "trainable_variables", ()), found, foreign)
    keyed = owner._keyed_variables()
    # Random streams are not TensorFlow's, and go on as they are.
    kept = {key: v.fetch() for key, v in keyed.items() if key.startswith("states/")}
    if absent := [
        getattr(v, "path", v.name) for k, v in keyed.items() if v not in found and k not in kept
    ]:
        raise ValueError(f"TensorFlow's checkpoint has no value for {some_of(absent)}")
    return kept | {key: found[v] for key, v in keyed.items() if v in found}


def translated_for_optimizer(optimizer: Checkpointed, arrays: Arrays) -> Arrays:
    """Its variables have Keras's order. Until it is built, it only has the first, its counters."""
    if not (stored := _within(arrays, f"{FOREIGN}/_variables")):
        return arrays
    keys = list(optimizer._keyed_variables())
    by_key = {key: stored[str(place)] for place, key in enumerate(keys) if str(place) in stored}
    # These are the counters as they were when it was built, if it waited for that.
    by_key |= {key: x for key, x in arrays.items() if "/" not in key}
    if ("learning_rate" in keys) != (f"{FOREIGN}/_learning_rate" in arrays):
        raise ValueError("only one of the two optimizers has a schedule for its learning rate")
    if len(stored) == len(keys):
        return by_key
    if optimizer.built:
        raise ValueError(f'"{optimizer.name}" has {len(keys)} variables, not {len(stored)}')
    return {**arrays, **by_key}
