"""Normalizations. Statistics are taken in float32, or in float64 where `stash_type` asks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives
from edgeflow_converter.compose import arrays, norms
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx.operands import at_least_single, stashed
from edgeflow_converter.importers.onnx.operators.elementwise import rounded_once
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.importers.onnx.tensors import carrier_dtype
from edgeflow_converter.ir import Value, constant_of


@handles("BatchNormalization")
def batch_norm(
    x: Value,
    gain: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
    site: Site,
) -> tuple[Value, ...]:
    """Before opset 14, asking for the running statistics is what selects training."""
    wide = at_least_single(x)
    gain, bias, *statistics = (arrays.cast(v, wide.dtype) for v in (gain, bias, mean, variance))
    updated = []
    if training_mode or (site.opset < 14 and site.wants(1)):
        axes = [0, *range(2, x.ndim)] if spatial else [0]
        running, statistics = statistics, list(norms.moments(wide, axes))
        updated = [
            arrays.cast(old * momentum + new * (1 - momentum), mean.dtype)
            for old, new in zip(running, statistics, strict=True)
        ]
    axis = min(1, x.ndim - 1) if gain.ndim == 1 else -1
    mean, variance = statistics
    if x.dtype == np.float16 and gain.ndim == 1:
        # Rounded to float16, the scale and the shift would no longer cancel a large mean.
        center = arrays.cast(mean, x.dtype)
        x, mean = x - norms.along(center, axis, x.ndim), mean - arrays.cast(center, mean.dtype)
    return norms.batch_norm(x, mean, variance, gain, bias, epsilon=epsilon, axis=axis), *updated


def _inverse_deviation(variance: Value, epsilon: float, stash_type: int) -> Value:
    return arrays.cast(1 / primitives.sqrt(variance + epsilon), carrier_dtype(stash_type))


@handles("LayerNormalization")
def layer_norm(
    x: Value,
    gain: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> tuple[Value, Value, Value]:
    axes = range(arrays.axis_of(axis, x.ndim), x.ndim)
    wide = stashed(x, stash_type)
    mean, variance = norms.moments(wide, axes, keepdims=True)
    if stash_type == TensorProto.DOUBLE:
        y = norms.layer_norm(wide, None, None, epsilon=epsilon, axis=axis)
        y = norms.affine(arrays.cast(y, x.dtype), gain, bias)
    else:
        y = norms.layer_norm(x, gain, bias, epsilon=epsilon, axis=axis)
    mean = arrays.cast(mean, carrier_dtype(stash_type))
    return y, mean, _inverse_deviation(variance, epsilon, stash_type)


@handles("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    x: Value, gain: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> tuple[Value, Value]:
    """Only ONNX Runtime's SimplifiedLayerNormalization has the second result."""
    wide, axes = stashed(x, stash_type), range(arrays.axis_of(axis, x.ndim), x.ndim)
    if x.dtype == gain.dtype and stash_type != TensorProto.DOUBLE:
        y = norms.layer_norm(x, gain, None, epsilon=epsilon, axis=axis, center=False)
    else:
        y = norms.layer_norm(wide, None, None, epsilon=epsilon, axis=axis, center=False)
        y = arrays.cast(y, gain.dtype) * gain
    mean_square = arrays.reduce(primitives.reduce_mean, wide * wide, axes, keepdims=True)
    return y, _inverse_deviation(mean_square, epsilon, stash_type)


@handles("MeanVarianceNormalization")
@rounded_once
def mean_variance_norm(
    x: Value, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Value:
    """Not left to ONNX's body, which before opset 29 overflows in float16."""
    mean, variance = norms.moments(x, axes or range(x.ndim), keepdims=True)
    return (x - mean) / (primitives.sqrt(variance) + epsilon)


@handles("InstanceNormalization")
def instance_norm(x: Value, gain: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    y = norms.layer_norm(x, None, None, epsilon=epsilon, axis=2)
    # PyTorch writes a group normalization as one of these that changes nothing more.
    gains, biases = constant_of(gain), constant_of(bias)
    if gains is not None and biases is not None and (gains == 1).all() and not biases.any():
        return y
    return norms.affine(y, norms.along(gain, 1, x.ndim), norms.along(bias, 1, x.ndim))


@handles("GroupNormalization", since=21)
def group_norm(
    x: Value,
    gain: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Value:
    wide = arrays.cast(x, np.float64) if stash_type == TensorProto.DOUBLE else x
    y = arrays.cast(
        norms.group_norm(wide, num_groups, None, None, epsilon=epsilon, axis=1), x.dtype
    )
    return norms.affine(y, norms.along(gain, 1, x.ndim), norms.along(bias, 1, x.ndim))


@handles("GroupNormalization")
def group_norm_with_shared_gains(
    x: Value, gain: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Value:
    """Opset 18 has one gain and one bias for each group."""
    groups = arrays.reshape(x, [arrays.size(x, 0), num_groups, -1])
    return arrays.reshape(instance_norm(groups, gain, bias, epsilon=epsilon), arrays.sizes(x))


@handles("LRN")
@rounded_once
def local_response_norm(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    return norms.local_response_norm(
        x, (size - 1) // 2, size // 2, bias=bias, alpha=alpha / size, beta=beta, axis=1
    )


@handles("LpNormalization")
@rounded_once
def unit_norm(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    """Scaled by the largest element first, so that the squares cannot overflow. Zeros stay."""
    if p not in (1, 2):
        raise ConversionError(f"p is {p}, not 1 or 2")
    peak = arrays.reduce(primitives.reduce_max, abs(x), axis, keepdims=True)
    x = x / primitives.select(peak > 0, peak, 1)
    total = arrays.reduce(primitives.reduce_sum, abs(x) if p == 1 else x * x, axis, keepdims=True)
    return x / primitives.maximum(total if p == 1 else primitives.sqrt(total), 1)
