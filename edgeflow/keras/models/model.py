"""Model: a layer that can also be trained, described, saved and converted."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

from edgeflow.core import ConcreteFunction, Function, TensorSpec, function, nest
from edgeflow.core.shapes import STRING
from edgeflow.core.strings import as_strings
from edgeflow.core.types import Structure
from edgeflow.keras.backend import unique_name
from edgeflow.keras.engine import symbolic
from edgeflow.keras.engine.configuration import (
    custom_object_scope,
    deserialize,
    is_builtin,
    name_builtin,
    serialize,
)
from edgeflow.keras.engine.foreign_options import honoured
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.operation import Operation
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.export import ExportArchive, as_specs, takes_strings
from edgeflow.keras.functional import wiring
from edgeflow.keras.functional.network import Network, named_leaves
from edgeflow.keras.models.summary import Layout, summary_lines
from edgeflow.keras.saving import load_weights, save_model, save_weights
from edgeflow.keras.training.trainer import Trainer

if TYPE_CHECKING:
    from edgeflow.saved_model.signatures import Signatures


def _shapes(placeholders: Any) -> tuple[int | None, ...] | list[tuple[int | None, ...]]:
    shapes = [tuple(x.shape) for x in nest.flatten(placeholders)]
    return shapes[0] if len(shapes) == 1 else shapes


class Model(Trainer):
    """Made from `inputs` and `outputs`, or subclassed with a `call` of its own."""

    _is_model = True
    _network: Network | None = None
    _seen_inputs: Any = None

    def __init__(self, inputs: Any = None, outputs: Any = None, **kwargs: Any) -> None:
        if (inputs is None) != (outputs is None):
            raise ValueError("a functional model needs both inputs and outputs")
        if type(self) is Model and not kwargs.get("name"):
            kwargs["name"] = unique_name("functional")
        super().__init__(**kwargs)
        if inputs is not None:
            self._wire(Network(inputs, outputs))
            if not self.trainable:
                self.trainable = False

    def _wire(self, network: Network | None) -> None:
        self._network = network
        self.built = self._has_run = network is not None

    def _sublayers(self) -> list[Layer]:
        wired = self._network.layers if self._network else []
        return list(dict.fromkeys([*wired, *super()._sublayers()]))

    @property
    def layers(self) -> list[Layer]:
        return [layer for layer in self._sublayers() if not isinstance(layer, Operation)]

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        if index is not None:
            return self.layers[index]
        by_name = {layer.name: layer for layer in self.layers}
        if name not in by_name:
            raise ValueError(f'there is no layer "{name}" among {", ".join(by_name)}')
        return by_name[name]

    def build(self, input_shape: Any) -> None:
        """Makes the weights for float inputs of this shape, or of a list or dict of shapes."""

        def placeholders(shape: Any) -> Structure[KerasTensor]:
            if isinstance(shape, Mapping):
                return {key: placeholders(item) for key, item in shape.items()}
            several = shape and isinstance(shape[0], list | tuple)
            return list(map(placeholders, shape)) if several else KerasTensor(shape)

        symbolic.infer(self, placeholders(input_shape))

    def _build_config(self) -> dict[str, Any]:
        if self._network is not None or (seen := self._seen_inputs) is None:
            return {}
        return {
            "input_shape": nest.map_structure(lambda x: list(x.shape), seen),
            "input_dtype": nest.map_structure(lambda x: x.dtype.name, seen),
        }

    def get_build_config(self) -> dict[str, object] | None:
        return self._build_config()

    def build_from_config(self, config: Mapping[str, object]) -> None:
        self._build_from_config(config)

    def reset_states(self) -> None:
        """Makes the stateful layers forget what they have seen."""
        for layer in self._all_layers():
            if getattr(layer, "stateful", False) and hasattr(layer, "reset_state"):
                layer.reset_state()

    def get_compile_config(self) -> dict[str, object]:
        """Override it and `compile_from_config` if your `compile` has arguments of its own."""
        return dict(serialize({"optimizer": self.optimizer, **self._compile_arguments()}))

    def compile_from_config(self, config: Mapping[str, object]) -> None:
        names = ("optimizer", "loss", "loss_weights", "metrics", "weighted_metrics")
        self.compile(**deserialize({k: config[k] for k in names if config.get(k) is not None}))

    def _build_from_config(self, stored: Mapping[str, Any]) -> None:
        def placeholders(shape: Any, dtype: Any) -> Structure[KerasTensor]:
            if isinstance(dtype, Mapping):
                return {key: placeholders(shape[key], item) for key, item in dtype.items()}
            several = nest.is_nested(dtype)
            return list(map(placeholders, shape, dtype)) if several else KerasTensor(shape, dtype)

        if self._network is not None or not stored.get("input_shape"):
            return
        if "input_dtype" in stored:
            symbolic.infer(self, placeholders(stored["input_shape"], stored["input_dtype"]))
        else:
            Model.build(self, deserialize(stored["input_shape"]))

    def _build_for(self, inputs: Any, given: Mapping[str, Any]) -> None:
        if not is_builtin(type(self).build):
            super()._build_for(inputs, given)

    def _adapted(self, inputs: Any) -> Any:
        leaves = nest.flatten(inputs) if isinstance(inputs, list) else [inputs]
        if leaves and all(isinstance(x, str | bytes) for x in leaves):
            inputs = as_strings(inputs)
        inputs = super()._adapted(inputs)
        if self._network and is_builtin(type(self).call):
            return self._network.arranged(inputs)
        if all(hasattr(x, "shape") for x in nest.flatten(inputs)):
            self._note_inputs(inputs)
        return inputs

    def _note_inputs(self, inputs: Any) -> None:
        """Keeps the inputs' types. The batch is free, and so is any size that was seen to vary."""

        def merged(x: Any, before: Any) -> KerasTensor:
            sizes = x.shape.as_list()
            if before.ndim == x.ndim:
                sizes = [a if a == b else None for a, b in zip(sizes, before.shape, strict=True)]
            return KerasTensor([None, *sizes[1:]] if sizes else [], x.dtype)

        alike = nest.outline(inputs) == nest.outline(self._seen_inputs)
        before = self._seen_inputs if alike and self._seen_inputs is not None else inputs
        self._seen_inputs = nest.map_structure(merged, inputs, before)

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if self._network is None:
            raise NotImplementedError(f"{type(self).__name__} must define call()")
        if mask is not None:
            for x, each in zip(nest.flatten(inputs), nest.flatten(mask), strict=True):
                x._keras_mask = each
        return self._network.run(inputs)

    def _wired(self) -> Network:
        if self._network is None:
            raise AttributeError(f'"{self.name}" has no inputs or outputs: it has no keras.Input')
        return self._network

    @property
    def inputs(self) -> list[KerasTensor]:
        return nest.flatten(self._wired().inputs)

    @property
    def outputs(self) -> list[KerasTensor]:
        return nest.flatten(self._wired().outputs)

    @property
    def output_names(self) -> list[str]:
        return list(self._wired().named_outputs)

    @property
    def input(self) -> Structure[KerasTensor]:
        return self._wired().inputs

    @property
    def output(self) -> Structure[KerasTensor]:
        return self._wired().outputs

    @property
    def input_shape(self) -> tuple[int | None, ...] | list[tuple[int | None, ...]]:
        return _shapes(self.input)

    @input_shape.setter
    def input_shape(self, shape: Any) -> None:
        self._declared_shape = shape

    @property
    def output_shape(self) -> tuple[int | None, ...] | list[tuple[int | None, ...]]:
        return _shapes(self.output)

    def _named_outputs(self, outputs: Any) -> dict[str, Any]:
        if self._network is None or not is_builtin(type(self).call):
            return named_leaves(outputs, "output")
        values = dict(zip(nest.flatten(self._network.outputs), nest.flatten(outputs), strict=True))
        return {name: values[y] for name, y in self._network.named_outputs.items()}

    def _placeholders(self) -> Any:
        """For the inputs, or None where they are not known."""
        return self._network.inputs if self._network else self._seen_inputs

    def _exported_inputs(self) -> Any:
        return self._placeholders()

    def inference_function(self, input_signature: Sequence[Any] | None = None) -> Function:
        """What `convert` exports: from the named inputs, at any batch size, to the named outputs.

        A subclassed model takes what it was called with, unless `input_signature` says otherwise.
        """
        structure = self._exported_inputs()
        if input_signature is not None:
            given = input_signature[0] if len(input_signature) == 1 else list(input_signature)
            structure = nest.map_structure(lambda x: KerasTensor(x.shape, x.dtype, x.name), given)
        if structure is None:
            raise ValueError(f'the inputs of "{self.name}" are not known: call or fit it first')
        named = named_leaves(structure, "input")
        if any(x.dtype == STRING for x in named.values()):
            raise ValueError(
                f'"{self.name}" takes strings, which no graph holds. edgeflow.convert makes a text '
                "Pipeline of a model whose only input goes to a TextVectorization"
            )

        def infer(*inputs: Any) -> dict[str, Any]:
            values = dict(zip(named.values(), inputs, strict=True))
            outputs = self(symbolic.substituted(structure, values), training=False)
            return self._named_outputs(outputs)

        specs = [TensorSpec(x.spec().shape, x.dtype, name) for name, x in named.items()]
        traced: Function = function(infer, specs)
        return traced

    def _served_inputs(self, *, named: bool) -> Structure[TensorSpec]:
        structure = self._exported_inputs()
        if structure is None:
            raise ValueError(f'the inputs of "{self.name}" are not known: call or fit it first')
        specs: Structure[TensorSpec] = nest.map_structure(
            lambda x: TensorSpec(x.spec().shape, x.dtype, x.name if named else None), structure
        )
        return specs

    def _require_no_strings(self, specs: object) -> None:
        if takes_strings(specs):
            raise ValueError(
                f'"{self.name}" takes strings, which no exported graph holds. Keep it with '
                'save("model.keras"), or make a text Pipeline of it with edgeflow.convert'
            )

    def _saved_call(self, *, needed: bool) -> ConcreteFunction | None:
        """What `saved_model.save` stores as `__call__`, and as the default signature."""
        structure = self._exported_inputs()
        if not needed and (structure is None or takes_strings(structure)):
            return None
        specs = self._served_inputs(named=False)
        self._require_no_strings(specs)

        def call(inputs: object, training: bool = False) -> object:
            return self(inputs, training=training)

        return function(call).get_concrete_function(specs)

    def export(
        self,
        filepath: str | os.PathLike[str],
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Sequence[object] | None = None,
    ) -> None:
        """Writes a folder whose `serve` runs the model, for `saved_model.load` and `convert`.

        TensorFlow cannot read it. `input_signature` has an entry for each argument of `call`.
        """
        if format != "tf_saved_model":
            raise ValueError(
                f'export writes the format "tf_saved_model", not {format!r}. For a device use '
                'edgeflow.convert(model, "model.eflow"), and for ONNX name the file "model.onnx"'
            )
        if input_signature is None:
            input_signature = [self._served_inputs(named=self._network is not None)]
        self._require_no_strings(as_specs(input_signature))
        archive = ExportArchive()
        archive.track(self)
        archive.add_endpoint("serve", lambda *args: self(*args, training=False), input_signature)
        archive.write_out(filepath, verbose=verbose is None or verbose)

    def summary(
        self,
        print_fn: Callable[[str], Any] | None = None,
        *,
        expand_nested: bool = False,
        show_trainable: bool = False,
        **layout: Unpack[Layout],
    ) -> None:
        """Prints each layer's output shape and number of parameters."""
        if self._placeholders() is not None:
            symbolic.infer(self, self._placeholders())
        for line in summary_lines(
            self, expand_nested=expand_nested, show_trainable=show_trainable, **layout
        ):
            (print_fn or print)(line)

    def get_config(self) -> dict[str, Any]:
        if type(self) is not Model:
            return super().get_config()
        own = {"name": self.name, "trainable": self.trainable}
        return own | wiring.describe_network(self._wired())

    @classmethod
    def from_config(
        cls, config: Mapping[str, Any], custom_objects: Mapping[str, object] | None = None
    ) -> Self:
        if "input_layers" not in config:
            with custom_object_scope(custom_objects):
                return super().from_config(config)
        if is_builtin(cls):
            wired = ("layers", "input_layers", "output_layers", wiring.OBEYS_TRAINING)
            honoured(cls, config, ("name", "trainable", *wired))
        model = cls.__new__(cls)
        Model.__init__(model, name=config.get("name"), trainable=config.get("trainable", True))
        with custom_object_scope(custom_objects):
            model._wire(wiring.make_network(config))
        return model

    def to_json(self, **options: Any) -> str:
        """The layers without their weights. `options` are those of `json.dumps`."""
        return json.dumps(wiring.describe_layer(self), **options)

    def save(
        self,
        filepath: str | os.PathLike[str],
        overwrite: bool = True,
        *,
        include_optimizer: bool = True,
        save_format: str | None = None,
        signatures: Signatures = None,
    ) -> None:
        """Writes the layers, weights and optimizer to a .keras or .h5 file, atomically.

        A name without an extension, or `save_format="tf"`, gives the folder of `export` with a
        .keras file in it, which `load_model` opens too. With `signatures`, the folder is that of
        `saved_model.save`. Without `overwrite`, a name that is in use is a FileExistsError.
        """
        save_model(
            self,
            filepath,
            overwrite,
            include_optimizer=include_optimizer,
            save_format=save_format,
            signatures=signatures,
        )

    def save_weights(self, filepath: str | os.PathLike[str], overwrite: bool = True) -> None:
        """Writes a .weights.h5 file, atomically.

        Under another name, such as "cp.ckpt", it also becomes the folder's `latest_checkpoint`.
        """
        save_weights(self, filepath, overwrite)

    def load_weights(
        self,
        filepath: str | os.PathLike[str],
        skip_mismatch: bool = False,
        *,
        by_name: bool = False,
    ) -> None:
        """Reads all the weights from a .weights.h5, .keras or .h5 file, or changes nothing.

        `skip_mismatch` leaves out the layers that do not fit, with a warning. `by_name` reads only
        the layers whose names a model's .h5 file has. With either, the optimizer stays as it is.
        """
        load_weights(self, filepath, skip_mismatch, by_name=by_name)


name_builtin(Layer.family, Model, "Functional", "Model")
