"""The loss of each sample: the last axis of the predictions is reduced."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import edgeflow as ef
from edgeflow.core import Tensor, convert_to_tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.activations import logits_behind, softplus
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.symbolic import attach_mask
from edgeflow_converter.compose import arrays


def same_rank(a: Tensor, b: Tensor) -> tuple[Any, Any]:
    """Where one has a last axis of 1 that the other lacks, both with it if they are [batch, 1]."""
    if b.ndim == a.ndim + 1:
        return same_rank(b, a)[::-1]
    if a.ndim == b.ndim + 1 and a.shape[-1] == 1:
        return (a, ef.expand_dims(b, -1)) if b.ndim == 1 else (ef.squeeze(a, -1), b)
    return a, b


def as_floats(x: TensorLike) -> Tensor:
    x = convert_to_tensor(x)
    return x if x.dtype == ef.float32 else ef.cast(x, ef.float32)


def _paired(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function gets float tensors of one rank."""

    @functools.wraps(function)
    def paired(y_true: TensorLike, y_pred: TensorLike, *args: Any, **kwargs: Any) -> Tensor:
        y_true, y_pred = same_rank(as_floats(y_true), as_floats(y_pred))
        if y_true.ndim and y_true.ndim != y_pred.ndim:
            _refuse(y_true, y_pred, "")
        return function(y_true, y_pred, *args, **kwargs)

    return paired


def _refuse(y_true: Tensor, y_pred: Tensor, advice: str) -> None:
    shapes = f"targets of {list(y_true.shape)} do not fit predictions of {list(y_pred.shape)}"
    raise ValueError(f"{shapes}{advice}")


def _mean(x: Tensor, axis: int = -1) -> Tensor:
    return ef.reduce_mean(x, axis) if x.ndim else x


@_paired
def mean_squared_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _mean(ef.square(y_pred - y_true))


@_paired
def mean_absolute_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _mean(abs(y_pred - y_true))


@_paired
def mean_absolute_percentage_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _mean(abs(y_pred - y_true) / ef.maximum(abs(y_true), EPSILON)) * 100.0


@_paired
def mean_squared_logarithmic_error(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return mean_squared_error(*(ef.math.log1p(ef.maximum(y, EPSILON)) for y in (y_true, y_pred)))


@_paired
def huber(y_true: Tensor, y_pred: Tensor, delta: float = 1.0) -> Tensor:
    error = abs(y_pred - y_true)
    return _mean(ef.where(error <= delta, error * error * 0.5, (error - 0.5 * delta) * delta))


@_paired
def log_cosh(y_true: Tensor, y_pred: Tensor) -> Tensor:
    error = y_pred - y_true
    return _mean(error + softplus(error * -2.0) - math.log(2))


@_paired
def cosine_similarity(y_true: Tensor, y_pred: Tensor, axis: int = -1) -> Tensor:
    """Negated, so that -1 is the best."""
    a, b = (ef.math.l2_normalize(y, axis, EPSILON**2) for y in (y_true, y_pred))
    return -ef.reduce_sum(a * b, axis)


def _margin_shortfall(y_true: Tensor, y_pred: Tensor) -> Tensor:
    signs = ef.where(ef.reduce_all((y_true == 0) | (y_true == 1)), y_true * 2.0 - 1.0, y_true)
    return ef.nn.relu(1.0 - signs * y_pred)


@_paired
def hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    """Targets are -1 or 1, or else all 0 or 1."""
    return _mean(_margin_shortfall(y_true, y_pred))


@_paired
def squared_hinge(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _mean(ef.square(_margin_shortfall(y_true, y_pred)))


@_paired
def kl_divergence(y_true: Tensor, y_pred: Tensor) -> Tensor:
    y_true, y_pred = (ef.clip_by_value(y, EPSILON, 1.0) for y in (y_true, y_pred))
    return ef.reduce_sum(y_true * ef.math.log(y_true / y_pred), -1)


@_paired
def poisson(y_true: Tensor, y_pred: Tensor) -> Tensor:
    return _mean(y_pred - y_true * ef.math.log(y_pred + EPSILON))


def _logits(y_pred: Tensor, from_logits: bool, kind: str) -> Tensor | None:
    behind = logits_behind(y_pred, kind)
    if from_logits and behind is not None:
        warnings.warn(f"from_logits=True, but the model ends in a {kind}", stacklevel=2)
    if behind is not None:
        return behind
    return y_pred if from_logits else None


def _clipped_log(probabilities: Tensor) -> Tensor:
    return ef.math.log(ef.clip_by_value(probabilities, EPSILON, 1 - EPSILON))


def binary_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    logits = _logits(y_pred := as_floats(y_pred), from_logits, "sigmoid")
    y_true, scores = same_rank(as_floats(y_true), y_pred if logits is None else logits)
    if not y_true.shape.is_compatible_with(scores.shape):
        _refuse(y_true, scores, "")
    if label_smoothing:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / 2
    if logits is not None:
        return _mean(ef.nn.sigmoid_cross_entropy_with_logits(y_true, scores), axis)
    return -_mean(y_true * _clipped_log(scores) + (1.0 - y_true) * _clipped_log(1.0 - scores), axis)


def categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """Targets are distributions over the classes, such as one-hot rows."""
    y_true, y_pred = as_floats(y_true), as_floats(y_pred)
    if not y_true.shape.is_compatible_with(y_pred.shape):
        _refuse(y_true, y_pred, "; for class numbers use sparse_categorical_crossentropy")
    if label_smoothing:
        y_true = y_true * (1 - label_smoothing) + label_smoothing / y_pred.shape[axis]
    if (logits := _logits(y_pred, from_logits, "softmax")) is not None:
        return ef.nn.softmax_cross_entropy_with_logits(y_true, logits, axis)
    shares = y_pred / ef.reduce_sum(y_pred, axis, keepdims=True)
    return -ef.reduce_sum(y_true * _clipped_log(shares), axis)


def class_numbers(y_true: TensorLike, y_pred: Tensor) -> Tensor:
    """The targets as integers, with one for each row of scores."""
    labels = ef.cast(y_true, ef.int64)
    if labels.ndim == y_pred.ndim and labels.shape[-1] == 1:
        labels = ef.squeeze(labels, -1)
    if not labels.shape.is_compatible_with(y_pred.shape[:-1]):
        _refuse(labels, y_pred, "; for one-hot rows leave `sparse_` out of the name")
    return labels


def sparse_categorical_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    from_logits: bool = False,
    ignore_class: int | None = None,
    axis: int = -1,
) -> Tensor:
    """Targets are class numbers. Places with `ignore_class` are masked."""
    logits = _logits(y_pred := as_floats(y_pred), from_logits, "softmax")
    logits = arrays.move_axis(_clipped_log(y_pred) if logits is None else logits, axis, -1)
    labels = class_numbers(y_true, logits)
    if ignore_class is None:
        return ef.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    counted = labels != ignore_class
    losses = ef.nn.sparse_softmax_cross_entropy_with_logits(ef.where(counted, labels, 0), logits)
    losses = ef.where(counted, losses, 0.0)
    attach_mask(losses, counted)
    return losses
