"""Gradients of matrix products, attention, convolution and the other sliding windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from edgeflow.autodiff.backward import (
    Gradients,
    JointRule,
    Step,
    gradients,
    joint_gradient,
    unbroadcast,
)
from edgeflow.autodiff.tape import pull_back
from edgeflow.core.tensor import Tensor, operand
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution
from edgeflow_converter.compose.expansions import first_largest
from edgeflow_converter.ir import AnyOperand, Array, dims
from edgeflow_converter.primitives.windows import Window


def _with_epilogue(*rules: Callable[..., Tensor]) -> JointRule:
    """A product's rule, from those of its two factors."""

    def joint(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
        own = dict(step.attributes)
        activation = {name: own.pop(name) for name in ("activation", "alpha", "beta")}
        if activation["activation"] != p.Activation.NONE:

            def unfused(*operands: Tensor) -> list[Tensor]:
                return [p.activation(step.primitive(*operands, **own), **activation)]

            return pull_back(unfused, step.operands, upstream, wanted)
        (g,), (a, b, bias, _) = upstream, step.operands
        own.pop("algorithm", None)
        factors = [
            rule(g, a, b, **own) if w else None for rule, w in zip(rules, wanted, strict=False)
        ]
        return [*factors, unbroadcast(g, bias) if wanted[2] else None, g]

    return joint


def as_rows(x: Tensor) -> Tensor:
    """A matrix, with all axes but the last as its rows."""
    *leading, columns = arrays.sizes(x)
    return x if x.ndim == 2 else arrays.reshape(x, [arrays.size_product(leading), columns])


def _left_factor(
    g: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if transpose_a:
        return unbroadcast(p.matmul(b, g, transpose_a=transpose_b, transpose_b=True), a)
    return unbroadcast(p.matmul(g, b, transpose_b=not transpose_b), a)


def _right_factor(
    g: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if b.ndim == 2 and not transpose_a:
        # One product over all the rows of the batch, rather than one for each matrix and a sum.
        g, a = as_rows(g), as_rows(a)
    if transpose_b:
        return unbroadcast(p.matmul(g, a, transpose_a=True, transpose_b=transpose_a), b)
    return unbroadcast(p.matmul(a, g, transpose_a=not transpose_a), b)


joint_gradient(p.matmul)(_with_epilogue(_left_factor, _right_factor))


def _image_size(x: Tensor) -> Tensor | Array:
    return arrays.size_vector(arrays.sizes(x)[1:3])


def _mirrored(weights: Tensor, groups: int) -> Tensor:
    """The weights of the transposed convolution: taps reversed, inputs and outputs exchanged."""
    height, width, inputs, outputs = arrays.sizes(weights)
    taps = arrays.flip(
        arrays.reshape(weights, [height * width, inputs, groups, outputs // groups]), 0
    )
    exchanged = arrays.transpose(taps, [0, 3, 2, 1])
    return arrays.reshape(exchanged, [height, width, outputs // groups, groups * inputs])


def _dilated(g: Tensor, strides: Sequence[int]) -> Tensor:
    """With zeros after each row and column, up to the strides."""
    if max(strides) == 1:
        return g
    batch, height, width, channels = arrays.sizes(g)
    gaps = [0, 0, strides[0] - 1, 0, strides[1] - 1, 0]
    dilated = arrays.pad(arrays.expand_dims(g, 2, 4), [0] * 6, gaps)
    return arrays.reshape(dilated, [batch, height * strides[0], width * strides[1], channels])


def _mirrored_pads(window: Window, g: Tensor, x: Tensor) -> list[int] | None:
    """The pads with which the mirrored weights take g, dilated, to x's size.

    None if no pads do that.
    """
    before, after = [], []
    for axis, (length, count) in enumerate(zip(x.shape[1:3], g.shape[1:3], strict=True)):
        reach, stride = window.extent(axis) - 1, window.strides[axis]
        if isinstance(length, int) and isinstance(count, int):
            start = window.margins(axis, length)[0]
            end = reach + count * stride - length - start
        elif stride == 1 and window.padding != p.Padding.CEIL:
            start, end = window.margins(axis, 1)
        else:
            return None
        before.append(reach - start)
        after.append(reach - end)
    return before + after if min(before + after) >= 0 else None


def _input_gradient(
    g: Tensor, x: Tensor, weights: Tensor, *, groups: int, **geometry: Any
) -> Tensor:
    """Another convolution, unless a stride would make it a large product of mostly zeros."""
    window = Window(dims.static(weights.shape[:2]) or (), **geometry)
    pads = _mirrored_pads(window, g, x) if groups > 1 or max(window.strides) == 1 else None
    if pads is None:
        sizes = arrays.sizes(x)[1:3]
        return convolution.convolve_transposed(g, weights, sizes=sizes, groups=groups, **geometry)
    dilated, mirrored = _dilated(g, window.strides), _mirrored(weights, groups)
    return p.convolution(dilated, mirrored, groups=groups, dilations=window.dilations, pads=pads)


def _weights_gradient(
    g: Tensor, x: Tensor, weights: Tensor, *, groups: int, **geometry: Any
) -> Tensor:
    height, width, inputs, outputs = weights.shape
    window = Window((height, width), **geometry)
    # Kernels vectorize over the output channels. With few of those, it is faster to take the
    # gradient of the transposed convolution, whose outputs are these inputs, and mirror it back.
    few = groups == 1 and 4 * outputs <= min(inputs, 16) and max(window.strides) == 1
    if few and (pads := _mirrored_pads(window, g, x)):
        options = {"size": window.size, "dilations": window.dilations, "pads": pads}
        return _mirrored(p.weights_gradient(g, x, **options), 1)
    return p.weights_gradient(x, g, size=window.size, groups=groups, **geometry)


joint_gradient(p.convolution)(_with_epilogue(_input_gradient, _weights_gradient))
gradients(
    p.weights_gradient,
    lambda g, y, x, gradient, size, **options: _input_gradient(gradient, x, g, **options),
    lambda g, y, x, gradient, size, **options: p.convolution(x, g, **options),
)
gradients(p.patches, lambda g, y, x, **window: p.fold(g, _image_size(x), **window))
gradients(p.fold, lambda g, y, x, image_size, **window: p.patches(g, **window))


def _plane(x: Tensor, value: float) -> Tensor:
    """One channel of one image of x's size."""
    return operand(arrays.full([1, *arrays.sizes(x)[1:3], 1], value, x.dtype))


def _at_maxima(g: Tensor, y: Tensor, x: Tensor, gradient: Tensor, **window: Any) -> Tensor:
    chosen = p.select(first_largest(x, **window), p.patches(g, **window), 0)
    return arrays.reduce(p.reduce_sum, chosen, 3)


def _average_pool(g: Tensor, y: Tensor, x: Tensor, *, count_padding: bool, **window: Any) -> Tensor:
    ones = _plane(x, 1)
    on_image = arrays.reduce(p.reduce_sum, p.patches(ones, **window), 3)
    # Pooling ones gives (taps on the image) / divisor, from which each tap's weight follows.
    weight = p.average_pool(ones, count_padding=count_padding, **window) / p.maximum(on_image, 1)
    taps = [1, 1, 1, int(np.prod(window["size"])), 1]
    return p.fold(
        arrays.broadcast(arrays.expand_dims(g * weight, 3), taps), _image_size(x), **window
    )


gradients(p.max_pool, lambda g, y, x, **window: p.max_pool_gradient(x, g, **window))
gradients(p.max_pool_gradient, None, _at_maxima)
gradients(p.average_pool, _average_pool)


def unfused_attention(
    queries: AnyOperand,
    keys: AnyOperand,
    values: AnyOperand,
    mask: AnyOperand | None,
    *,
    scale: float,
    heads_first: Sequence[int],
    zero_masked_rows: bool,
) -> AnyOperand:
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
    y = cast(AnyOperand, p.matmul(weights, v))
    return y if heads_first[3] else arrays.move_axis(y, 1, 2)


@joint_gradient(p.attention)
def _(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> Gradients:
    def unfused(*operands: Tensor) -> list[Tensor]:
        return [unfused_attention(*operands, **step.attributes)]

    return pull_back(unfused, step.operands, upstream, wanted)
