"""Gradients of matrix products, attention, convolution and the other sliding windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edgeflow.autodiff.backward import JointRule, Step, gradients, joint_gradient, unbroadcast
from edgeflow.autodiff.tape import pull_back
from edgeflow.core.tensor import Tensor, operand
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution, reductions, selection


def _with_epilogue(*rules: Callable[..., Any]) -> JointRule:
    """A product's rule, from those of its two factors."""

    def joint(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
        own = dict(step.attributes)
        finish = {name: own.pop(name) for name in ("activation", "alpha", "beta")}
        if finish["activation"] != p.Activation.NONE:

            def unfused(*operands: Any) -> list[Any]:
                return [p.activation(step.primitive(*operands, **own), **finish)]

            return pull_back(unfused, step.operands, upstream, wanted)
        (g,), (a, b, bias, _) = upstream, step.operands
        own.pop("algorithm", None)
        factors = [
            rule(g, a, b, **own) if w else None for rule, w in zip(rules, wanted, strict=False)
        ]
        return [*factors, unbroadcast(g, bias) if wanted[2] else None, g]

    return joint


def as_rows(x: Tensor) -> Any:
    """A matrix, with all axes but the last as its rows."""
    *leading, columns = arrays.sizes(x)
    return x if x.ndim == 2 else arrays.reshape(x, [arrays.size_product(leading), columns])


def _left(g: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Any:
    if transpose_a:
        return unbroadcast(p.matmul(b, g, transpose_a=transpose_b, transpose_b=True), a)
    return unbroadcast(p.matmul(g, b, transpose_b=not transpose_b), a)


def _right(g: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Any:
    if b.ndim == 2 and not transpose_a:
        # One deep product, rather than one for each of the batch and then their sum.
        g, a = as_rows(g), as_rows(a)
    if transpose_b:
        return unbroadcast(p.matmul(g, a, transpose_a=True, transpose_b=transpose_a), b)
    return unbroadcast(p.matmul(a, g, transpose_a=not transpose_a), b)


joint_gradient(p.matmul)(_with_epilogue(_left, _right))


def _image_size(x: Tensor) -> Any:
    return arrays.size_vector(arrays.sizes(x)[1:3])


def _image(g: Tensor, x: Tensor, weights: Tensor, *, groups: int, **geometry: Any) -> Any:
    sizes = arrays.sizes(x)[1:3]
    return convolution.convolve_transposed(g, weights, sizes=sizes, groups=groups, **geometry)


def _weights(g: Tensor, x: Tensor, weights: Tensor, *, groups: int, **geometry: Any) -> Any:
    height, width, inputs, outputs = weights.shape
    windows = p.patches(x, size=(height, width), **geometry)
    places, taps = arrays.size_product(arrays.sizes(g)[:3]), height * width
    if groups == 1:
        rows = arrays.reshape(windows, [places, taps * inputs])
        return p.matmul(rows, as_rows(g), transpose_a=True)
    if inputs == 1:
        rows = arrays.reshape(windows, [places, taps, groups, 1])
        return p.reduce_sum(rows * arrays.reshape(g, [places, 1, groups, outputs // groups]), [0])
    rows = arrays.move_axis(arrays.reshape(windows, [places, taps, groups, inputs]), 2, 0)
    rows = arrays.reshape(rows, [groups, places, taps * inputs])
    columns = arrays.move_axis(arrays.reshape(g, [places, groups, outputs // groups]), 1, 0)
    return arrays.move_axis(p.matmul(rows, columns, transpose_a=True), 0, 1)


joint_gradient(p.convolution)(_with_epilogue(_image, _weights))
gradients(p.patches, lambda g, y, x, **window: p.fold(g, _image_size(x), **window))
gradients(p.fold, lambda g, y, x, image_size, **window: p.patches(g, **window))


def _plane(x: Tensor, value: Any) -> Tensor:
    """One channel of one image of x's size."""
    return operand(arrays.full([1, *arrays.sizes(x)[1:3], 1], value, x.dtype))


def _max_pool(g: Tensor, y: Tensor, x: Tensor, **window: Any) -> Any:
    """As in TensorFlow, the first of a window's largest elements takes its gradient."""
    on_image = p.patches(_plane(x, 1), **window) > 0
    largest = p.equal(p.patches(x, **window), arrays.expand_dims(y, 3)) & on_image
    first = selection.one_hot(reductions.argmax(largest, 3), largest.shape[3], 3)
    return p.fold(p.select(first, arrays.expand_dims(g, 3), 0), _image_size(x), **window)


def _average_pool(g: Tensor, y: Tensor, x: Tensor, *, count_padding: bool, **window: Any) -> Any:
    ones = _plane(x, 1)
    on_image = arrays.reduce(p.reduce_sum, p.patches(ones, **window), 3)
    # The mean of ones is the taps on the image over the divisor.
    weight = p.average_pool(ones, count_padding=count_padding, **window) / p.maximum(on_image, 1)
    taps = [1, 1, 1, int(np.prod(window["size"])), 1]
    return p.fold(
        arrays.broadcast(arrays.expand_dims(g * weight, 3), taps), _image_size(x), **window
    )


gradients(p.max_pool, _max_pool)
gradients(p.average_pool, _average_pool)


def unfused_attention(
    queries: Any,
    keys: Any,
    values: Any,
    mask: Any,
    *,
    scale: float,
    heads_first: Sequence[int],
    zero_masked_rows: bool,
) -> Any:
    """The attention primitive, in plainer ones."""
    operands = zip((queries, keys, values), heads_first, strict=False)
    q, k, v = (x if first else arrays.move_axis(x, 1, 2) for x, first in operands)
    if q.shape[1] != k.shape[1]:
        heads = arrays.size(q, 1)
        shared = p.divide(p.iota(heads), p.divide(heads, arrays.size(k, 1)))
        k, v = (p.gather(x, shared, axis=1) for x in (k, v))
    scores = p.matmul(q, k, transpose_b=True) * scale
    scores = scores if mask is None else scores + mask
    if zero_masked_rows:
        masked = p.equal(p.reduce_max(scores, [-1]), -np.inf)
        weights = p.select(masked, 0, p.softmax(p.select(masked, 0, scores)))
    else:
        weights = p.softmax(scores)
    y = p.matmul(weights, v)
    return y if heads_first[3] else arrays.move_axis(y, 1, 2)


@joint_gradient(p.attention)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
    def unfused(*operands: Any) -> list[Any]:
        return [unfused_attention(*operands, **step.attributes)]

    return pull_back(unfused, step.operands, upstream, wanted)
