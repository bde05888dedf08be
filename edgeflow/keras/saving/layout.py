"""Where a model's variables lie in an HDF5 file: by attribute, or in an older .h5 by order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from edgeflow.core import Variable
from edgeflow.keras.engine.configuration import is_builtin, snake_case
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.tracking import held
from edgeflow.keras.saving.container import text_of
from edgeflow_converter.ir import Array

IDF_WEIGHTS = "vars/idf_weights"


def _kind(layer: Layer) -> str:
    return "functional" if type(layer).__name__ == "Model" else snake_case(type(layer).__name__)


def _children(layer: Layer) -> Iterator[tuple[str, Any]]:
    """By the attributes' names in the alphabet, private ones last. A model's `layers` is one."""
    attributes = {name: value for name, value in vars(layer).items() if any(held(value, Layer))}
    if layer._is_model:
        layers = layer.layers  # type: ignore[attr-defined]
        if is_builtin(type(layer).call):
            yield "layers", layers
        attributes["layers"] = layers
    yield from sorted(attributes.items(), key=lambda item: (item[0].startswith("_"), item[0]))


def layer_paths(model: Layer) -> dict[Layer, str]:
    """The group of each layer, ending in a slash. A shared one lies where it is first met."""
    paths: dict[Layer, str] = {}

    def visit(value: Any, path: str) -> None:
        if isinstance(value, Layer):
            if value not in paths:
                paths[value] = path
                for name, child in _children(value):
                    visit(child, f"{path}{name}/")
            return
        counts: Counter[str] = Counter()
        for item in value.values() if isinstance(value, Mapping) else value:
            if isinstance(item, Layer | list | tuple | Mapping):
                kind = _kind(item) if isinstance(item, Layer) else "container"
                visit(item, f"{path}{kind}_{counts[kind]}/" if counts[kind] else f"{path}{kind}/")
                counts[kind] += 1

    visit(model, "")
    return paths


def numbered(group: str, variables: Sequence[Any]) -> dict[str, Any]:
    return {f"{group}vars/{index}": variable for index, variable in enumerate(variables)}


def _relaxed(path: str) -> str:
    """Versions of Keras differ in their separators, and in which attributes are private."""
    path = path.replace("\\", "/").replace("_layer_checkpoint_dependencies", "layers")
    return re.sub(r"(^|/)_", r"\1", path)


def match_by_path(
    model: Layer, datasets: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's weights and the datasets that are meant for its layers, by one set of keys."""
    paths = layer_paths(model)
    weights = {
        k: v for x, path in paths.items() for k, v in numbered(path, x._own_weights()).items()
    }
    by_relaxed = {_relaxed(key): key for key in weights}
    groups = {f"{_relaxed(path)}vars" for path in paths.values()}
    stored = {}
    for key, dataset in datasets.items():
        if key.endswith(IDF_WEIGHTS):  # part of a vocabulary
            continue
        relaxed = _relaxed(key)
        # A layer may also hold metrics or an optimizer, but one of the model's own is never spare.
        if relaxed.rpartition("/")[0] in groups or re.fullmatch(r"layers/\w+/vars/\d+", relaxed):
            stored[key if key in weights else by_relaxed.get(relaxed, key)] = dataset
    return weights, stored


def _names(group: Any, attribute: str) -> list[str]:
    """A long list is stored in numbered pieces."""
    if attribute in group.attrs:
        return list(map(text_of, group.attrs[attribute]))
    names: list[str] = []
    for index in range(len(group.attrs)):
        names += map(text_of, group.attrs.get(f"{attribute}{index}", ()))
    return names


def listed_datasets(group: Any) -> list[Any]:
    return [group[name] for name in _names(group, "weight_names")]


def _legacy_groups(model: Any) -> dict[str, list[Variable]]:
    groups = {x.name: x.trainable_weights + x.non_trainable_weights for x in model.layers}
    return groups | {"top_level_model_weights": model._own_weights()}


def match_by_order(model: Any, group: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """As `match_by_path` for an older file, whose layers with weights go by their order."""
    ours = [(name, weights) for name, weights in _legacy_groups(model).items() if weights]
    names = [*_names(group, "layer_names"), "top_level_model_weights"]
    theirs = [found for name in names if name in group and (found := listed_datasets(group[name]))]
    if len(ours) != len(theirs):
        raise ValueError(f"it has {len(theirs)} layers with weights, and the model {len(ours)}")
    weights: dict[str, Any] = {}
    stored: dict[str, Any] = {}
    for (name, variables), datasets in zip(ours, theirs, strict=True):
        weights |= numbered(f"{name}/", variables)
        stored |= numbered(f"{name}/", datasets)
    return weights, stored


def match_by_name(model: Layer, group: Any) -> tuple[dict[str, Variable], dict[str, Array]]:
    """As `match_by_order`, for the layers whose names the model and the file share."""
    weights: dict[str, Variable] = {}
    stored: dict[str, Array] = {}
    for name, variables in _legacy_groups(model).items():
        if name in group:
            weights |= numbered(f"{name}/", variables)
            stored |= numbered(f"{name}/", listed_datasets(group[name]))
    if not weights:
        raise ValueError("it shares the name of no layer that has weights with the model")
    return weights, stored


def write_listed(group: Any, variables: Sequence[Variable]) -> None:
    names = [
        f"{index}_{variable.name.rpartition('/')[2]}" for index, variable in enumerate(variables)
    ]
    # An attribute holds at most 64 KB, and each string takes 16 bytes of it.
    for piece, start in enumerate(range(0, max(len(names), 1), 2048)):
        attribute = "weight_names" if len(names) <= 2048 else f"weight_names{piece}"
        group.attrs[attribute] = names[start : start + 2048] or np.zeros(0)
    for name, variable in zip(names, variables, strict=True):
        group[name] = variable.fetch()


def write_by_order(model: Any, group: Any) -> None:
    group.attrs["layer_names"] = [layer.name for layer in model.layers]
    for name, weights in _legacy_groups(model).items():
        write_listed(group.create_group(name), weights)
