"""Normalizations. The native forms also give the mean and the reciprocal of the deviation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    norms,
)
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import Item, handles
from edgeflow_converter.importers.torch.operators.activations import TRAINING_ADVICE
from edgeflow_converter.ir import Value

_ON_GPUS = dict.fromkeys(["cudnn_enable", "cudnn_enabled"], "it chooses a kernel on a GPU")
_NO_UPDATE = {"momentum": "no running statistics are updated"}


def _statistics(
    x: Value, axes: Sequence[int], eps: float, *, keepdims: bool
) -> tuple[Value, Value]:
    mean, variance = norms.moments(x, axes, keepdims=keepdims)
    return mean, 1 / p.sqrt(variance + eps)


@handles("layer_norm", ignores=_ON_GPUS)
def layer_norm(
    x: Value,
    normalized_shape: Sequence[ValueSize],
    weight: Value | None,
    bias: Value | None,
    eps: float,
) -> Value:
    return norms.layer_norm(x, weight, bias, epsilon=eps, axis=-len(normalized_shape))


@handles("native_layer_norm")
def native_layer_norm(
    x: Value,
    normalized_shape: Sequence[ValueSize],
    weight: Value | None,
    bias: Value | None,
    eps: float,
) -> tuple[Value, Value, Value]:
    statistics = _statistics(x, range(-len(normalized_shape), 0), eps, keepdims=True)
    return layer_norm(x, normalized_shape, weight, bias, eps), *statistics


@handles("rms_norm")
def rms_norm(
    x: Value, normalized_shape: Sequence[ValueSize], weight: Value | None, eps: float | None
) -> Value:
    epsilon = float(np.finfo(x.dtype).eps) if eps is None else eps
    return norms.layer_norm(
        x, weight, None, epsilon=epsilon, axis=-len(normalized_shape), center=False
    )


@handles("group_norm", ignores=_ON_GPUS)
def group_norm(
    x: Value, num_groups: int, weight: Value | None, bias: Value | None, eps: float
) -> Value:
    return norms.group_norm(x, num_groups, weight, bias, epsilon=eps, axis=1)


@handles(
    "native_group_norm", ignores=dict.fromkeys(["N", "C", "HxW"], "it repeats the input's shape")
)
def native_group_norm(
    x: Value, weight: Value | None, bias: Value | None, group: int, eps: float
) -> tuple[Value, Value, Value]:
    batch, *others = arrays.sizes(x)
    rows = arrays.reshape(x, [batch, group, quotient(arrays.size_product(others), group)])
    return group_norm(x, group, weight, bias, eps), *_statistics(rows, [2], eps, keepdims=False)


@handles("_native_batch_norm_legit_no_training", ignores=_NO_UPDATE)
def batch_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value,
    running_var: Value,
    eps: float,
) -> tuple[Value, None, None]:
    """The other results are empty outside training."""
    return (
        norms.batch_norm(x, running_mean, running_var, weight, bias, epsilon=eps, axis=1),
        None,
        None,
    )


@handles("_native_batch_norm_legit_functional", ignores=_NO_UPDATE)
def batch_norm_with_update(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value,
    running_var: Value,
    training: bool,
    eps: float,
) -> tuple[Item, ...]:
    if training:
        raise ConversionError(f"it updates its statistics, so {TRAINING_ADVICE}")
    return *batch_norm(x, weight, bias, running_mean, running_var, eps), running_mean, running_var


@handles(
    "_native_batch_norm_legit.no_stats",
    ignores=_NO_UPDATE | {"training": "without running statistics, it always uses the batch's"},
)
def batch_norm_by_batch(
    x: Value, weight: Value | None, bias: Value | None, eps: float
) -> tuple[Value, Value, Value]:
    axes = [0, *range(2, x.ndim)]
    mean, reciprocal = _statistics(x, axes, eps, keepdims=True)
    gain, shift = (None if v is None else norms.along(v, 1, x.ndim) for v in (weight, bias))
    y = norms.affine((x - mean) * reciprocal, gain, shift)
    return y, arrays.squeeze(mean, *axes), arrays.squeeze(reciprocal, *axes)


@handles("instance_norm", ignores=_ON_GPUS | _NO_UPDATE)
def instance_norm(
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    use_input_stats: bool,
    eps: float,
) -> Value:
    if running_mean is not None and running_var is not None:
        return batch_norm_with_update(
            x, weight, bias, running_mean, running_var, use_input_stats, eps
        )[0]  # type: ignore[return-value]
    return group_norm(x, arrays.size(x, 1), weight, bias, eps)  # type: ignore[arg-type]
