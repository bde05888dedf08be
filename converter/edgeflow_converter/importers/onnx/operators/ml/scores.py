"""What the classifiers and regressors share: their rows of features, scores and classes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, reductions
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import choose
from edgeflow_converter.ir import Value, constant

# ONNX's reference and ONNX Runtime both take Winitzki's approximation for the inverse of erf.
_WINITZKI = 0.147
_NEARLY_ZERO = 1e-7


def rows(x: Value, dtype: DTypeLike = np.float32) -> Value:
    """[samples, features]. A vector is one sample."""
    if x.ndim not in (1, 2):
        raise ConversionError(f"it takes rows of features, not {x.type}")
    return arrays.cast(x if x.ndim == 2 else arrays.expand_dims(x, 0), dtype)


def _softmax_of_nonzero(scores: Value) -> Value:
    peak = arrays.reduce(p.reduce_max, scores, -1, keepdims=True)
    weights = p.select(abs(scores) > _NEARLY_ZERO, p.exp(scores - peak), 0)
    return weights / arrays.reduce(p.reduce_sum, weights, -1, keepdims=True)


def _probit(probabilities: Value) -> Value:
    centred = 2 * probabilities - 1
    logarithm = p.log((1 - centred) * (1 + centred))
    half = 2 / (math.pi * _WINITZKI) + logarithm / 2
    return p.sign(centred) * p.sqrt(2 * (p.sqrt(half * half - logarithm / _WINITZKI) - half))


# In the order in which TreeEnsemble numbers them.
TRANSFORMS: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda scores: scores,
    "SOFTMAX": reductions.softmax,
    "LOGISTIC": activations.sigmoid,
    "SOFTMAX_ZERO": _softmax_of_nonzero,
    "PROBIT": _probit,
}


def transformed(scores: Value, post_transform: str) -> Value:
    return choose(post_transform, TRANSFORMS, "post_transform")(scores)


def both_classes(score: Value, *, is_probability: bool) -> Value:
    """The scores of two classes, from the column that holds the second's."""
    return arrays.concatenate([1 - score if is_probability else -score, score], 1)


def best_class(scores: Value, classes: Sequence[int]) -> Value:
    if scores.shape[1] != len(classes):
        raise ConversionError(f"it has {scores.shape[1]} scores for {len(classes)} classes")
    return p.gather(constant(classes, np.int64), reductions.argmax(scores))
