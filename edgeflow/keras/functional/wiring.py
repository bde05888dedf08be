"""A functional model's layers and calls as a config, and back, in the forms of Keras 3 and 2."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from edgeflow.core import nest
from edgeflow.keras.engine.call_arguments import DefaultTraining
from edgeflow.keras.engine.configuration import deserialize, find, is_builtin, overrides, serialize
from edgeflow.keras.engine.foreign_options import honoured
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.operation import OPERATIONS, Operation
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.symbolic import Call, KerasTensor
from edgeflow.keras.functional import tensorflow_functions
from edgeflow.keras.functional.network import Network
from edgeflow.keras.layers.activation import Lambda
from edgeflow.keras.layers.inputs import InputLayer

_TENSOR = "__keras_tensor__"
# Beside a call that we stored: its arguments are the user's, and none was filled in by Keras.
_AS_WRITTEN = "as_written"
# In a functional model's config: a call's `training` holds for it, and for those that run later.
OBEYS_TRAINING = "obeys_training"
# Beside a call that we stored: the `training` that holds unless the model's caller gives one.
_DEFAULT_TRAINING = "default_training"
_CONSTANT = "_CONSTANT_VALUE"


def describe_layer(layer: Layer) -> dict[str, Any]:
    if isinstance(layer, Operation):
        config = serialize(layer.get_config())
        return {"module": "keras.src.ops.numpy", "class_name": layer.kind, "config": config}
    described: dict[str, Any] = serialize(layer)
    if described["class_name"] == "Model" and "input_layers" in described["config"]:
        described |= {"module": "keras.src.models.functional", "class_name": "Functional"}
        described["registered_name"] = "Functional"
    elif described["class_name"] == "Sequential":
        described["module"] = "keras"
    if overrides(layer, "get_build_config") or overrides(layer, "build_from_config"):
        described["build_config"] = serialize(layer.get_build_config()) if layer.built else None
    passes_masks = type(layer).supports_masking is True and not isinstance(layer, Lambda)
    if passes_masks and not layer.supports_masking:
        described[Quirk.DROPS_MASK.value] = True
    return described | {quirk.value: True for quirk in sorted(layer._quirks)}


def describe_network(network: Network) -> dict[str, Any]:
    calls: dict[Layer, list[Call[Layer]]] = defaultdict(list)
    for call in network.calls:
        calls[call.layer].append(call)
    stand_ins = {
        x: InputLayer(batch_shape=x.shape, dtype=x.dtype, name=name)
        for name, x in network.named_inputs.items()
        if x.call and not isinstance(x.call.layer, InputLayer)
    }

    def history(x: KerasTensor) -> list[Any]:
        call = stand_ins[x].output.call if x in stand_ins else x.call
        assert call is not None
        if isinstance(call.layer, InputLayer):
            return [call.layer.name, 0, 0]
        place = next(i for i, y in enumerate(nest.flatten(call.outputs)) if y is x)
        return [call.layer.name, calls[call.layer].index(call), place]

    def argument(x: Any) -> object:
        if not isinstance(x, KerasTensor):
            return serialize(x)
        config = {"shape": list(x.shape), "dtype": serialize(x.dtype), "keras_history": history(x)}
        return {"class_name": _TENSOR, "config": config}

    def node(call: Call[Layer]) -> dict[str, Any]:
        kwargs, notes = dict(call.kwargs), {_AS_WRITTEN: True}
        if isinstance(kwargs.get("training"), DefaultTraining):
            notes[_DEFAULT_TRAINING] = kwargs.pop("training").value
        return {**nest.map_structure(argument, {"args": call.args, "kwargs": kwargs}), **notes}

    layers = []
    for layer in *stand_ins.values(), *network.layers:
        nodes = list(map(node, calls[layer]))
        layers.append(describe_layer(layer) | {"name": layer.name, "inbound_nodes": nodes})
    nested = {each["name"] for each in layers if each["class_name"] == "Functional"}

    def end(x: KerasTensor) -> list[Any]:
        name, call, place = history(x)
        return [name, call + 1 if name in nested else call, place]

    ends = {"input_layers": network.inputs, "output_layers": network.outputs}
    return {"layers": layers, **nest.map_structure(end, ends)}


def make_layer(stored: Mapping[str, Any]) -> Layer:
    kind, config = stored["class_name"], dict(stored["config"])
    if str(stored.get("module")).startswith(("keras.src.ops.", "keras.src.activations.")):
        if kind not in OPERATIONS:
            raise ValueError(f"the operation {kind} is not supported")
        return Operation.stored(kind, config)
    if kind in tensorflow_functions.KINDS:
        return Operation(kind, config["name"], {"function": str(config["function"])})
    cls = find(Layer.family, stored)
    # An .h5 file does not say whether its "Add" is the layer or the operator.
    if "module" not in stored and "trainable" not in config and kind in OPERATIONS:
        return Operation.stored(kind, config)
    if cls is None:
        raise ValueError(f"the class {kind} is unknown; if it is yours, pass it in custom_objects")
    shape = None if cls is InputLayer else config.pop("batch_input_shape", None)
    layer: Layer = cls.from_config(config)
    if shape:
        layer.input_shape = deserialize(shape)[1:]
    if stored.get("build_config") and overrides(layer, "build_from_config"):
        layer.build_from_config(deserialize(stored["build_config"]))
    layer._quirks = frozenset(quirk for quirk in Quirk if stored.get(quirk))
    if Quirk.DROPS_MASK in layer._quirks:
        layer.supports_masking = False
    return layer


def make_layers(stored: Sequence[Mapping[str, Any]]) -> list[Layer]:
    """The layers, or one error that names each that cannot be made."""
    layers, faults = [], []
    for each in stored:
        try:
            layers.append(make_layer(each))
        except (TypeError, ValueError) as error:
            name = each["config"].get("name", each.get("name"))
            faults.append(f'the layer "{name}": {error}')
    if faults:
        raise ValueError("\n".join(faults))
    return layers


def _is_history(value: Any) -> bool:
    if not isinstance(value, list | tuple) or len(value) not in (3, 4):
        return False
    if value[0] == _CONSTANT:
        return True
    return isinstance(value[0], str) and isinstance(value[1], int) and isinstance(value[2], int)


def _with_tensors(value: Any, tensor: Callable[..., Any], *, bare: bool) -> Any:
    """`bare` is for where a reference to a tensor is a plain list: [layer, call, output]."""
    if bare and _is_history(value):
        return value[2] if value[0] == _CONSTANT else tensor(*value[:3])
    if isinstance(value, list | tuple):
        return [_with_tensors(item, tensor, bare=bare) for item in value]
    if not isinstance(value, Mapping):
        return value
    if value.get("class_name") == _TENSOR:
        return tensor(*value["config"]["keras_history"])
    if value.get("class_name") == "__tuple__":
        items = value["items"] if "items" in value else value["config"]["value"]
        return tuple(_with_tensors(items, tensor, bare=bare))
    if "class_name" in value:
        return deserialize(value)
    return {key: _with_tensors(item, tensor, bare=bare) for key, item in value.items()}


def _call_parameters(layer: Layer) -> list[str]:
    return list(inspect.signature(layer.call).parameters)


def _read_as_keras_3(layer: Layer, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Changes `kwargs`, so that the call does here what it does in Keras 3."""
    if kwargs.get("training") is not None:
        kwargs["training"] = DefaultTraining(bool(kwargs["training"]))
    # Keras 3 hides the sequence's mask from a recurrent layer that is given states.
    given = dict(zip(_call_parameters(layer), args, strict=False)) | kwargs
    if given.get("initial_state") is not None and given.get("mask") is None:
        kwargs["mask"] = False


def _replayed(layer: Layer, node: Any, tensor: Callable[..., Any]) -> list[KerasTensor]:
    """Makes a stored call. An argument that one of our layers lacks is refused, never dropped."""
    args, kwargs = _arguments(layer, node, tensor)
    is_ours = isinstance(node, Mapping) and node.get(_AS_WRITTEN)
    if is_builtin(type(layer).call) and not isinstance(layer, Operation) and not is_ours:
        # Every layer takes `training`, if only to hand it to the layers within it.
        known = ["training", *_call_parameters(layer)]
        try:
            kwargs = honoured(type(layer), kwargs, known)
        except ValueError as error:
            raise ValueError(f'the call of the layer "{layer.name}": {error}') from None
    return nest.flatten(layer(*args, **kwargs))


def _arguments(
    layer: Layer, node: Any, tensor: Callable[..., Any]
) -> tuple[list[Any], dict[str, Any]]:
    if isinstance(node, Mapping) and "args" in node:
        args, kwargs = _with_tensors([node["args"], node["kwargs"]], tensor, bare=False)
        if _DEFAULT_TRAINING in node:
            kwargs["training"] = DefaultTraining(bool(node[_DEFAULT_TRAINING]))
        if not node.get(_AS_WRITTEN):
            _read_as_keras_3(layer, args, kwargs)
        return args, kwargs
    first = (
        node if _is_history(node) else next(iter(node.values() if isinstance(node, dict) else node))
    )
    inputs = _with_tensors(node, tensor, bare=True)
    kwargs = _with_tensors(first[3], tensor, bare=True) if len(first) == 4 else {}
    return [inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs], kwargs


class _NotYet(Exception):
    """A call needs the result of one that comes later in the config."""


def make_network(config: Mapping[str, Any]) -> Network:
    stored = config["layers"]
    layers = dict(zip((each["name"] for each in stored), make_layers(stored), strict=True))
    waiting = {each["name"]: list(each["inbound_nodes"]) for each in stored}
    results = {n: [[x.output]] if isinstance(x, InputLayer) else [] for n, x in layers.items()}
    # A nested model's own wiring counts as its call 0: always in Keras 2, at the ends in Keras 3.
    is_old = any(
        not (isinstance(n, dict) and "args" in n) for each in waiting.values() for n in each
    )
    kinds = ("Functional", "Model", "Sequential") if is_old else ("Functional",)
    nested = {each["name"] for each in stored if each["class_name"] in kinds}
    lowest: dict[str, int] = {}

    def note(name: str, call: int, place: int) -> None:
        lowest[name] = min(lowest.get(name, 1), call) if name in nested else 0

    _with_tensors([config["output_layers"], waiting if is_old else []], note, bare=True)

    def tensor(name: str, call: int, place: int, *, at_end: bool = False) -> KerasTensor:
        call -= lowest.get(name, 0) if at_end or is_old else 0
        if call >= len(results[name]):
            raise ValueError(f'it ends at a call of "{name}" that it lacks') if at_end else _NotYet
        return results[name][call][place]

    while count := sum(map(len, waiting.values())):
        for name, nodes in waiting.items():
            try:
                while nodes:
                    results[name].append(_replayed(layers[name], nodes[0], tensor))
                    del nodes[0]
            except _NotYet:
                continue
        if count == sum(map(len, waiting.values())):
            raise ValueError("its layers are wired in a loop")
    ends = (config["input_layers"], config["output_layers"])
    network = Network(*_with_tensors(ends, lambda *x: tensor(*x, at_end=True), bare=True))
    network.layers = list(layers.values())  # the stored weights go by this order
    if config.get(OBEYS_TRAINING):
        _spread_training(network)
    within = (each for layer in network.layers for each in layer._all_layers())
    if any(Quirk.CLEARS_INPUT_MASKS in layer._quirks for layer in within):
        network.run_in_order(network.keras_order)
    return network


def _spread_training(network: Network) -> None:
    """Gives each call the last `training` that was written for it or for a call before it."""
    training = None
    for call in network.keras_order:
        if isinstance(written := call.kwargs.get("training"), DefaultTraining):
            training = written.value
        if training is not None and not isinstance(call.layer, Operation):
            call.kwargs["training"] = training
