"""Metrics that are the mean of a function of targets and predictions."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, fields
from typing import Any, ClassVar

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.engine.configuration import builtin, resolve
from edgeflow.keras.losses import functions
from edgeflow.keras.losses.classes import (
    Loss,
    LossFunctionWrapper,
    tensors_of,
    valid_places,
    weights_for,
)
from edgeflow.keras.losses.functions import as_floats, class_numbers, same_rank
from edgeflow.keras.metrics.base import Direction, Metric, _Mean


def binary_accuracy(y_true: TensorLike, y_pred: TensorLike, threshold: float = 0.5) -> Tensor:
    y_true, y_pred = same_rank(as_floats(y_true), as_floats(y_pred))
    return as_floats(y_true == as_floats(y_pred > threshold))


def sparse_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    y_pred = as_floats(y_pred)
    return as_floats(class_numbers(y_true, y_pred) == ef.argmax(y_pred, -1))


def categorical_accuracy(y_true: TensorLike, y_pred: TensorLike) -> Tensor:
    return sparse_categorical_accuracy(ef.argmax(y_true, -1), y_pred)


def sparse_top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    """A class that ties for the last of the k places is among them."""
    y_pred = as_floats(y_pred)
    chosen = ef.one_hot(class_numbers(y_true, y_pred), y_pred.shape[-1]) > 0
    score = ef.reduce_sum(ef.where(chosen, y_pred, 0.0), -1, keepdims=True)
    ahead = ef.reduce_sum(as_floats(~(y_pred <= score)), -1)
    return as_floats((ahead < k) & ef.reduce_any(chosen, -1))


def top_k_categorical_accuracy(y_true: TensorLike, y_pred: TensorLike, k: int = 5) -> Tensor:
    return sparse_top_k_categorical_accuracy(ef.argmax(y_true, -1), y_pred, k)


def accuracy(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Binary, sparse or categorical accuracy, whichever the shapes call for."""
    if y_pred.ndim < 2 or y_pred.shape[-1] == 1:
        return binary_accuracy(y_true, y_pred)
    if y_true.ndim < y_pred.ndim or y_true.shape[-1] == 1:
        return sparse_categorical_accuracy(y_true, y_pred)
    return categorical_accuracy(y_true, y_pred)


def _equality(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return as_floats(ef.equal(*same_rank(y_true, y_pred)))


_ACCURACIES = (
    accuracy,
    binary_accuracy,
    categorical_accuracy,
    sparse_categorical_accuracy,
    sparse_top_k_categorical_accuracy,
    top_k_categorical_accuracy,
    _equality,
)


def _direction_of(function: object) -> Direction | None:
    """An accuracy is better up and a loss down. Of a user's function it is not known."""
    if function in _ACCURACIES:
        return "up"
    if isinstance(function, Metric):
        return function._direction
    is_loss = isinstance(function, Loss) or inspect.getmodule(function) is functions
    return "down" if is_loss else None


@builtin
class _OfFunction(_Mean):
    """The fields of a subclass are the options of its function."""

    _function: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        if "_function" in vars(cls):
            cls._direction = _direction_of(cls._function)

    def _values(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        given = (each.name for each in fields(self) if each.name not in ("name", "dtype"))
        return type(self)._function(y_true, y_pred, **{name: getattr(self, name) for name in given})

    def update_state(  # type: ignore[override]
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        values = self._values(tensors_of(y_true), tensors_of(y_pred))
        weights = valid_places(values, y_pred)
        if sample_weight is not None:
            weights = weights_for(values, sample_weight) * (1.0 if weights is None else weights)
        self._add(as_floats(values), weights)


@builtin
class MeanMetricWrapper(_OfFunction):
    fn: Any

    def __post_init__(self) -> None:
        self.fn = resolve(Metric.family, self.fn)
        self._direction = self._direction or _direction_of(self.fn)  # type: ignore[misc]
        self.name = self.name or getattr(self.fn, "name", None) or getattr(self.fn, "__name__", "")
        super().__post_init__()

    def _values(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        return LossFunctionWrapper(self.fn).call(y_true, y_pred)


@builtin
class _Named(_OfFunction):
    name: str = ""


@builtin
class Accuracy(_Named):
    """How often the predictions equal the targets."""

    _function = _equality


@builtin
class BinaryAccuracy(_Named):
    _: KW_ONLY
    threshold: float = 0.5
    _function = binary_accuracy


@builtin
class CategoricalAccuracy(_Named):
    _function = categorical_accuracy


@builtin
class SparseCategoricalAccuracy(_Named):
    _function = sparse_categorical_accuracy


@builtin
class TopKCategoricalAccuracy(_OfFunction):
    k: int = 5
    _function = top_k_categorical_accuracy


@builtin
class SparseTopKCategoricalAccuracy(_OfFunction):
    k: int = 5
    _function = sparse_top_k_categorical_accuracy


@builtin
class MeanSquaredError(_Named):
    _function = functions.mean_squared_error


@builtin
class RootMeanSquaredError(MeanSquaredError):
    def result(self) -> Tensor:
        return ef.sqrt(super().result())


@builtin
class MeanAbsoluteError(_Named):
    _function = functions.mean_absolute_error


@builtin
class MeanAbsolutePercentageError(_Named):
    _function = functions.mean_absolute_percentage_error


@builtin
class MeanSquaredLogarithmicError(_Named):
    _function = functions.mean_squared_logarithmic_error


@builtin
class KLDivergence(_Named):
    _function = functions.kl_divergence


@builtin
class BinaryCrossentropy(_Named):
    _: KW_ONLY
    from_logits: bool = False
    label_smoothing: float = 0.0
    _function = functions.binary_crossentropy


@builtin
class CategoricalCrossentropy(BinaryCrossentropy):
    _: KW_ONLY
    axis: int = -1
    _function = functions.categorical_crossentropy


@builtin
class SparseCategoricalCrossentropy(_Named):
    _: KW_ONLY
    from_logits: bool = False
    ignore_class: int | None = None
    axis: int = -1
    _function = functions.sparse_categorical_crossentropy
