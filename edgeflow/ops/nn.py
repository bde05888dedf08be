"""Activations, convolutions, pooling, normalization and losses. Images have channels last."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from edgeflow.core import random_state
from edgeflow.core.location import located
from edgeflow.core.markers import stop_gradient
from edgeflow.core.replicas import replica_count
from edgeflow.core.tensor import Tensor, alike, operand
from edgeflow.core.types import Axes, ShapeLike, SizeLike, TensorLike
from edgeflow.ops.elementwise import cast, rsqrt, sigmoid, softplus, square, tanh, unary
from edgeflow.ops.indexing import gather, one_hot, where
from edgeflow.ops.random import stateless_uniform
from edgeflow.ops.reductions import l2_normalize, reduce_all, reduce_max, reduce_sum, top_k
from edgeflow.ops.shaping import as_axes, as_sizes, ensure_shape, reshape, shape
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import activations, arrays, norms, rearranging, reductions
from edgeflow_converter.compose import convolution as windows
from edgeflow_converter.compose.math import clip

__all__ = [
    "avg_pool", "avg_pool1d", "avg_pool2d", "batch_normalization", "bias_add",
    "compute_average_loss", "conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d",
    "depth_to_space", "depthwise_conv2d", "dropout", "elu", "embedding_lookup", "gelu", "in_top_k",
    "l2_loss", "l2_normalize", "leaky_relu", "log_softmax", "max_pool", "max_pool1d", "max_pool2d",
    "moments", "relu", "relu6", "scale_regularization_loss", "selu", "separable_conv2d", "sigmoid",
    "sigmoid_cross_entropy_with_logits", "silu", "softmax", "softmax_cross_entropy_with_logits",
    "softplus", "softsign", "space_to_depth", "sparse_softmax_cross_entropy_with_logits", "swish",
    "tanh", "top_k", "weighted_cross_entropy_with_logits",
]  # fmt: skip

# "SAME", "VALID", or a pair of amounts for each axis.
Padding: TypeAlias = str | Sequence[Sequence[int]]

relu = unary(activations.relu)
relu6 = unary(lambda x: clip(x, 0, 6))
elu = unary(activations.elu)
selu = unary(activations.selu)
silu = swish = unary(activations.swish)
softsign = unary(activations.softsign)


def leaky_relu(features: TensorLike, alpha: float = 0.2, name: str | None = None) -> Tensor:
    return operand(activations.leaky_relu(operand(features), alpha))


def gelu(features: TensorLike, approximate: bool = False, name: str | None = None) -> Tensor:
    return operand(activations.gelu(operand(features), approximate))


def softmax(logits: TensorLike, axis: int | None = None, name: str | None = None) -> Tensor:
    return operand(reductions.softmax(operand(logits), -1 if axis is None else axis))


def log_softmax(logits: TensorLike, axis: int | None = None, name: str | None = None) -> Tensor:
    x, axis = operand(logits), -1 if axis is None else axis
    shifted = x - stop_gradient(reduce_max(x, axis, keepdims=True))
    return operand(shifted - p.log(reduce_sum(p.exp(shifted), axis, keepdims=True)))


def softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, axis: int = -1, name: str | None = None
) -> Tensor:
    logarithms = log_softmax(logits, axis)
    shares = ensure_shape(cast(labels, logarithms.dtype), logarithms.shape.as_list())
    # A class that is ruled out costs nothing unless it is the label.
    return operand(
        -reduce_sum(shares * where((shares == 0) & (logarithms == -math.inf), 0, logarithms), axis)
    )


def sparse_softmax_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    logarithms = log_softmax(logits)
    classes = ensure_shape(labels, logarithms.shape.as_list()[:-1])
    chosen = one_hot(classes, arrays.size(logarithms, -1), dtype=np.bool_)
    valid = reduce_all(reduce_max(chosen, -1))
    chosen = p.check(
        chosen, valid, message="a label is negative, or not below the number of classes"
    )
    return operand(-reduce_sum(where(chosen, logarithms, 0), -1))


def sigmoid_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, name: str | None = None
) -> Tensor:
    x, z = alike(logits, labels)
    z = ensure_shape(z, x.shape.as_list())
    return operand(where(x > 0, x * (1 - z), -x * z) + softplus(where(x > 0, -x, x)))


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    return operand(reduce_sum(square(t)) / 2)


def in_top_k(
    targets: TensorLike, predictions: TensorLike, k: int, name: str | None = None
) -> Tensor:
    """All classes that tie at the boundary count as within it."""
    scores = operand(predictions)
    own = gather(scores, targets, batch_dims=1)
    return operand(
        (reduce_sum(cast(scores > own[:, None], np.int32), 1) < k) & (abs(own) < math.inf)
    )


def bias_add(value: TensorLike, bias: TensorLike, name: str | None = None) -> Tensor:
    x, vector = alike(value, bias)
    return operand(x + ensure_shape(vector, x.shape.as_list()[-1:]))


def embedding_lookup(params: TensorLike, ids: TensorLike, name: str | None = None) -> Tensor:
    return gather(params, ids)


def dropout(
    x: TensorLike,
    rate: float | Tensor,
    noise_shape: Sequence[SizeLike | None] | None = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    x = operand(x)
    if not isinstance(rate, Tensor):
        if not 0 <= rate < 1:
            raise ValueError(f"a dropout rate is at least 0 and below 1, not {rate}")
        if rate == 0:
            return operand(x)
    sizes = arrays.sizes(x)
    shape: ShapeLike = sizes
    if noise_shape is not None:
        shape = [sizes[a] if n is None else n for a, n in enumerate(noise_shape, -len(noise_shape))]
    kept = stateless_uniform(shape, random_state.next_key(seed)) >= cast(rate, np.float32)
    return where(kept, x * (1 / (1 - cast(rate, x.dtype))), 0)


def moments(
    x: TensorLike, axes: Axes, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    return norms.moments(operand(x), as_axes(axes), keepdims=keepdims)


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike | None,
    scale: TensorLike | None,
    variance_epsilon: float,
    name: str | None = None,
) -> Tensor:
    x, mean, variance = alike(x, mean, variance)
    gain = rsqrt(variance + variance_epsilon)
    if scale is not None:
        gain = gain * scale
    scaled, shift = x * gain, -mean * gain
    return operand(scaled + (shift if offset is None else shift + offset))


def _spatial(value: Axes | None, rank: int) -> list[int]:
    """From one number, one for each spatial axis, or one for every axis."""
    listed = as_axes(1 if value is None else value)
    if len(listed) == rank + 2 and listed[0] == listed[-1] == 1:
        return listed[1:-1]
    if len(listed) not in (1, rank):
        raise ValueError(located(f"{value} does not give a number for each of {rank} spatial axes"))
    return listed * (rank // len(listed))


def _geometry(
    x: Tensor,
    strides: Axes,
    padding: Padding,
    data_format: str | None,
    dilations: Axes | None = None,
) -> dict[str, Any]:
    if data_format not in (None, "NWC", "NHWC", "NDHWC"):
        raise ValueError(located(f"{data_format} is not supported: put the channels last"))
    geometry: dict[str, Any] = {
        "strides": _spatial(strides, x.ndim - 2),
        "dilations": _spatial(dilations, x.ndim - 2),
    }
    if not isinstance(padding, str) and not any([*padding[0], *padding[-1]]):
        geometry["pads"] = [pair[side] for side in (0, 1) for pair in padding[1:-1]]
    elif str(padding).upper() == "SAME":
        geometry["padding"] = p.Padding.SAME_UPPER
    elif str(padding).upper() != "VALID":
        raise ValueError(located(f'padding is "SAME", "VALID" or spatial pairs, not {padding!r}'))
    return geometry


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Axes,
    padding: Padding,
    data_format: str | None = None,
    dilations: Axes | None = None,
    name: str | None = None,
) -> Tensor:
    x, weights = alike(input, filters)
    channels = x.shape[-1]
    groups = max(channels // weights.shape[-2], 1) if isinstance(channels, int) else 1
    geometry = _geometry(x, strides, padding, data_format, dilations)
    return operand(windows.convolve(x, weights, groups=groups, **geometry))


conv3d = conv2d


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: Axes,
    padding: Padding,
    data_format: str | None = None,
    dilations: Axes | None = None,
    name: str | None = None,
) -> Tensor:
    return conv2d(input, filters, stride, padding, data_format, dilations)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Axes,
    padding: Padding,
    data_format: str | None = None,
    dilations: Axes | None = None,
    name: str | None = None,
) -> Tensor:
    x, weights = alike(input, filter)
    *window, channels, multiplier = weights.shape
    weights = reshape(weights, [*window, 1, channels * multiplier])
    geometry = _geometry(x, strides, padding, data_format, dilations)
    return operand(windows.convolve(x, weights, groups=channels, **geometry))


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Axes,
    padding: Padding,
    data_format: str | None = None,
    dilations: Axes | None = None,
    name: str | None = None,
) -> Tensor:
    spread = depthwise_conv2d(input, depthwise_filter, strides, padding, data_format, dilations)
    return conv2d(spread, pointwise_filter, 1, "VALID")


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[SizeLike] | Tensor,
    strides: Axes,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: Axes | None = None,
    name: str | None = None,
) -> Tensor:
    x, weights = alike(input, filters)
    geometry = _geometry(x, strides, padding, data_format, dilations)
    sizes = as_sizes(output_shape[1:-1])
    return operand(windows.convolve_transposed(x, weights, sizes=sizes, **geometry))


conv1d_transpose = conv2d_transpose


def _pooling(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def pool(
        input: TensorLike,
        ksize: Axes,
        strides: Axes,
        padding: Padding,
        data_format: str | None = None,
        name: str | None = None,
    ) -> Tensor:
        x = operand(input)
        geometry = _geometry(x, strides, padding, data_format)
        return operand(function(x, _spatial(ksize, x.ndim - 2), **geometry))

    return pool


max_pool = max_pool1d = max_pool2d = _pooling(windows.max_pool)
avg_pool = avg_pool1d = avg_pool2d = _pooling(windows.average_pool)


def depth_to_space(input: TensorLike, block_size: int, name: str | None = None) -> Tensor:
    return operand(rearranging.depth_to_space(operand(input), block_size))


def space_to_depth(input: TensorLike, block_size: int, name: str | None = None) -> Tensor:
    return operand(rearranging.space_to_depth(operand(input), block_size))


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike, name: str | None = None
) -> Tensor:
    z, x, weight = alike(labels, logits, pos_weight)
    return operand(z * weight * softplus(-x) + (1 - z) * softplus(x))


def compute_average_loss(
    per_example_loss: TensorLike,
    sample_weight: TensorLike | None = None,
    global_batch_size: TensorLike | None = None,
) -> Tensor:
    """This worker's part of the global batch's mean. By default all workers have as many rows."""
    losses = operand(per_example_loss)
    if global_batch_size is None:
        global_batch_size = shape(losses)[0] * replica_count.get()
    if sample_weight is not None:
        weights = cast(sample_weight, losses.dtype)
        losses = losses * arrays.expand_dims(weights, *range(weights.ndim, losses.ndim))
    return operand(reduce_sum(losses) / p.maximum(cast(global_batch_size, losses.dtype), 1))


def scale_regularization_loss(regularization_loss: TensorLike) -> Tensor:
    """This worker's part of a penalty that every worker computes."""
    return operand(reduce_sum(regularization_loss) / replica_count.get())
