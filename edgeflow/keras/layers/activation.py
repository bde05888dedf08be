"""Functions of each element, or of each row, as layers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import field, fields
from types import FunctionType, MethodType
from typing import Any, Self

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape
from edgeflow.keras import activations, regularizers
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import builtin, deserialize, resolve
from edgeflow.keras.engine.foreign_options import honoured
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.engine.symbolic import mask_of
from edgeflow.keras.layers.options import (
    activation_option,
    constraint_option,
    initializer_option,
    regularizer_option,
)
from edgeflow_converter import primitives as p

# Low enough to vanish in a softmax, yet a row of it alone gives no NaN.
MASKED_SCORE = -1e9


def masked_softmax(layer: Layer, scores: Tensor, allowed: Tensor, axis: Any = -1) -> Tensor:
    """Weights that are 0 where they are not allowed, but for a quirk of the layer."""
    if Quirk.KEEPS_MASKED_WEIGHTS in layer._quirks:
        offsets = ef.cast(ef.where(allowed, 0.0, MASKED_SCORE), scores.dtype)
        return activations.softmax(scores + offsets, axis)
    weights = activations.softmax(ef.where(allowed, scores, MASKED_SCORE), axis)
    return ef.where(allowed, weights, 0.0)


@builtin
class _Pointwise(Layer):
    supports_masking = True
    _takes_integers = False


@builtin
class Activation(_Pointwise):
    activation: Any = activation_option()

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(inputs)


@builtin
class ReLU(_Pointwise):
    max_value: float | None = None
    negative_slope: float = 0.0
    threshold: float = 0.0

    def call(self, inputs: Tensor) -> Tensor:
        return activations.relu(inputs, self.negative_slope, self.max_value, self.threshold)


@builtin
class LeakyReLU(_Pointwise):
    negative_slope: float = 0.3
    alpha: float | None = field(default=None, repr=False)  # its name in Keras 2

    def __post_init__(self) -> None:
        if self.alpha is not None:
            self.negative_slope = self.alpha
        super().__post_init__()

    def call(self, inputs: Tensor) -> Tensor:
        return activations.leaky_relu(inputs, self.negative_slope)


@builtin
class ELU(_Pointwise):
    alpha: float = 1.0

    def call(self, inputs: Tensor) -> Tensor:
        return activations.elu(inputs, self.alpha)


@builtin
class PReLU(_Pointwise):
    """A leaky ReLU that learns a slope for each element of a sample, but along `shared_axes`."""

    alpha_initializer: Any = initializer_option("zeros")
    alpha_regularizer: Any = regularizer_option()
    alpha_constraint: Any = constraint_option()
    shared_axes: Any = None

    def build(self, input_shape: TensorShape) -> None:
        shared = ef.nest.flatten(self.shared_axes)
        shape = [1 if axis in shared else size for axis, size in enumerate(input_shape)]
        self.alpha = self._add_named_weight("alpha", shape[1:])

    def call(self, inputs: Tensor) -> Tensor:
        return p.prelu(inputs, self.alpha)


@builtin
class Softmax(_Pointwise):
    """A `mask` that broadcasts to the inputs gives its false places 0."""

    axis: Any = -1

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        # A sequence's own mask has no entry for each class; it passes on to the loss instead.
        if mask is None or (mask is mask_of(inputs) and mask.ndim < inputs.ndim):
            return activations.softmax(inputs, self.axis)
        return masked_softmax(self, inputs, ef.cast(mask, ef.bool), self.axis)


@builtin
class Identity(Layer):
    supports_masking = True

    def call(self, inputs: Tensor) -> Tensor:
        return inputs


@builtin
class ActivityRegularization(Identity):
    l1: float = 0.0
    l2: float = 0.0

    def __post_init__(self) -> None:
        self.activity_regularizer = regularizers.L1L2(self.l1, self.l2)
        super().__post_init__()

    def get_config(self) -> dict[str, Any]:
        return {k: v for k, v in super().get_config().items() if k != "activity_regularizer"}


@builtin
class Masking(Layer):
    """Masks the steps at which every feature is `mask_value`, and sets them to 0."""

    mask_value: float = 0.0

    _takes_integers = False

    def call(self, inputs: Tensor) -> Tensor:
        return ef.where(ef.expand_dims(self.compute_mask(inputs), -1), inputs, 0.0)

    def compute_mask(self, inputs: Tensor, mask: Tensor | None = None) -> Tensor:
        return ef.reduce_any(ef.not_equal(inputs, self.mask_value), -1)


@also_in_keras_order(
    "function output_shape mask arguments",
    mask=FunctionType | MethodType | None,
    arguments=Mapping | None,
)
@builtin
class Lambda(Layer):
    """A function as a layer. A file holds only its name, which `custom_objects` must supply.

    The function gets `mask` and `training` if it takes them. `mask(inputs, mask)` gives the mask
    of the output.
    """

    function: Any
    output_shape: Any = field(default=None, repr=False)
    arguments: Any = None
    mask: Any = field(default=None, kw_only=True)

    _drops_mask = False

    def __post_init__(self) -> None:
        if self.mask is not None and not callable(self.mask):
            raise ValueError("a Lambda's mask is a function of the inputs and of their mask")
        self.supports_masking = self.mask is not None
        super().__post_init__()

    def call(self, inputs: Any, mask: Any = None, training: bool | None = None) -> Any:
        offered = {"mask": mask, "training": training}
        context = {k: v for k, v in offered.items() if v is not None and _takes(self.function, k)}
        return self.function(inputs, **context | (self.arguments or {}))

    def compute_mask(self, inputs: Any, mask: Tensor | None = None) -> Tensor | None:
        return self.mask(inputs, mask) if self.mask else None

    def get_config(self) -> dict[str, Any]:
        return {k: v for k, v in super().get_config().items() if k != "mask" or v is not None}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        functions: dict[str, Any] = {"function": _named_function(config["function"])}
        if config.get("mask") is not None:
            functions["mask"] = _named_function(config["mask"])
        # The output's shape is found by tracing the function, and may be stored as code.
        others = {k: v for k, v in config.items() if k not in (*functions, "output_shape")}
        return cls(**functions, **deserialize(honoured(cls, others, [x.name for x in fields(cls)])))


def _takes(function: Callable[..., object], argument: str) -> bool:
    try:
        return argument in inspect.signature(function).parameters
    except ValueError:  # a function that is written in C may not say
        return False


def _named_function(stored: object) -> Callable[..., Tensor]:
    is_named = isinstance(stored, Mapping) and stored.get("class_name") == "function"
    try:
        return resolve("keras.activations", stored if is_named else "")
    except ValueError:
        raise ValueError(
            "a Lambda holds Python code, which is never run from a file. Build the model in "
            "your own code and use load_weights, or save a named function and pass it in "
            "custom_objects"
        ) from None
