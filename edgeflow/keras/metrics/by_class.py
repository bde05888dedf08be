"""Metrics that keep sums for each class or output, and average the scores of those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, Variable
from edgeflow.core.types import TensorLike
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.losses.classes import weights_for
from edgeflow.keras.losses.functions import as_floats, same_rank
from edgeflow.keras.metrics.base import Metric

_ratio = ef.math.divide_no_nan


def _require_choice(name: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise ValueError(f"{name} is {', '.join(choices)} or None, not {given!r}")


@builtin
class _OfColumns(Metric):
    """For [batch, columns]. The first batch says how many columns there are."""

    _direction = "up"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._sums: Variable | None = None  # a row for each of the terms

    def _terms(self, y_true: Tensor, y_pred: Tensor, weights: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def _score(self, *sums: Tensor) -> Tensor:
        raise NotImplementedError

    def update_state(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        targets, outputs = same_rank(as_floats(y_true), as_floats(y_pred))
        if outputs.ndim != 2 or not targets.shape.is_compatible_with(outputs.shape):
            raise ValueError(
                f"{type(self).__name__} takes targets and predictions of one shape "
                f"[batch, outputs], not {list(targets.shape)} and {list(outputs.shape)}"
            )
        weights = ef.ones_like(targets)
        if sample_weight is not None:
            weights = weights * weights_for(targets, sample_weight)
        sums = ef.reduce_sum(ef.stack(self._terms(targets, outputs, weights)), 1)
        if self._sums is None:
            self._sums = self.add_variable(sums.shape, name="sums")
        self._sums.assign_add(sums)

    def result(self) -> Tensor:
        return ef.constant(0.0) if self._sums is None else self._score(*ef.unstack(self._sums))


@builtin
class F1Score(_OfColumns):
    """Of one-hot targets. Without a `threshold`, the highest score is the prediction."""

    average: str | None = None
    threshold: float | None = None
    name: str = field(default="f1_score", kw_only=True)

    def __post_init__(self) -> None:
        _require_choice("average", self.average, ("micro", "macro", "weighted"))
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {self.threshold}")
        super().__post_init__()

    def _terms(self, y_true: Tensor, y_pred: Tensor, weights: Tensor) -> list[Tensor]:
        if self.threshold is None:
            # A row of zeros predicts nothing.
            chosen = (y_pred >= ef.reduce_max(y_pred, -1, True)) & (abs(y_pred) > 1e-9)
        else:
            chosen = y_pred > self.threshold
        predicted = as_floats(chosen) * weights
        return [predicted * y_true, predicted, y_true * weights]

    def _score(self, *sums: Tensor) -> Tensor:
        right, predicted, actual = map(ef.reduce_sum, sums) if self.average == "micro" else sums
        scores = _ratio(2.0 * right, predicted + actual)
        if self.average == "weighted":
            return _ratio(ef.reduce_sum(scores * actual), ef.reduce_sum(actual))
        return scores if self.average is None else ef.reduce_mean(scores)


@builtin
class R2Score(_OfColumns):
    """The share of the targets' variance that is explained, adjusted for `num_regressors`."""

    class_aggregation: str | None = "uniform_average"
    num_regressors: int = 0
    name: str = field(default="r2_score", kw_only=True)

    def __post_init__(self) -> None:
        averages = ("uniform_average", "variance_weighted_average")
        _require_choice("class_aggregation", self.class_aggregation, averages)
        if self.num_regressors < 0:
            raise ValueError(f"num_regressors cannot be {self.num_regressors}")
        super().__post_init__()

    def _terms(self, y_true: Tensor, y_pred: Tensor, weights: Tensor) -> list[Tensor]:
        weighted = (y_true, ef.square(y_true), ef.square(y_true - y_pred))
        return [as_floats(weights != 0), weights, *(term * weights for term in weighted)]

    def _score(self, *sums: Tensor) -> Tensor:
        samples, weight, total, squares, errors = sums
        spread = squares - total * _ratio(total, weight)
        # A constant target scores 1 if it is met exactly, and otherwise 0.
        scores = ef.where(spread == 0, as_floats(errors == 0), 1.0 - _ratio(errors, spread))
        if self.class_aggregation == "uniform_average":
            scores = ef.reduce_mean(scores)
        elif self.class_aggregation is not None:
            scores = _ratio(ef.reduce_sum(scores * spread), ef.reduce_sum(spread))
        if not self.num_regressors:
            return scores
        count = ef.reduce_max(samples)
        freedom = count - 1.0 - self.num_regressors
        return ef.where(freedom > 0, 1.0 - (1.0 - scores) * _ratio(count - 1.0, freedom), scores)


@builtin
class MeanIoU(Metric):
    """Intersection over union, as the mean over the classes that occur."""

    num_classes: int
    ignore_class: int | None = field(default=None, kw_only=True)
    sparse_y_true: bool = field(default=True, kw_only=True)
    sparse_y_pred: bool = field(default=True, kw_only=True)
    axis: int = field(default=-1, kw_only=True)

    _direction = "up"

    def __post_init__(self) -> None:
        super().__post_init__()
        # In float32, a count of pixels would soon stop growing.
        self.total_cm = self.add_variable([self.num_classes] * 2, dtype=np.float64, name="total_cm")

    def _classes(self, y: TensorLike, is_sparse: bool) -> Tensor:
        return ef.reshape(ef.cast(y if is_sparse else ef.argmax(y, self.axis), np.int32), [-1])

    def update_state(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        actual = self._classes(y_true, self.sparse_y_true)
        predicted = self._classes(y_pred, self.sparse_y_pred)
        count = self.num_classes
        counts = (ef.minimum(actual, predicted) >= 0) & (ef.maximum(actual, predicted) < count)
        if self.ignore_class is not None:
            counts = counts & (actual != self.ignore_class)
        weights = ef.ones_like(actual, np.float32)
        if sample_weight is not None:
            weights = weights * ef.reshape(as_floats(sample_weight), [-1])
        cells = ef.where(counts, actual * count + predicted, -1)
        sums = ef.math.unsorted_segment_sum(weights, cells, count * count)
        self.total_cm.assign_add(ef.cast(ef.reshape(sums, [count, count]), self.total_cm.dtype))

    def result(self) -> Tensor:
        matrix = as_floats(self.total_cm)
        both = ef.reduce_sum(matrix * ef.eye(self.num_classes), 0)
        either = ef.reduce_sum(matrix, 0) + ef.reduce_sum(matrix, 1) - both
        return _ratio(ef.reduce_sum(_ratio(both, either)), ef.reduce_sum(as_floats(either > 0)))
