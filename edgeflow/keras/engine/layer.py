"""Layer: weights, a `call`, and what happens around it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import KW_ONLY, field, fields
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, Variable, init_scope, mark, nest
from edgeflow.core.autograph import as_traced
from edgeflow.core.frames import require_eager
from edgeflow.core.random_state import use_seed
from edgeflow.core.types import DTypeLike, Structure
from edgeflow.keras import constraints, regularizers
from edgeflow.keras.backend import unique_name
from edgeflow.keras.engine import state, symbolic, tracking
from edgeflow.keras.engine.call_arguments import (
    Caller,
    current_caller,
    parameter_names,
    pass_masks,
    training_of,
)
from edgeflow.keras.engine.configuration import Configurable, builtin, is_builtin, snake_case
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.seeds import SeedGenerator
from edgeflow.keras.engine.symbolic import Call, KerasTensor, attach_mask, mask_of
from edgeflow.keras.engine.tensorflow_state import translated
from edgeflow_converter import ir

# In the metadata of a field: the function that makes an object of what the caller gave.
RESOLVER = "resolver"
_RUN_AS_FLOAT32 = ("mixed_float16", "mixed_bfloat16", "float16", "bfloat16", "None")
_KERAS_2_ORDER = ("name", "shape", "dtype", "initializer", "regularizer", "trainable", "constraint")
_Method = TypeVar("_Method", bound=Callable[..., object])


def shapes_of(structure: object) -> Any:
    def shape(x: Any) -> TensorShape | None:
        return TensorShape(TensorShape(x.shape).as_list()) if hasattr(x, "shape") else None

    return nest.map_structure(shape, structure)


def _noting_build(build: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(build)
    def noted(self: Layer, *args: Any, **kwargs: Any) -> None:
        with init_scope():
            build(self, *args, **kwargs)
        self.built = True
        self._built_for = args[0] if args else kwargs.get("input_shape")

    return noted


def _name_may_come_first(method: _Method) -> _Method:
    """Keras 2's order starts (name, shape), and no shape is a string."""

    @functools.wraps(method)
    def either(self: Layer, *args: object, **kwargs: object) -> object:
        if not args or not isinstance(args[0], str):
            return method(self, *args, **kwargs)
        if len(args) > len(_KERAS_2_ORDER):
            raise TypeError(f"name the arguments of add_weight after {_KERAS_2_ORDER[-1]}")
        return method(self, **dict(zip(_KERAS_2_ORDER, args, strict=False)), **kwargs)

    return cast(_Method, either)


@builtin
class Layer(Configurable, state.Checkpointed):
    """Subclasses make weights in `build(input_shape)` and compute in `call(inputs)`.

    `call` may also take `training` and `mask`, which are filled in. Layers and variables that are
    attributes, also in lists and dicts, belong to the layer.
    """

    family: ClassVar[str] = "keras.layers"
    _: KW_ONLY
    name: str = ""
    trainable: bool = True
    dtype: Any = None
    activity_regularizer: Any = field(default=None, metadata={RESOLVER: regularizers.get})
    autocast: bool = field(default=True, repr=False)
    input_shape: Any = field(default=None, repr=False)
    batch_input_shape: Sequence[int | None] | None = field(default=None, repr=False)

    built = False
    _built_for = cast(object, None)  # the shape that `build` was given
    supports_masking = False
    _is_model = False
    _quirks = frozenset[Quirk]()
    _takes_integers = True  # else they are cast to the layer's type

    def __init_subclass__(cls) -> None:
        if "build" in vars(cls) and not (cls._is_model and is_builtin(cls)):
            cls.build = _noting_build(cls.build)  # type: ignore[method-assign]
        if "compute_mask" in vars(cls):
            cls.supports_masking = True

    def __post_init__(self) -> None:
        self.name = self.name or unique_name(snake_case(type(self).__name__).strip("_"))
        if not isinstance(self.name, str):
            raise ValueError(f"a layer's name must be text, not {self.name!r:.40}")
        try:
            self.dtype = (
                "float32"
                if str(self.dtype) in _RUN_AS_FLOAT32
                else ef.as_dtype(self.dtype).dtype.name
            )
        except TypeError:
            raise ValueError(f"the dtype policy {self.dtype!r} is not supported") from None
        if self.batch_input_shape is not None:
            self.input_shape = tuple(self.batch_input_shape)[1:]
        self._weights: list[Variable] = []
        self._calls: list[Call[Layer]] = []
        self._added_losses: list[Any] = []
        self._output_shapes: Any = None
        self._has_run = False
        for each in fields(self):
            if resolve := each.metadata.get(RESOLVER):
                setattr(self, each.name, resolve(getattr(self, each.name)))

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "trainable" and "_weights" in vars(self):
            for weight in self._own_weights():
                weight.learnable = getattr(weight, "learnable", weight.trainable)  # type: ignore[attr-defined]
                weight.trainable = bool(value) and weight.learnable  # type: ignore[attr-defined]
            for layer in self._sublayers():
                layer.trainable = value

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name}, built={self.built}>"

    def build(self, input_shape: Any) -> None:
        """Makes the weights, once, before the first `call`. A free size is None."""

    def call(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def compute_mask(self, inputs: Any, mask: Any = None) -> Structure[Tensor | None]:
        return mask if self.supports_masking else None

    def compute_output_shape(self, input_shape: Any) -> Structure[TensorShape | None]:
        several = input_shape and isinstance(input_shape[0], list | tuple)
        given = list(map(KerasTensor, input_shape)) if several else KerasTensor(input_shape)
        return shapes_of(symbolic.infer(self, given))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if "_weights" not in vars(self):
            raise RuntimeError(f"{type(self).__name__}.__init__ must call super().__init__()")
        if symbolic.placeholders_in((args, kwargs)):
            outputs = symbolic.infer(self, *args, **kwargs)
            self._forget_losses()
            self._record_call(args, kwargs, outputs)
            return outputs
        if (caller := current_caller.get()) is None:
            self._forget_losses()
            caller = Caller("" if self._is_model else self.name, None)
        else:
            caller = caller._replace(path=f"{caller.path}/{self.name}".removeprefix("/"))
        with ir.layer(caller.path or self.name):
            try:
                outputs = self._run(caller, args, kwargs)
            except (TypeError, ValueError) as error:
                if not hasattr(error, "__notes__"):
                    error.add_note(f'in the layer "{caller.path or self.name}"')
                raise
        return mark(caller.path, outputs) if caller.path else outputs

    def _record_call(
        self, args: Sequence[object], kwargs: Mapping[str, object], outputs: object
    ) -> None:
        call = Call(self, args, kwargs, outputs)
        for output in symbolic.placeholders_in(outputs):
            output.call, output.name = call, self.name
        self._calls.append(call)

    def _run(self, caller: Caller, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        names = parameter_names(type(self).call)
        args = [self._adapted(args[0]), *map(self._tensors, args[1:])] if args else []
        kwargs = {name: self._tensors(value) for name, value in kwargs.items()}
        # `training` and `mask` are filled in by name, so those that were given by place get theirs.
        while 1 < len(args) <= len(names) and (last := names[len(args) - 1]) in (
            "training",
            "mask",
        ):
            kwargs[last] = args.pop()
        given = dict(zip(names, args, strict=False)) | kwargs
        inputs: Any = args[0] if args else given.get(names[0])
        training = training_of(given.get("training"), caller)
        kwargs.pop("training", None)
        if training is not None and "training" in names[len(args) :]:
            kwargs["training"] = training
        mask = pass_masks(inputs, given, names[len(args) :], kwargs)
        token = current_caller.set(caller._replace(training=training))
        try:
            if self._awaited is not None:
                # Initializers must not move the global random state, which is restored already.
                with use_seed(0):
                    self._ensure_built(inputs, given)
                    symbolic.infer(self.call, *_placeholders(args), **_placeholders(kwargs))
                self._forget_losses()
                self._has_run = True
                self._restore_awaited()
            self._ensure_built(inputs, given)
            outputs = as_traced(self.call)(*args, **kwargs)
        finally:
            current_caller.reset(token)
        self._has_run = True
        if self._drops_mask and outputs is inputs and mask_of(outputs) is not None:
            outputs = ef.identity(outputs)  # another tensor, which carries no mask
        self._finish(inputs, mask, outputs)
        return outputs

    def _adapted(self, inputs: Any) -> Any:
        """The first argument as tensors."""
        leaves = nest.flatten(inputs)
        if isinstance(inputs, list) and leaves and all(type(x) in (int, float) for x in leaves):
            inputs = ef.constant(inputs)
        return self._tensors(inputs, integers=self._takes_integers)

    def _tensors(self, structure: object, *, integers: bool = True) -> Any:
        def converted(x: Any) -> object:
            if not isinstance(x, np.ndarray | Tensor):
                return x
            y = x if isinstance(x, Tensor) else ef.constant(x)
            wanted = self.compute_dtype
            if self.autocast and y.dtype != wanted and (y.dtype.kind == "f" or not integers):
                y = ef.cast(y, wanted)
                attach_mask(y, mask_of(x))
            return y

        return nest.map_structure(converted, structure)

    def _ensure_built(self, inputs: Any, given: Mapping[str, Any]) -> None:
        if not self.built:
            self._build_for(inputs, given)
            self.built = True
            if not self.trainable:
                self.trainable = False  # again, now that the layers within exist

    def _build_for(self, inputs: Any, given: Mapping[str, Any]) -> None:
        names = parameter_names(type(self).build)
        if len(names) > 1:
            owners = {name: name.removesuffix("_shape") for name in names}
            self.build(**{n: shapes_of(given[o]) for n, o in owners.items() if o in given})
        elif names:
            self.build(shapes_of(inputs))
        else:
            self.build()  # type: ignore[call-arg]

    @property
    def _drops_mask(self) -> bool:
        """Whether the output has no mask even where `call` hands its input back."""
        return is_builtin(type(self)) and not (self.supports_masking or self._is_model)

    def _finish(self, inputs: Any, mask: Any, outputs: Any) -> None:
        self._output_shapes = shapes_of(outputs)
        tensors = nest.flatten(outputs)
        if self.activity_regularizer is not None:
            for y in tensors:
                rows = ef.cast(ef.shape(y)[0], y.dtype) if y.ndim else 1.0
                self.add_loss(self.activity_regularizer(y) / rows)
        if self.supports_masking:
            masks = nest.flatten(self.compute_mask(inputs, mask))
            for y, new in zip(tensors, masks, strict=False):
                if new is not None and mask_of(y) is None and type(y) is Tensor:
                    attach_mask(y, new)

    @property
    def compute_dtype(self) -> str:
        return str(self.dtype) if np.dtype(self.dtype).kind == "f" else "float32"

    variable_dtype = compute_dtype

    @_name_may_come_first
    def add_weight(
        self,
        shape: Sequence[Any] | None = None,
        initializer: object = None,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        regularizer: object = None,
        constraint: object = None,
        name: str | None = None,
    ) -> tracking.Weight:
        """A new variable of this layer: Glorot uniform by default, or zeros for integers."""
        dtype = ef.as_dtype(dtype or self.compute_dtype)
        if initializer is None:
            initializer = "glorot_uniform" if dtype.kind == "f" else "zeros"
        path = f"{self.name}/{name or f'variable_{len(self._weights)}'}"
        weight = tracking.make_weight(path, () if shape is None else shape, initializer, dtype)
        weight.learnable, weight.trainable = trainable, trainable and self.trainable
        weight.regularizer = regularizers.get(regularizer)
        weight.constraint = constraints.get(constraint)
        self._weights.append(weight)
        return weight

    def _add_named_weight(self, name: str, shape: Sequence[Any], like: str = "") -> tracking.Weight:
        """A weight whose initializer, regularizer and constraint are fields with its name."""
        kinds = ("initializer", "regularizer", "constraint")
        options: dict[str, Any] = {k: getattr(self, f"{like or name}_{k}") for k in kinds}
        return self.add_weight(shape, name=name, **options)

    def _sublayers(self) -> list[Layer]:
        return tracking.attributes(self, Layer)

    def _all_layers(self) -> list[Layer]:
        """This one and all below it, once each."""
        found: dict[Layer, None] = {}
        pending = [self]
        while pending:
            if (layer := pending.pop()) not in found:
                found[layer] = None
                pending += reversed(layer._sublayers())
        return list(found)

    @property
    def submodules(self) -> Sequence[Layer]:
        """All the layers within, unless a subclass has an attribute of this name."""
        return cast(Sequence[Layer], vars(self).get("submodules", tuple(self._all_layers()[1:])))

    @submodules.setter
    def submodules(self, layers: Sequence[Layer]) -> None:
        vars(self)["submodules"] = layers

    def _own_weights(self) -> list[Variable]:
        """In the order of Keras: those declared trainable first."""
        weights = dict.fromkeys([*self._weights, *tracking.attributes(self, Variable)])
        return sorted(weights, key=lambda w: not getattr(w, "learnable", w.trainable))

    def _unweighed_variables(self) -> list[Variable]:
        return [generator.state for generator in tracking.attributes(self, SeedGenerator)]

    def _states(self) -> list[Variable]:
        return [state for layer in self._all_layers() for state in layer._unweighed_variables()]

    @property
    def weights(self) -> list[Any]:
        return list(dict.fromkeys(w for layer in self._all_layers() for w in layer._own_weights()))

    @property
    def variables(self) -> list[Any]:
        """The weights, and the states of random streams and of stateful layers."""
        return self.weights + self._states()

    @property
    def trainable_weights(self) -> list[Any]:
        return [w for w in self.weights if w.trainable] if self.trainable else []

    trainable_variables = trainable_weights

    @property
    def non_trainable_weights(self) -> list[Any]:
        return [w for w in self.weights if not (w.trainable and self.trainable)]

    @property
    def non_trainable_variables(self) -> list[Any]:
        return self.non_trainable_weights + self._states()

    def get_weights(self) -> list[Any]:
        require_eager("get_weights")
        return [weight.fetch().copy() for weight in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        require_eager("set_weights")
        own = self.weights
        if len(own) != len(weights):
            advice = "" if self.built else "; build it first"
            raise ValueError(f'"{self.name}" has {len(own)} weights, not {len(weights)}{advice}')
        keyed = {f"weight {i} ({weight.name})": weight for i, weight in enumerate(own)}
        state.restore(keyed, dict(zip(keyed, weights, strict=True)), self.name)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f'"{self.name}" is not built yet: call it, or give it an Input')
        return sum(int(np.prod(weight.shape)) for weight in self.weights)

    def _keyed_variables(self) -> dict[str, Variable]:
        keyed = {f"weights/{i}/{weight.name}": weight for i, weight in enumerate(self.weights)}
        return keyed | {f"states/{i}": each for i, each in enumerate(self._states())}

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        # The layers within may be built only by the first call.
        if self._has_run or all(layer.built for layer in self._all_layers()):
            state.restore(self._keyed_variables(), translated(self, arrays), self.name)
        else:
            self._awaited = dict(arrays)

    def save_own_variables(self, store: MutableMapping[str, ir.Array]) -> None:
        """Puts in `store` what a file holds of this layer, without the layers within it."""
        store.update({str(i): weight.fetch() for i, weight in enumerate(self._own_weights())})

    def load_own_variables(self, store: Mapping[str, ir.Array]) -> None:
        state.restore({str(i): w for i, w in enumerate(self._own_weights())}, store, self.name)

    def save_assets(self, dir_path: str) -> None:
        """Override it to write files into this folder, which a .keras file then holds."""

    def load_assets(self, dir_path: str) -> None:
        """Override it to read what `save_assets` wrote."""

    def get_build_config(self) -> dict[str, object] | None:
        """Override it and `build_from_config` if `build` needs more than the shape."""
        return None if self._built_for is None else {"input_shape": self._built_for}

    def build_from_config(self, config: Mapping[str, object]) -> None:
        if config and "input_shape" in config:
            self.build(config["input_shape"])

    def add_loss(self, loss: Any) -> None:
        """Within `call`: a scalar that `fit` adds to the loss."""
        self._added_losses += nest.flatten(loss)

    def _forget_losses(self) -> None:
        for layer in self._all_layers():
            layer._added_losses.clear()

    @property
    def losses(self) -> list[Any]:
        """Those added in the last call, and the penalties on the trainable weights."""
        added = [loss for layer in self._all_layers() for loss in layer._added_losses]
        penalized = (w for w in self.trainable_weights if getattr(w, "regularizer", None))
        return added + [weight.regularizer(weight) for weight in penalized]

    def _first_call(self) -> Call[Layer]:
        if not self._calls:
            raise AttributeError(f'"{self.name}" is not part of a functional model')
        return self._calls[0]

    @property
    def input(self) -> Structure[KerasTensor]:
        inputs = self._first_call().inputs
        return inputs[0] if len(inputs) == 1 else inputs

    @property
    def output(self) -> Any:
        return self._first_call().outputs

    def get_config(self) -> dict[str, Any]:
        config = super().get_config() | {"name": self.name, "trainable": self.trainable}
        if config.get("activity_regularizer") is None:
            config.pop("activity_regularizer", None)
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """A subclass need not pass `name` and `trainable` on to be restored with them."""
        accepted = inspect.signature(cls.__init__).parameters
        if is_builtin(cls) or any(p.kind is p.VAR_KEYWORD for p in accepted.values()):
            return super().from_config(config)
        later = {k for k in ("name", "trainable", "dtype") if k in config and k not in accepted}
        layer = super().from_config({k: v for k, v in config.items() if k not in later})
        for name in later - {"dtype"}:
            setattr(layer, name, config[name])
        return layer


def _placeholders(structure: object) -> Any:
    def placeholder(x: Any) -> object:
        return KerasTensor(x.shape, x.dtype) if isinstance(x, Tensor) else x

    return nest.map_structure(placeholder, structure)
