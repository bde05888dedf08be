"""`load`: objects with the attributes that were saved. No code of the folder's runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from edgeflow.core import Module, Variable, constant, init_scope
from edgeflow.saved_model.folder import Contents, PathLike, Record, naming_damage, read_folder
from edgeflow.saved_model.functions import LoadedFunction, LoadedSignature, SavedTrace
from edgeflow.saved_model.options import LoadOptions, require_serving_tag
from edgeflow.saved_model.structures import decode, decode_parameters
from edgeflow_converter.importers.formats import EXPORT_MANIFEST


class LoadedObject(Module):
    """A Keras model's lists of variables were saved, and keep their order."""

    signatures: Mapping[str, LoadedSignature]

    @property
    def variables(self) -> list[Variable]:  # type: ignore[override]
        return list(vars(self).get("variables", super().variables))

    @property
    def trainable_variables(self) -> list[Variable]:  # type: ignore[override]
        return list(vars(self).get("trainable_variables", super().trainable_variables))


class CallableObject(LoadedObject):
    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return vars(self)["__call__"](*arguments, **keywords)


class LoadedVariable(Variable):
    path = ""  # which names it in a converted file


class _Loader:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._made: dict[int | None, object] = {None: None}

    def get(self, place: int | None) -> Any:
        if place is None or place in self._made:
            return self._made[place]
        # A container is noted before it is filled, since its children may refer back to it.
        match record := self._contents.objects[place]:
            case {"kind": "object", "children": children}:
                owner = CallableObject() if "__call__" in dict(children) else LoadedObject()
                self._made[place] = owner
                vars(owner).update({name: self.get(child) for name, child in children})
            case {"kind": "dict", "children": children}:
                entries = self._made[place] = dict[object, object]()
                entries.update({decode(key): self.get(child) for key, child in children})
            case {"kind": "list", "items": places}:
                items = self._made[place] = list[object]()
                items.extend(map(self.get, places))
            case _:
                self._made[place] = self._leaf(record)
        return self._made[place]

    def _leaf(self, record: Record) -> object:
        match record["kind"]:
            case "tensor":
                return constant(self._contents.arrays[record["key"]])
            case "variable":
                value = self._contents.arrays[record["key"]]
                variable = LoadedVariable(value, record["trainable"], record["name"])
                variable.path, variable.is_random_state = record["path"], record["is_random_state"]
                return variable
            case "function":
                parameters = decode_parameters(record["parameters"])
                traces = list(map(self.get, record["traces"]))
                return LoadedFunction(record["name"], parameters, traces, record["omission"])
            case "trace":
                return SavedTrace(
                    self._contents.graphs[record["graph"]],
                    decode(record["arguments"]),
                    decode(record["results"]),
                    variables=list(map(self.get, record["variables"])),
                    assigned=list(map(self.get, record["assigned"])),
                )
        raise ValueError(f"it has an object of the kind {record['kind']!r:.40}")


def load(
    export_dir: PathLike,
    tags: str | Iterable[str] | None = None,
    options: LoadOptions | None = None,
) -> Any:
    """The object that `save` or `Model.export` wrote: its variables, functions and `signatures`."""
    require_serving_tag(tags)
    contents = read_folder(export_dir)
    loader = _Loader(contents)
    with naming_damage(Path(export_dir, EXPORT_MANIFEST)), init_scope():
        root = loader.get(0)
        signatures = {
            key: LoadedSignature(
                key, list(map(loader.get, each["traces"])), each["inputs"], each["outputs"]
            )
            for key, each in contents.signatures.items()
        }
        root.signatures = MappingProxyType(signatures)
    return root
