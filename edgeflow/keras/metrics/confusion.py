"""Metrics of a binary decision, from counts of right and wrong answers at thresholds."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.types import TensorLike
from edgeflow.keras.backend import EPSILON
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.losses.classes import valid_places, weights_for
from edgeflow.keras.losses.functions import as_floats, same_rank
from edgeflow.keras.metrics.base import Metric


@builtin
class _Confusion(Metric):
    """A prediction above a threshold says yes, and so does a target that is not 0."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._levels = np.asarray(self._thresholds(), np.float32)
        if np.any(np.abs(self._levels - 0.5) > 0.5 + 2 * EPSILON):
            raise ValueError("thresholds lie between 0 and 1")
        shape = self._levels.shape
        self.true_positives = self.add_variable(shape, name="true_positives")
        self.false_positives = self.add_variable(shape, name="false_positives")
        self.true_negatives = self.add_variable(shape, name="true_negatives")
        self.false_negatives = self.add_variable(shape, name="false_negatives")

    def _thresholds(self) -> ArrayLike:
        raise NotImplementedError

    def update_state(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        targets, scores = same_rank(as_floats(y_true), as_floats(y_pred))
        if not targets.shape.is_compatible_with(scores.shape):
            raise ValueError(f"{self.name} needs a target of 0 or 1 for each of the predictions")
        weights = ef.ones_like(scores)
        for factor in sample_weight, valid_places(scores, y_pred):
            weights = weights if factor is None else weights * weights_for(scores, factor)
        said_yes = ef.reshape(scores, [-1, 1]) > self._levels.reshape(-1)
        for truth, yes, no in (
            (targets != 0, self.true_positives, self.false_negatives),
            (targets == 0, self.false_positives, self.true_negatives),
        ):
            row = ef.reshape(ef.where(truth, weights, 0.0), [1, -1])
            for count, answers in (yes, said_yes), (no, ~said_yes):
                count.assign_add(ef.reshape(row @ as_floats(answers), self._levels.shape))

    def _share(self, part: Tensor, rest: Tensor) -> Tensor:
        return ef.math.divide_no_nan(part, part + rest)


@builtin
class _AtThresholds(_Confusion):
    thresholds: Any = None

    def _thresholds(self) -> ArrayLike:
        return np.squeeze(0.5 if self.thresholds is None else self.thresholds)


@builtin
class TruePositives(_AtThresholds):
    _direction = "up"

    def result(self) -> Tensor:
        return self.true_positives.read()


@builtin
class FalsePositives(_AtThresholds):
    _direction = "down"

    def result(self) -> Tensor:
        return self.false_positives.read()


@builtin
class TrueNegatives(_AtThresholds):
    _direction = "up"

    def result(self) -> Tensor:
        return self.true_negatives.read()


@builtin
class FalseNegatives(_AtThresholds):
    _direction = "down"

    def result(self) -> Tensor:
        return self.false_negatives.read()


@builtin
class Precision(_AtThresholds):
    _direction = "up"

    def result(self) -> Tensor:
        return self._share(self.true_positives, self.false_positives)


@builtin
class Recall(_AtThresholds):
    _direction = "up"

    def result(self) -> Tensor:
        return self._share(self.true_positives, self.false_negatives)


@builtin
class AUC(_Confusion):
    """The area under the "ROC" or "PR" curve, from counts at evenly spaced thresholds."""

    num_thresholds: int = 200
    curve: str = "ROC"
    summation_method: str = "interpolation"
    _: KW_ONLY
    thresholds: Any = None
    from_logits: bool = False

    _direction = "up"

    def _thresholds(self) -> ArrayLike:
        if self.curve.upper() not in ("ROC", "PR") or self.summation_method != "interpolation":
            raise ValueError('AUC takes the curve "ROC" or "PR", summed by "interpolation"')
        even = np.linspace(0, 1, max(self.num_thresholds, 2))[1:-1]
        return [
            -EPSILON,
            *(even if self.thresholds is None else sorted(self.thresholds)),
            1 + EPSILON,
        ]

    def update_state(
        self, y_true: TensorLike, y_pred: TensorLike, sample_weight: TensorLike | None = None
    ) -> None:
        scores = ef.sigmoid(as_floats(y_pred)) if self.from_logits else y_pred
        super().update_state(y_true, scores, sample_weight)

    def result(self) -> Tensor:
        hits, divide = self.true_positives, ef.math.divide_no_nan
        if self.curve.upper() == "ROC":
            x = self._share(self.false_positives, self.true_negatives)
            y = self._share(hits, self.false_negatives)
            return ef.reduce_sum((x[:-1] - x[1:]) * (y[:-1] + y[1:])) * 0.5
        # Davis and Goadrich (2006): between thresholds the counts are linear, not the precision.
        said, gained = hits + self.false_positives, hits[:-1] - hits[1:]
        slope = divide(gained, said[:-1] - said[1:])
        growth = ef.math.log(ef.where(said[1:] > 0, divide(said[:-1], said[1:]), 1.0))
        areas = slope * (gained + (hits[1:] - slope * said[1:]) * growth)
        return divide(ef.reduce_sum(areas), hits[0] + self.false_negatives[0])
