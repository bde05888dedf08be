"""Reading a tensor's scales and zero points: one for all, for each channel, or for each block."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.model import ABSENT, Quantization, Tensor
from edgeflow_converter.importers.tflite.schema import Table, classes, reading
from edgeflow_converter.ir import Array

_IGNORED_FIELDS = ("min", "max")  # the range seen in calibration, which no kernel reads


def read_quantization(
    table: Table | None, tensor: Tensor, tensors: Sequence[Tensor]
) -> Quantization | None:
    if table is None:
        return None
    owner = f'the quantization of "{tensor.name}"'
    with reading(table, owner, ignoring=_IGNORED_FIELDS) as fields:
        scale, zero_point = fields["scale"], fields["zero_point"]
        axis = fields["quantized_dimension"]
        details = fields.union("details", classes.QuantizationDetails)
    is_integer = tensor.dtype is not None and tensor.dtype.kind in "iu"
    if details is not None:  # the schema has these replace the plain scales
        if (kind := type(details).__name__) != "BlockwiseQuantization" or not is_integer:
            raise ConversionError(f"{owner} is a {kind} of {tensor.type}, which is not supported")
        return _in_blocks(details, axis, tensor, tensors, owner)
    if is_integer and (len(scale) > 1 or scale.any()):
        return _by_channel(scale, zero_point, axis, tensor)
    return None  # scales on a float tensor, and a lone scale of 0, are left by tools


def _by_channel(scale: Array, zero_point: Array, axis: int, tensor: Tensor) -> Quantization:
    if not np.all(np.isfinite(scale) & (scale >= 0)):
        raise ValueError(f'the scale of "{tensor.name}" is not a positive number')
    offsets = np.broadcast_to(np.array(zero_point.tolist() or [0], tensor.dtype), scale.shape)
    if len(scale) == 1:
        return Quantization(scale.reshape(()).copy(), offsets.reshape(()).copy())
    # Old converters give a depthwise layer's bias the axis of its weights.
    return Quantization(scale.copy(), offsets.copy(), 0 if len(tensor.shape) == 1 else axis)


def _parameters(tensor: Tensor, kinds: str, owner: str) -> Array:
    if tensor.data is None or tensor.data.dtype.kind not in kinds:
        raise ConversionError(
            f'{owner} takes its parameters from "{tensor.name}", which is not supported: '
            "scales are stored floats, and zero points stored integers"
        )
    return tensor.data


def _in_blocks(
    table: Table, stated_axis: int, tensor: Tensor, tensors: Sequence[Tensor], owner: str
) -> Quantization:
    """A block lies along the last axis, unless `block_shape` gives its size on every axis."""
    last = len(tensor.shape) - 1
    with reading(table, owner) as fields:
        scales, zero_points, size = fields["scales"], fields["zero_points"], fields["block_size"]
        block_shape = fields["block_shape"].tolist()
    if not block_shape and stated_axis not in (0, last):  # ai-edge-quantizer always writes 0
        raise ConversionError(
            f"{owner} has blocks along axis {stated_axis}, which is not supported"
        )
    block_shape = block_shape or [*[1] * last, size]
    if min(block_shape) < 1 or scales < 0 or zero_points < ABSENT:
        raise ValueError(f"{owner} is not valid")
    counts = [-(-length // block) for length, block in zip(tensor.shape, block_shape, strict=True)]
    # A graph has blocks along one axis. Along the others, each line gets a copy of its block's.
    axis = max((a for a, block in enumerate(block_shape) if block > 1), default=last)

    def along_one_axis(parameters: Array) -> Array:
        parameters = parameters.reshape(counts)
        for other, block in enumerate(block_shape):
            if other != axis and block > 1:
                parameters = parameters.take(np.arange(tensor.shape[other]) // block, other)
        return parameters

    scale = along_one_axis(_parameters(tensors[scales], "f", owner)).astype(np.float32)
    zero_point = np.zeros(scale.shape, tensor.dtype)
    if zero_points != ABSENT:
        stored = along_one_axis(_parameters(tensors[zero_points], "iu", owner))
        zero_point = stored.astype(zero_point.dtype)
        if not np.array_equal(zero_point, stored):
            raise ValueError(f"{owner} has a zero point outside the range of {tensor.type}")
    return Quantization(scale, zero_point, axis, block_shape[axis])
