"""Losses as objects: a loss for each sample, then masks, weights and a reduction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, fields
from numbers import Integral
from typing import Any, ClassVar

import edgeflow as ef
from edgeflow.core import Tensor, nest
from edgeflow.core.types import TensorLike
from edgeflow.distribute import get_strategy
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.keras.engine.configuration import Configurable, builtin, resolve, snake_case
from edgeflow.keras.engine.symbolic import mask_of
from edgeflow.keras.losses import functions
from edgeflow.keras.losses.functions import as_floats
from edgeflow_converter.compose import arrays

_REDUCTIONS = ("sum_over_batch_size", "mean", "mean_with_sample_weight", "sum", "none")


class Reduction:
    """The names that Keras 2 gave a loss's reductions."""

    AUTO = SUM_OVER_BATCH_SIZE = "sum_over_batch_size"
    SUM, NONE = "sum", "none"


def weights_for(values: Tensor, weights: TensorLike) -> Tensor:
    """Weights or a mask, with the leading axes of the values, so that they broadcast to them."""
    weights = as_floats(weights)
    if weights.ndim == values.ndim + 1 and weights.shape[-1] == 1:
        return ef.squeeze(weights, -1)
    if weights.ndim > values.ndim:
        raise ValueError(f"weights of {list(weights.shape)} do not fit {list(values.shape)}")
    return arrays.expand_dims(weights, *range(weights.ndim, values.ndim))


def valid_places(values: Tensor, y_pred: object) -> Tensor | None:
    """1 or 0 for each of the values by the masks that they and the predictions carry, or None."""
    valid = None
    for mask in mask_of(y_pred), mask_of(values):
        if mask is not None and mask.ndim <= values.ndim:
            valid = weights_for(values, mask) * (1.0 if valid is None else valid)
    return valid


def total_weight(values: Tensor, weights: Tensor | None) -> Tensor:
    if weights is None:
        return ef.cast(ef.size(values), ef.float32)
    return ef.reduce_sum(ef.broadcast_to(weights, ef.shape(values)))


@builtin
class Loss(Configurable):
    """Subclasses define `call(y_true, y_pred)`. The default reduction is the mean over unmasked."""

    family: ClassVar[str] = "keras.losses"
    _: KW_ONLY
    reduction: str | None = "sum_over_batch_size"
    name: str = ""

    def __post_init__(self) -> None:
        if self.reduction not in (*_REDUCTIONS, "auto", None):
            raise ValueError(f"reduction is one of {_REDUCTIONS}, not {self.reduction!r}")
        self.name = self.name or snake_case(type(self).__name__)

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} must define call()")

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: TensorLike | None = None) -> Tensor:
        values = self.call(*map(tensors_of, (y_true, y_pred)))
        valid = weights = valid_places(values, y_pred)
        if sample_weight is not None:
            weights = weights_for(values, sample_weight) * (1.0 if valid is None else valid)
        if valid is not None:
            values = ef.where(valid > 0, values, 0.0)
        weighted = values if weights is None else values * weights
        if self.reduction in ("none", None):
            return weighted
        if self.reduction == "sum":
            return get_strategy().loss_from_sum(ef.reduce_sum(weighted))
        counted = weights if self.reduction == "mean_with_sample_weight" else valid
        if counted is None:
            return ef.reduce_mean(weighted)
        return get_strategy().loss_from_sum(ef.reduce_sum(weighted), total_weight(values, counted))


def tensors_of(structure: Any) -> Any:
    """float32 tensors. Lists of plain numbers make one tensor."""
    plain = not any(x is None or hasattr(x, "shape") for x in nest.flatten(structure))
    if plain and not isinstance(structure, dict):
        return as_floats(structure)
    return nest.map_structure(lambda x: None if x is None else as_floats(x), structure)


@builtin
class LossFunctionWrapper(Loss):
    fn: Any

    def __post_init__(self) -> None:
        self.fn = resolve(Loss.family, self.fn)
        self.name = self.name or getattr(self.fn, "__name__", "")
        super().__post_init__()

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        # So that a function which subtracts [batch] from [batch, 1] does not get a matrix.
        if getattr(y_true, "ndim", 0) == 1 and getattr(y_pred, "shape", ())[1:] == (1,):
            y_true = ef.expand_dims(y_true, -1)
        return self.fn(y_true, y_pred)


@builtin
class _OfFunction(Loss):
    """The fields of a subclass are the options of its function."""

    _function: ClassVar[Callable[..., Any]]

    def call(self, y_true: Any, y_pred: Any) -> Tensor:
        options = {each.name: getattr(self, each.name) for each in fields(self) if not each.kw_only}
        return type(self)._function(y_true, y_pred, **options)


@builtin
class MeanSquaredError(_OfFunction):
    _function = functions.mean_squared_error


@builtin
class MeanAbsoluteError(_OfFunction):
    _function = functions.mean_absolute_error


@builtin
class MeanAbsolutePercentageError(_OfFunction):
    _function = functions.mean_absolute_percentage_error


@builtin
class MeanSquaredLogarithmicError(_OfFunction):
    _function = functions.mean_squared_logarithmic_error


@builtin
class Huber(_OfFunction):
    delta: float = 1.0
    _function = functions.huber


@builtin
class LogCosh(_OfFunction):
    _function = functions.log_cosh


@builtin
class CosineSimilarity(_OfFunction):
    axis: int = -1
    _function = functions.cosine_similarity


@builtin
class Hinge(_OfFunction):
    _function = functions.hinge


@builtin
class SquaredHinge(_OfFunction):
    _function = functions.squared_hinge


@builtin
class KLDivergence(_OfFunction):
    _function = functions.kl_divergence


@builtin
class Poisson(_OfFunction):
    _function = functions.poisson


@builtin
class _Crossentropy(_OfFunction):
    from_logits: bool = False
    label_smoothing: float = 0.0
    axis: int = -1


@builtin
class BinaryCrossentropy(_Crossentropy):
    _function = functions.binary_crossentropy


@builtin
class CategoricalCrossentropy(_Crossentropy):
    _function = functions.categorical_crossentropy


@also_in_keras_order(
    "from_logits ignore_class reduction axis label_smoothing name dtype",
    reduction=str | None,
    axis=Integral,
)
@builtin
class SparseCategoricalCrossentropy(_OfFunction):
    from_logits: bool = False
    ignore_class: int | None = None
    axis: int = -1
    _function = functions.sparse_categorical_crossentropy
