"""Support vector machines, in libsvm's form: one decision for each pair of classes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, control
from edgeflow_converter.compose.math import clip, tanh
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import refuse
from edgeflow_converter.importers.onnx.operators.ml.linear import affine
from edgeflow_converter.importers.onnx.operators.ml.scores import (
    best_class,
    both_classes,
    rows,
    transformed,
)
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Array, Value, constant

# libsvm's constants. Its iteration stops early, so other ones would give other probabilities.
_LEAST_PROBABILITY = 1e-7
_COUPLING_TOLERANCE = 0.005
_MOST_COUPLING_STEPS = 100
# Up to this gamma * |vector|², float32 keeps the exponent of a radial kernel within about 1e-5.
_MOST_CANCELLED_IN_SINGLE = 50.0


def _radial(x: Value, vectors: Array, gamma: float) -> Value:
    """Distances come from a product, as |x|² - 2 x·v + |v|², whose terms cancel if they are large.

    So they are measured from the vectors' centre, and in float64 if the terms are still large.
    """
    centre = vectors.mean(0)
    centred = vectors.astype(np.float64) - centre
    lengths = np.square(centred).sum(1)
    dtype = np.float32 if gamma * lengths.max() <= _MOST_CANCELLED_IN_SINGLE else np.float64
    x = arrays.cast(x, dtype) - centre.astype(dtype)
    distances = x @ (-2 * centred.T).astype(dtype) + lengths.astype(dtype)
    distances += arrays.reduce(p.reduce_sum, x * x, 1, keepdims=True)
    return p.exp(arrays.cast(distances, np.float32) * -gamma)


def _kernel(x: Value, vectors: Array, kernel_type: str, parameters: Sequence[float]) -> Value:
    """[samples, support vectors]"""
    gamma, offset, degree = parameters or (0.0, 0.0, 0.0)
    match kernel_type:
        case "LINEAR":
            return x @ vectors.T
        case "POLY":
            return (x @ vectors.T * gamma + offset) ** degree
        case "SIGMOID":
            return tanh(x @ vectors.T * gamma + offset)
        case "RBF":
            return _radial(x, vectors, gamma)
    raise ConversionError(f'the kernel_type "{kernel_type}" is not LINEAR, POLY, RBF or SIGMOID')


def _matrix(values: Sequence[float], row_count: int) -> Array:
    return np.array(values, np.float32).reshape(row_count, -1)


@handles("ai.onnx.ml.SVMRegressor")
def svm_regressor(
    x: Value,
    *,
    coefficients: Sequence[float] = (),
    rho: Sequence[float] = (),
    support_vectors: Sequence[float] = (),
    n_supports: int = 0,
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    one_class: int = 0,
    post_transform: str = "NONE",
) -> Value:
    if n_supports:
        x = _kernel(rows(x), _matrix(support_vectors, n_supports), kernel_type, kernel_params)
    y = affine(x, coefficients, rho[:1], targets=1)
    if one_class:
        y = p.select(y > 0, np.float32(1), np.float32(-1))
    return transformed(y, post_transform)


def _pair_weights(coefficients: Array, vectors_per_class: Sequence[int]) -> Array:
    """[support vectors, pairs]. A vector has a coefficient against each class but its own."""
    owners = np.repeat(np.arange(len(vectors_per_class)), vectors_per_class)[:, None]
    first, second = np.triu_indices(len(vectors_per_class), 1)
    of_second = np.where(owners == second, coefficients[first].T, 0)
    return np.where(owners == first, coefficients[second - 1].T, of_second)


def _contests(first_wins: Value, count: int) -> Value:
    """[samples, i, j]: how far class i wins against class j, given that for each pair i < j."""
    first, second = np.triu_indices(count, 1)
    pairs = np.arange(len(first))
    # The diagonal reads the column of zeros that comes last.
    places = np.full((count, count), 2 * len(pairs))
    places[first, second], places[second, first] = pairs, len(pairs) + pairs
    both = arrays.concatenate([first_wins, 1 - first_wins], 1)
    return arrays.take(arrays.pad(both, [0, 0], [0, 1]), places, 1)


def _row_sums(x: Value) -> Value:
    return arrays.reduce(p.reduce_sum, x, 1, keepdims=True)


def _coupled(contests: Value, count: int) -> Value:
    """Each class's probability from those of the pairs, by Wu, Lin and Weng's second method.

    It minimizes pᵀQp one class at a time. Each sample stops when it has converged.
    """
    identity = np.eye(count, dtype=np.float32)
    losses = arrays.transpose(contests, [0, 2, 1])
    diagonal = arrays.reduce(p.reduce_sum, losses * losses, 2)
    q = arrays.expand_dims(diagonal, 2) * identity - losses * contests

    def residuals(estimate: Value) -> Value:
        product = arrays.reduce(p.reduce_sum, q * arrays.expand_dims(estimate, 1), 2)
        return _row_sums(estimate * product) - product

    def sweep(estimate: Value, step: Value) -> tuple[Value, Value, Value]:
        error = arrays.reduce(p.reduce_max, abs(residuals(estimate)), 1, keepdims=True)
        is_moving = error >= _COUPLING_TOLERANCE / count

        def adjust(moved: Value, chosen: Value) -> list[Value]:
            change = residuals(moved) / diagonal * chosen
            return [(moved + change) / (1 + _row_sums(change))]

        (moved,) = control.scan(adjust, [estimate], [constant(identity)])
        moving = arrays.reduce(p.reduce_sum, arrays.cast(is_moving, np.int32))
        goes_on = (moving > 0) & (step < _MOST_COUPLING_STEPS)
        return goes_on, p.select(is_moving, moved, estimate), step + 1

    uniform = arrays.full_like(diagonal, 1 / count)
    return control.while_loop(constant(True), sweep, [uniform, constant(1, np.int64)])[0]


@handles("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    x: Value,
    *,
    classlabels_ints: Sequence[int] = (),
    coefficients: Sequence[float] = (),
    rho: Sequence[float] = (),
    support_vectors: Sequence[float] = (),
    vectors_per_class: Sequence[int] = (),
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    post_transform: str = "NONE",
) -> tuple[Value, Value]:
    count = len(classlabels_ints)
    if not sum(vectors_per_class):
        refuse(prob_a=len(prob_a), prob_b=len(prob_b))
        scores = affine(x, coefficients, rho[:1], count)
        return best_class(scores, classlabels_ints), transformed(scores, post_transform)

    vectors = _matrix(support_vectors, sum(vectors_per_class))
    weights = _pair_weights(_matrix(coefficients, count - 1), vectors_per_class)
    kernel = _kernel(rows(x), vectors, kernel_type, kernel_params)
    decisions = kernel @ weights + np.array(rho, np.float32)
    wins = _contests(arrays.cast(decisions > 0, np.float32), count)
    label = best_class(arrays.reduce(p.reduce_sum, wins, 2), classlabels_ints)
    if prob_a:
        logits = decisions * np.array(prob_a, np.float32) + np.array(prob_b, np.float32)
        first_wins = clip(activations.sigmoid(-logits), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        scores = _coupled(_contests(first_wins, count), count)
    else:
        scores = both_classes(decisions, is_probability=False) if count == 2 else decisions
    return label, transformed(scores, post_transform)
