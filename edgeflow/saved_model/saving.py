"""`save`: walking an object's attributes, and describing its variables and traces."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from edgeflow.core import ConcreteFunction, Function, Module, Tensor, TensorSpec, Variable, nest
from edgeflow.core.frames import EagerOnlyError, require_eager
from edgeflow.core.function import Arguments, lacks_rank
from edgeflow.core.shapes import STRING
from edgeflow.distribute.workers import writes_files
from edgeflow.saved_model import signatures as naming
from edgeflow.saved_model.folder import Contents, PathLike, Record, require_writable, write_folder
from edgeflow.saved_model.functions import specs_in
from edgeflow.saved_model.graphs import storable
from edgeflow.saved_model.options import SaveOptions
from edgeflow.saved_model.signatures import Signatures, Traced
from edgeflow.saved_model.structures import UnsavableError, encode, encode_parameters
from edgeflow.train.tracking import child_path
from edgeflow_converter.ir import Array, Graph
from edgeflow_runtime.paths import require_local

# A TensorSpec without a rank is saved as one trace for each of these that the function takes.
_RANKS = range(6)
_VARIABLE_LISTS = ("variables", "trainable_variables", "non_trainable_variables")


def _is_keras_object(item: object) -> bool:
    """A layer, an optimizer or a metric."""
    return hasattr(type(item), "_keyed_variables")


def _attributes(owner: object) -> dict[str, object]:
    """With the traced methods of its class. Of a Keras object, only what is public."""
    found = dict(vars(owner))
    found.pop("_traced_methods", None)
    if _is_keras_object(owner):
        found = {name: item for name, item in found.items() if not name.startswith("_")}
        found |= {
            name: list(getattr(owner, name)) for name in _VARIABLE_LISTS if hasattr(owner, name)
        }
    for name in dir(type(owner)):
        if isinstance(inspect.getattr_static(type(owner), name, None), Function):
            found.setdefault(name, getattr(owner, name))
    return found


def _holds_state(item: object, above: tuple[int, ...] = ()) -> bool:
    """Whether it is saved. As in TensorFlow, other attributes, such as numbers, are not."""
    if isinstance(item, Tensor | Module | Traced) or _is_keras_object(item):
        return True
    if not isinstance(item, list | tuple | Mapping) or id(item) in above:
        return False
    items = item.values() if isinstance(item, Mapping) else item
    return any(_holds_state(each, (*above, id(item))) for each in items)


def _at_rank(arguments: Arguments, rank: int) -> Arguments:
    def ranked(leaf: TensorSpec) -> TensorSpec:
        return TensorSpec([None] * rank, leaf.dtype, leaf.name) if lacks_rank(leaf) else leaf

    found: Arguments = nest.map_structure(ranked, arguments)
    return found


def _traces_for(function: Traced, arguments: Arguments) -> list[ConcreteFunction]:
    """One, unless a TensorSpec among the arguments has no rank."""
    encode(arguments)
    if any(spec.dtype == STRING for spec in specs_in(arguments)):
        raise UnsavableError("it takes strings, which no graph holds")
    if not lacks_rank(arguments):
        if isinstance(function, ConcreteFunction):
            return [function]
        try:
            return [function._trace(arguments)]
        except EagerOnlyError as error:
            raise UnsavableError(f"{error.action} cannot be traced") from error
    declared = function.function if isinstance(function, ConcreteFunction) else function
    traces, errors = [], []
    for rank in _RANKS:
        try:
            traces += _traces_for(declared, _at_rank(arguments, rank))
        except (ValueError, TypeError, IndexError) as error:  # it does not take this rank
            errors.append(error)
    if not traces:
        raise errors[-1]
    return traces


def _arguments_of(function: Traced) -> list[Arguments]:
    if isinstance(function, ConcreteFunction):
        return [function.structured_input_signature]
    return function.known_arguments()


class _Saver:
    def __init__(self, root: object, attributes: Mapping[str, object], options: SaveOptions):
        self._root, self._root_attributes, self._options = root, attributes, options
        self.objects: list[Record] = []
        self.graphs: dict[str, Graph] = {}
        self.arrays: dict[str, Array] = {}
        self.notes: list[str] = []
        # By identity. Each object is kept, so that no other can take its id.
        self._places: dict[int, tuple[int, object]] = {}
        self._traces: dict[ConcreteFunction, int] = {}
        self._functions: list[tuple[Record, str, Traced]] = []

    def add(self, item: object, path: str) -> int:
        """The item's place among the objects."""
        if id(item) not in self._places:
            record: Record = {}
            self._places[id(item)] = len(self.objects), item
            self.objects.append(record)
            record |= self._described(item, path)
            if isinstance(item, Traced):
                self._functions.append((record, path, item))
        return self._places[id(item)][0]

    def _described(self, item: object, path: str) -> Record:
        def child(key: object, value: object) -> int | None:
            return self.add(value, child_path(path, key)) if _holds_state(value) else None

        if isinstance(item, Variable):
            return {
                "kind": "variable",
                "key": self._stored(path, item.fetch()),
                "name": item.name,
                "path": getattr(item, "path", "") or item.name,
                "trainable": bool(item.trainable),
                "is_random_state": item.is_random_state,
            }
        if isinstance(item, Tensor):
            return {"kind": "tensor", "key": self._stored(path, item.array)}
        if isinstance(item, Traced):
            return {"kind": "function"}
        if isinstance(item, list | tuple):
            return {"kind": "list", "items": [child(*entry) for entry in enumerate(item)]}
        is_dict = isinstance(item, Mapping)
        if item is self._root:
            entries = self._root_attributes
        else:
            entries = item if isinstance(item, Mapping) else _attributes(item)
        kept = (key for key, x in entries.items() if _holds_state(x) or key in _VARIABLE_LISTS)
        children = [[encode(key), self.add(entries[key], child_path(path, key))] for key in kept]
        return {"kind": "dict" if is_dict else "object", "children": children}

    def _stored(self, path: str, array: Array) -> str:
        key = path if path not in self.arrays else f"{path}_{len(self.objects)}"
        self.arrays[key] = array
        return key

    def _trace(self, concrete: ConcreteFunction, name: str) -> int:
        if concrete in self._traces:
            return self._traces[concrete]
        recording = concrete.recording
        arguments = encode(concrete.structured_input_signature)
        graph = storable(recording, custom_gradients=self._options.experimental_custom_gradients)
        if recording.effects:
            self.notes.append(f"{name} is saved without its printing and its assertions")
        # A variable that no attribute holds, such as a global one, is saved too.
        places = {v: self.add(v, f"_captured/{len(self.objects)}") for v in recording.variables}
        key = f"trace_{len(self.graphs)}"
        self.graphs[key], self._traces[concrete] = graph, len(self.objects)
        self.objects.append({
            "kind": "trace",
            "graph": key,
            "arguments": arguments,
            "results": encode(recording.results),
            "variables": list(places.values()),
            "assigned": [place for v, place in places.items() if v in recording.assigned],
        })  # fmt: skip
        return self._traces[concrete]

    def add_traces(self) -> None:
        """After the walk, so that variables are stored under the paths of their attributes."""
        for record, path, function in self._functions:
            declared = function.function if isinstance(function, ConcreteFunction) else function
            parameters = encode_parameters(inspect.signature(declared.python_function))
            record |= {"name": path, "parameters": parameters, "traces": [], "omission": None}
            for arguments in _arguments_of(function):
                try:
                    places = [self._trace(each, path) for each in _traces_for(function, arguments)]
                    record["traces"] = list(dict.fromkeys([*record["traces"], *places]))
                except UnsavableError as error:
                    record["omission"] = f"A trace of {path} could not be saved: {error}"
            if record["omission"]:
                self.notes.append(record["omission"])

    def signature(self, key: str, function: Traced) -> Record:
        try:
            (arguments,) = _arguments_of(function)
            traces = _traces_for(function, arguments)
            inputs, outputs = naming.input_names(traces[0]), naming.output_names(traces[0])
            places = [self._trace(concrete, key) for concrete in traces]
            return {"traces": places, "inputs": inputs, "outputs": outputs}
        except ValueError as error:
            raise ValueError(f'cannot save the signature "{key}": {error}') from error


def _trace_all(item: object, seen: dict[int, object]) -> None:
    """A function's first trace may make variables, which must be there when they are listed."""
    if id(item) in seen or isinstance(item, Tensor) or not _holds_state(item):
        return
    seen[id(item)] = item
    if isinstance(item, Traced):
        for arguments in _arguments_of(item):
            with suppress(UnsavableError):
                _traces_for(item, arguments)
        return
    if not isinstance(item, list | tuple | Mapping):
        item = _attributes(item)
    for child in item.values() if isinstance(item, Mapping) else item:
        _trace_all(child, seen)


def _can_serve(function: Traced) -> bool:
    (arguments,) = _arguments_of(function)
    try:
        naming.output_names(_traces_for(function, arguments)[0])
    except ValueError:
        return False
    return True


def _attributes_and_signatures(
    obj: object, given: Signatures
) -> tuple[dict[str, object], dict[str, Traced]]:
    if not isinstance(obj, Module) and not _is_keras_object(obj):
        raise ValueError(
            f"save takes a Module or a Keras model, not a {type(obj).__name__}. "
            "Make it an attribute of an ef.Module"
        )
    _trace_all(obj, {})
    attributes = _attributes(obj)
    if isinstance(loaded := attributes.get("signatures"), Mapping):
        del attributes["signatures"]
        given = loaded if given is None else given
    if hasattr(obj, "_saved_call") and (call := obj._saved_call(needed=given is None)):
        attributes.setdefault("__call__", call)
        given = call if given is None else given
    if given is None:
        servable = list(filter(_can_serve, filter(naming.is_settled, attributes.values())))
        given = servable[0] if len(servable) == 1 else {}
    return attributes, naming.by_name(given)


def save(
    obj: object,
    export_dir: PathLike,
    signatures: Signatures = None,
    options: SaveOptions | None = None,
) -> None:
    """Writes the variables and `ef.function`s of a Module or a Keras model to a folder.

    `signatures` is a function, or a dict of them by name, for `load(...).signatures` and for
    converting. The folder is for `load` and `ef.convert`: TensorFlow cannot read it.
    """
    require_eager("saving a model")
    require_local(export_dir)
    require_writable(Path(export_dir))
    attributes, chosen = _attributes_and_signatures(obj, signatures)
    saver = _Saver(obj, attributes, options or SaveOptions())
    saver.add(obj, "")
    described = {key: saver.signature(key, function) for key, function in chosen.items()}
    saver.add_traces()
    if writes_files():
        contents = Contents(saver.objects, described, saver.graphs, saver.arrays)
        write_folder(Path(export_dir), contents)
    for note in saver.notes:
        warnings.warn(note, stacklevel=2)
