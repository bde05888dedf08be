"""Fourier transforms and the mel scale. A last axis of 1 or 2 holds a real or complex number."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, fourier, math
from edgeflow_converter.compose.rearranging import quotient
from edgeflow_converter.compose.value_sizes import ValueSize, larger
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.operands import integer
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.importers.onnx.tensors import plain_dtype
from edgeflow_converter.ir import Value


def _transformed(
    x: Value, axis: int, length: ValueSize | None, inverse: bool, onesided: bool
) -> Value:
    if x.shape[-1] not in (1, 2):
        raise ConversionError(f"the last axis of {list(x.shape)} must have a fixed size of 1 or 2")
    if length is None:
        length = (arrays.size(x, axis) - 1) * 2 if inverse and onesided else arrays.size(x, axis)
    rows = arrays.move_axis(operands.at_least_single(x), axis, -2)
    signal = arrays.take(rows, 0, -1), arrays.take(rows, 1, -1) if x.shape[-1] == 2 else None
    parts = (fourier.inverse if inverse else fourier.forward)(signal, length, onesided=onesided)
    y = arrays.stack([part for part in parts if part is not None], -1)
    return arrays.cast(arrays.move_axis(y, -2, axis), x.dtype)


@handles("DFT")
def transform(
    x: Value,
    length: Value | None = None,
    axis: Value | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    site: Site,
) -> Value:
    place = (-2 if site.opset >= 20 else 1) if axis is None else integer(axis)
    options = None if length is None else integer(length), bool(inverse), bool(onesided)
    if isinstance(place, int):
        return _transformed(x, place, *options)
    rows = operands.around_axis(x, place)
    before, along, _ = arrays.sizes(rows)
    y = _transformed(arrays.reshape(rows, [before, along, -1, arrays.size(x, -1)]), 1, *options)
    shape = operands.placed([arrays.size(y, 1)], [place], arrays.sizes(x))
    return arrays.reshape(y, [*shape[:-1], arrays.size(y, 3)])


@handles("STFT")
def short_time_transform(
    signal: Value,
    frame_step: Value,
    window: Value | None = None,
    frame_length: Value | None = None,
    *,
    onesided: int = 1,
) -> Value:
    # PyTorch's exporter leaves out the last axis of a real signal.
    signal = arrays.expand_dims(signal, 2) if signal.ndim == 2 else signal
    samples, step = arrays.size(signal, 1), integer(frame_step)
    length = samples if window is None else arrays.size(window, 0)
    length = length if frame_length is None else integer(frame_length)
    starts = p.iota(quotient(larger(samples - length + step, 0), step)) * step
    frames = p.gather(signal, arrays.expand_dims(starts, 1) + p.iota(length), axis=1)
    frames = frames if window is None else frames * arrays.expand_dims(window, 1)
    return _transformed(frames, 2, length, False, bool(onesided))


@handles("MelWeightMatrix")
def mel_weights(
    bands: Value,
    length: Value,
    sample_rate: Value,
    lowest: Value,
    highest: Value,
    *,
    output_datatype: int = TensorProto.FLOAT,
) -> Value:
    """Triangles between whole bins, whose corners are evenly spaced in log(1 + hertz / 700)."""
    count, size, rate, low, high = (
        arrays.cast(operands.scalar(x), np.float64)
        for x in (bands, length, sample_rate, lowest, highest)
    )
    low, high = math.log1p(low / 700), math.log1p(high / 700)
    pitches = arrays.cast(p.iota(integer(bands) + 2), np.float64) * ((high - low) / (count + 2))
    corners = p.floor(math.expm1(pitches + low) * 700 * (size + 1) / rate)
    left, middle, right = (arrays.slice_axis(corners, 0, i, integer(bands) + i) for i in range(3))
    bins = arrays.cast(arrays.expand_dims(p.iota(quotient(integer(length), 2) + 1), 1), np.float64)
    slopes = p.select(
        bins < middle, (bins - left) / (middle - left), (right - bins) / (right - middle)
    )
    weights = p.select(p.equal(bins, middle), 1, p.maximum(slopes, 0))
    return arrays.cast(weights, plain_dtype(output_datatype))
