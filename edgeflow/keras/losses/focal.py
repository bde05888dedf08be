"""Cross-entropies that weigh down what the model gets right already (Lin et al., 2017)."""

from __future__ import annotations

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.activations import sigmoid
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.losses.classes import _OfFunction
from edgeflow.keras.losses.functions import (
    _clipped_log,
    _logits,
    _mean,
    _paired,
    as_floats,
    same_rank,
)
from edgeflow_converter.compose import arrays


def binary_focal_crossentropy(
    y_true: TensorLike,
    y_pred: TensorLike,
    apply_class_balancing: bool = False,
    alpha: float = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """With `apply_class_balancing`, class 1 weighs `alpha` and class 0 the rest."""
    logits = _logits(y_pred := as_floats(y_pred), from_logits, "sigmoid")
    targets, scores = same_rank(as_floats(y_true), y_pred if logits is None else logits)
    targets = targets * (1 - label_smoothing) + label_smoothing / 2
    if logits is None:
        chances = scores
        entropies = -targets * _clipped_log(scores) - (1.0 - targets) * _clipped_log(1.0 - scores)
    else:
        chances = sigmoid(scores)
        entropies = ef.nn.sigmoid_cross_entropy_with_logits(targets, scores)
    wrong = targets * (1.0 - chances) + (1.0 - targets) * chances
    losses = wrong**gamma * entropies
    if apply_class_balancing:
        losses = losses * (targets * alpha + (1.0 - targets) * (1 - alpha))
    return _mean(losses, axis)


@_paired
def categorical_focal_crossentropy(
    y_true: Tensor,
    y_pred: Tensor,
    alpha: TensorLike = 0.25,
    gamma: float = 2.0,
    from_logits: bool = False,
    label_smoothing: float = 0.0,
    axis: int = -1,
) -> Tensor:
    """`alpha` is one weight, or one for each class."""
    classes = as_floats(arrays.size(y_pred, axis))
    targets = y_true * (1 - label_smoothing) + label_smoothing / classes
    shares = ef.nn.softmax(y_pred, axis) if from_logits else y_pred
    chances = ef.clip_by_value(shares / ef.reduce_sum(shares, axis, True), EPSILON, 1 - EPSILON)
    weights = (1.0 - chances) ** gamma * as_floats(alpha)
    return -ef.reduce_sum(weights * targets * ef.math.log(chances), axis)


@builtin
class BinaryFocalCrossentropy(_OfFunction):
    apply_class_balancing: bool = False
    alpha: float = 0.25
    gamma: float = 2.0
    from_logits: bool = False
    label_smoothing: float = 0.0
    axis: int = -1
    _function = binary_focal_crossentropy


@builtin
class CategoricalFocalCrossentropy(_OfFunction):
    alpha: TensorLike = 0.25
    gamma: float = 2.0
    from_logits: bool = False
    label_smoothing: float = 0.0
    axis: int = -1
    _function = categorical_focal_crossentropy
