"""Sequential: layers that each take the output of the one before."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from edgeflow.core import nest
from edgeflow.core.types import DTypeLike
from edgeflow.keras.engine.configuration import (
    custom_object_scope,
    deserialize,
    is_builtin,
    name_builtin,
)
from edgeflow.keras.engine.foreign_options import honoured
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.operation import Operation
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.functional import wiring
from edgeflow.keras.functional.network import Network
from edgeflow.keras.layers.activation import Lambda
from edgeflow.keras.layers.inputs import InputLayer
from edgeflow.keras.layers.text.lookup import StringReader
from edgeflow.keras.models.model import Model


class Sequential(Model):
    """With an `Input` first, it is built as layers are added. Else its first call builds it."""

    def __init__(
        self, layers: Iterable[Any] | None = None, trainable: bool = True, name: str | None = None
    ) -> None:
        super().__init__(name=name)
        self._stack: list[Layer] = []
        self._ends: list[Any] = []  # the input's placeholder, then each layer's output
        for layer in layers or ():
            self._append(layer)
        self._rewire()
        if not trainable:
            self.trainable = False

    def add(self, layer: Any) -> None:
        self._append(layer)
        self._rewire()

    def pop(self) -> Layer:
        """Removes the last layer, and gives it."""
        layer = self._stack.pop()
        del self._ends[len(self._stack) + 1 :]
        self._rewire()
        return layer

    def _append(self, layer: Any) -> None:
        if (
            isinstance(layer, KerasTensor)
            and layer.call
            and isinstance(layer.call.layer, InputLayer)
        ):
            layer = layer.call.layer
        if not isinstance(layer, Layer):
            raise TypeError(f"a Sequential holds layers, not {layer!r}")
        if isinstance(layer, InputLayer):
            if self._ends or self._stack:
                raise ValueError("an Input can only come first")
            self._ends.append(layer.output)
            return
        if any(other.name == layer.name and other is not layer for other in self._stack):
            raise ValueError(f'there is a layer "{layer.name}" already')
        if not (self._ends or self._stack):
            if isinstance(layer, Model) and layer._network and len(layer.inputs) == 1:
                (first,) = layer.inputs
                self._ends.append(InputLayer(batch_shape=first.shape, dtype=first.dtype).output)
            elif not isinstance(layer, Model) and layer.input_shape is not None:
                batch = layer.batch_input_shape[0] if layer.batch_input_shape else None
                declared = InputLayer(layer.input_shape, batch, dtype=_input_type(layer))
                self._ends.append(declared.output)
        if self._ends:
            self._ends.append(layer(self._ends[-1]))
        self._stack.append(layer)

    def _rewire(self) -> None:
        self._wire(Network(self._ends[0], self._ends[-1]) if self._ends and self._stack else None)

    def _sublayers(self) -> list[Layer]:
        return list(dict.fromkeys([*self._stack, *super()._sublayers()]))

    @property
    def layers(self) -> list[Layer]:
        return list(self._stack)

    def _declare(self, shape: Any, dtype: DTypeLike | None) -> Network:
        ends = [InputLayer(batch_shape=shape, dtype=dtype).output]
        for layer in self._stack:
            ends.append(layer(ends[-1]))
        self._ends = ends
        self._rewire()
        return super()._wired()

    def build(self, input_shape: Any = None) -> None:
        if self._network is None:
            if input_shape is None:
                raise ValueError(f'"{self.name}" has no Input, so build needs an input_shape')
            self._declare(input_shape, _input_type(next(iter(self._stack), None)))

    def _wired(self) -> Network:
        seen = self._seen_inputs
        if self._network is None and isinstance(seen, KerasTensor):
            return self._declare(seen.shape, seen.dtype)
        return super()._wired()

    def _exported_inputs(self) -> Any:
        declared = self._placeholders()
        may_vary = Quirk.TAKES_ANY_BATCH in self._quirks and self._network is not None
        if may_vary and all(map(_works_at_any_batch, self._all_layers())):
            return KerasTensor([None, *declared.shape[1:]], declared.dtype, declared.name)
        return declared

    def _named_outputs(self, outputs: Any) -> dict[str, Any]:
        if self._stack and not nest.is_nested(outputs):
            return {self._stack[-1].name: outputs}
        return super()._named_outputs(outputs)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if self._network:
            return super().call(inputs, training, mask)
        if mask is not None:
            inputs._keras_mask = mask
        for layer in self._stack:
            inputs = layer(inputs)
        return inputs

    def get_config(self) -> dict[str, Any]:
        first = [self._ends[0].call.layer] if self._ends else []
        layers = [wiring.describe_layer(layer) for layer in (*first, *self._stack)]
        if first:
            del layers[0]["module"]  # without it, Keras builds the model from .keras and .h5 alike
        return {"name": self.name, "trainable": self.trainable, "layers": layers}

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], custom_objects: Mapping[str, object] | None = None
    ) -> Sequential:
        if is_builtin(cls):
            honoured(cls, config, ("name", "trainable", "layers", "build_input_shape"))
        with custom_object_scope(custom_objects):
            layers = wiring.make_layers(config["layers"])
        if layers and not isinstance(layers[0], InputLayer):
            layers = [*_input_declared_by(config["layers"][0]["config"]), *layers]
        model = Sequential(layers, name=config.get("name"))
        vars(model)["trainable"] = config.get("trainable", True)  # each layer has its own stored
        if config.get("build_input_shape"):
            model.build(config["build_input_shape"])
        return model


def _input_type(first: Layer | None) -> str:
    return "string" if isinstance(first, StringReader) else "float32"


def _input_declared_by(first: Mapping[str, Any]) -> list[InputLayer]:
    """Early Keras 2 stores no InputLayer. It makes one from the first layer's config."""
    if not (shape := deserialize(first.get("batch_input_shape"))):
        return []
    name, dtype = f"{first['name']}_input", deserialize(first.get("dtype"))
    return [InputLayer(batch_shape=shape, dtype=dtype, name=name)]


def _works_at_any_batch(layer: Layer) -> bool:
    """A state has a row for each sample, and a function or a user's code may count on the size."""
    is_known = is_builtin(type(layer)) and not isinstance(layer, Operation | Lambda)
    return is_known and not getattr(layer, "stateful", False)


name_builtin(Layer.family, Sequential, "Sequential")
