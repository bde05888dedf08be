"""Linear models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter.importers.onnx.operators.ml.scores import (
    best_class,
    both_classes,
    rows,
    transformed,
)
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value


def affine(
    x: Value, coefficients: Sequence[float], intercepts: Sequence[float], targets: int
) -> Value:
    """`coefficients` has one row for each target."""
    y = rows(x) @ np.array(coefficients, np.float32).reshape(targets, -1).T
    return y + np.array(intercepts, np.float32) if intercepts else y


@handles("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    x: Value,
    *,
    coefficients: Sequence[float] = (),
    intercepts: Sequence[float] = (),
    targets: int = 1,
    post_transform: str = "NONE",
) -> Value:
    return transformed(affine(x, coefficients, intercepts, targets), post_transform)


@handles(
    "ai.onnx.ml.LinearClassifier",
    ignores={"multi_class": "it says how the model was trained; post_transform gives the scores"},
)
def linear_classifier(
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    multi_class: int = 0,
    post_transform: str = "NONE",
) -> tuple[Value, Value]:
    scores = affine(x, coefficients, intercepts, len(intercepts) or len(classlabels_ints))
    if scores.shape[1] != 1 or len(classlabels_ints) != 2:
        return best_class(scores, classlabels_ints), transformed(scores, post_transform)
    # One row of coefficients separates two classes, at 0.
    label = best_class(both_classes(scores, is_probability=False), classlabels_ints)
    both = both_classes(scores, is_probability=post_transform == "NONE")
    return label, transformed(both, post_transform)
