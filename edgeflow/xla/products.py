"""Lowering rules of matrix products, attention, convolution and the other sliding windows."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from edgeflow.autodiff.products import unfused_attention
from edgeflow.xla.elementwise import activate
from edgeflow.xla.lowering import Lowered, composed, fixed_sizes, lowers, widened
from edgeflow_converter import primitives as p
from edgeflow_converter.ir.signature import Ints
from edgeflow_converter.primitives.reductions import extreme
from edgeflow_converter.primitives.windows import Window


def _epilogue(y: Lowered, bias: Lowered | None, residual: Lowered | None, **finish: Any) -> Lowered:
    return activate(sum((x for x in (bias, residual) if x is not None), y), **finish)


@lowers(p.matmul)
def _matmul(
    a: Lowered,
    b: Lowered,
    bias: Lowered | None,
    residual: Lowered | None,
    *,
    transpose_a: bool,
    transpose_b: bool,
    **finish: Any,
) -> Lowered:
    left, right = widened(a), widened(b)
    y = jnp.matmul(left.mT if transpose_a else left, right.mT if transpose_b else right)
    return _epilogue(y, bias, residual, **finish)


def _pads(window: Window, image: Ints) -> list[tuple[int, int]]:
    """For the height and the width, with a last window's overhang."""
    pads = []
    for axis, (length, count) in enumerate(zip(image[1:3], window.counts(image), strict=True)):
        before = window.margins(axis, length)[0]
        reach = (count - 1) * window.strides[axis] + window.extent(axis)
        pads.append((before, max(int(reach - before - length), 0)))  # type: ignore[arg-type]
    return pads


def _convolve(x: Lowered, weights: Lowered, groups: int, **geometry: Any) -> Lowered:
    window = Window(weights.shape[:2], **geometry)
    return lax.conv_general_dilated(
        jnp.asarray(widened(x)),
        jnp.asarray(widened(weights)),
        window.strides,
        _pads(window, x.shape),
        rhs_dilation=window.dilations,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
    )


@lowers(p.convolution)
def _convolution(
    x: Lowered,
    weights: Lowered,
    bias: Lowered | None,
    residual: Lowered | None,
    *,
    algorithm: p.Algorithm,
    activation: p.Activation,
    alpha: float,
    beta: float,
    **geometry: Any,
) -> Lowered:
    y = _convolve(x, weights, **geometry)
    return _epilogue(y, bias, residual, activation=activation, alpha=alpha, beta=beta)


@lowers(p.weights_gradient)
def _weights_gradient(
    x: Lowered, gradient: Lowered, *, size: Ints, groups: int, **geometry: Any
) -> Lowered:
    wide = jnp.asarray(widened(gradient))
    weights = jax.ShapeDtypeStruct((*size, x.shape[3] // groups, wide.shape[3]), wide.dtype)
    return jax.linear_transpose(lambda w: _convolve(x, w, groups, **geometry), weights)(wide)[0]


def _taps(x: Lowered, window: Window, fill: float = 0) -> list[Lowered]:
    canvas: Any = jnp.pad(
        x, [(0, 0), *_pads(window, x.shape), (0, 0)], constant_values=x.dtype.type(fill)
    )
    return list(window.taps(canvas, x.shape))


@lowers(p.max_pool)
def _max_pool(x: Lowered, **geometry: Any) -> Lowered:
    """Not `reduce_window`, which may lose a NaN."""
    return jnp.stack(_taps(x, Window(**geometry), extreme(x.dtype, largest=False))).max(0)


@lowers(p.average_pool)
def _average_pool(x: Lowered, *, count_padding: bool, **geometry: Any) -> Lowered:
    window, ones = Window(**geometry), np.ones((1, *x.shape[1:3], 1))
    (mean_of_ones,) = p.average_pool.evaluate([ones], {"count_padding": count_padding, **geometry})
    weight = mean_of_ones / np.maximum(window.patches(ones).sum(3), 1)
    first, *others = _taps(widened(x), window)
    return sum(others, first) * weight.astype(widened(x).dtype)


@lowers(p.patches)
def _patches(x: Lowered, **geometry: Any) -> Lowered:
    return jnp.stack(_taps(x, Window(**geometry)), 3)


@lowers(p.fold)
def _fold(windows: Lowered, image_size: Lowered, **geometry: Any) -> Lowered:
    wide = widened(windows)
    image = jax.ShapeDtypeStruct((len(wide), *fixed_sizes(image_size), wide.shape[4]), wide.dtype)
    return jax.linear_transpose(lambda x: _patches(x, **geometry), image)(wide)[0]


@lowers(p.max_pool_gradient)
def _max_pool_gradient(x: Lowered, gradient: Lowered, **geometry: Any) -> Lowered:
    window = Window(**geometry)
    taps = jnp.stack(_taps(x, window, -np.inf), 3)
    on_image = window.patches(np.ones((1, *x.shape[1:3], 1), bool))
    largest = ((taps == taps.max(3, keepdims=True)) | jnp.isnan(taps)) & on_image
    first = jnp.argmax(largest, 3, keepdims=True) == np.arange(taps.shape[3])[:, None]
    return _fold(jnp.where(first, gradient[:, :, :, None], 0), np.array(x.shape[1:3]), **geometry)


@lowers(p.attention)
def _attention(*operands: Lowered | None, **attributes: Any) -> Lowered:
    wide = (x if x is None else widened(x) for x in operands)
    return composed(unfused_attention, *wide, **attributes)
