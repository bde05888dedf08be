"""Normalizations. Statistics are taken in float32 or wider, whatever `stash_type` asks."""

from __future__ import annotations

from typing import Any

from edgeflow_converter import primitives
from edgeflow_converter.compose import arrays, norms
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant_of
from edgeflow_converter.onnx.operands import at_least_single
from edgeflow_converter.onnx.operators.elementwise import rounded_once
from edgeflow_converter.onnx.registry import handles
from edgeflow_converter.onnx.scope import Site
from edgeflow_converter.onnx.tensors import carrier_dtype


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
) -> Any:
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
    return norms.batch_norm(x, mean, variance, gain, bias, epsilon=epsilon, axis=axis), *updated


@handles("LayerNormalization")
def layer_norm(
    x: Value,
    gain: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    axes = range(arrays.axis_of(axis, x.ndim), x.ndim)
    mean, variance = norms.moments(at_least_single(x), axes, keepdims=True)
    statistics = mean, 1 / primitives.sqrt(variance + epsilon)
    y = norms.layer_norm(x, gain, bias, epsilon=epsilon, axis=axis)
    return y, *(arrays.cast(each, carrier_dtype(stash_type)) for each in statistics)


@handles("RMSNormalization", "SimplifiedLayerNormalization")
def rms_norm(
    x: Value, gain: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    if x.dtype == gain.dtype:
        return norms.layer_norm(x, gain, None, epsilon=epsilon, axis=axis, center=False)
    y = norms.layer_norm(x, None, None, epsilon=epsilon, axis=axis, center=False)
    return arrays.cast(y, gain.dtype) * gain


@handles("InstanceNormalization")
def instance_norm(x: Value, gain: Value, bias: Value, *, epsilon: float = 1e-5) -> Any:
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
) -> Any:
    return norms.group_norm(x, num_groups, gain, bias, epsilon=epsilon, axis=1)


@handles("GroupNormalization")
def group_norm_with_shared_gains(
    x: Value, gain: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Any:
    """Opset 18 has one gain and one bias for each group."""
    groups = arrays.reshape(x, [arrays.size(x, 0), num_groups, -1])
    return arrays.reshape(instance_norm(groups, gain, bias, epsilon=epsilon), arrays.sizes(x))


@handles("LRN")
@rounded_once
def local_response_norm(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Any:
    return norms.local_response_norm(
        x, (size - 1) // 2, size // 2, bias=bias, alpha=alpha / size, beta=beta, axis=1
    )


@handles("LpNormalization")
@rounded_once
def unit_norm(x: Value, *, axis: int = -1, p: int = 2) -> Any:
    """Scaled by the largest element first, so that the squares cannot overflow. Zeros stay."""
    if p not in (1, 2):
        raise ConversionError(f"p is {p}, not 1 or 2")
    peak = arrays.reduce(primitives.reduce_max, abs(x), axis, keepdims=True)
    x = x / primitives.select(peak > 0, peak, 1)
    total = arrays.reduce(primitives.reduce_sum, abs(x) if p == 1 else x * x, axis, keepdims=True)
    return x / primitives.maximum(total if p == 1 else primitives.sqrt(total), 1)
