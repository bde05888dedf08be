"""The custom operators of MediaPipe's segmentation and landmark models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, convolution
from edgeflow_converter.compose.math import atan2, clip
from edgeflow_converter.compose.reductions import argmax
from edgeflow_converter.compose.selection import one_hot
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import handles
from edgeflow_converter.importers.tflite.operators.activations import fused
from edgeflow_converter.importers.tflite.operators.windows import PADDINGS, transpose_conv
from edgeflow_converter.ir import Value, constant


@handles("Convolution2DTransposeBias")
def transposed_convolution(
    x: Value, weights: Value, bias: Value, *, padding: int, stride_h: int, stride_w: int
) -> Value:
    """With SAME padding it crops kernel - (size - 1) % stride - 1, half of it from the start."""
    y = transpose_conv(None, weights, x, bias, padding=1, stride_h=stride_h, stride_w=stride_w)
    if PADDINGS[padding] == p.Padding.SAME_UPPER:
        for axis, stride in (1, stride_h), (2, stride_w):
            crop = p.maximum(
                arrays.size(weights, axis) - (arrays.size(x, axis) - 1) % stride - 1, 0
            )
            if crop.array is None or crop.array:
                y = arrays.slice_axis(y, axis, crop / 2, arrays.size(y, axis) - (crop - crop / 2))
    return y


@handles("MaxPoolingWithArgmax2D")
def max_pool_with_places(
    x: Value,
    *,
    padding: int,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
    fused_activation_function: int,
) -> tuple[Value, Value]:
    """The places count within each window, as floats with 0.1 added to survive truncation."""
    size = (filter_height, filter_width)
    window = {"size": size, "strides": (stride_h, stride_w), "padding": PADDINGS[padding]}
    inside = p.patches(arrays.full_like(x, 1), **window) > 0
    places = argmax(p.select(inside, p.patches(x, **window), -np.inf), 3)
    peaks = fused(p.max_pool(x, **window), fused_activation_function)
    return peaks, arrays.cast(places, np.float32) + 0.1


# Windows that tile the image exactly have no padding of either kind.
@handles("MaxUnpooling2D", ignores=["padding"])
def max_unpool(
    x: Value,
    places: Value,
    *,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
) -> Value:
    size = (filter_height, filter_width)
    if size != (stride_h, stride_w):
        raise OperandError("windows that overlap or leave gaps are not supported")
    windows = p.select(one_hot(places, size[0] * size[1], 3), arrays.expand_dims(x, 3), 0)
    image = [arrays.size(x, 1) * stride_h, arrays.size(x, 2) * stride_w]
    return convolution.fold(windows, image, size, strides=size)


@handles("Landmarks2TransformMatrix")
def crop_from_landmarks(
    landmarks: Value,
    *,
    subset_idxs: Sequence[int],
    left_rotation_idx: int,
    right_rotation_idx: int,
    target_rotation_radians: float,
    output_height: int,
    output_width: int,
    scale_x: float = 1.0,
    scale_y: float = 1.0,
    multiplier: float = 1.0,
) -> Value:
    """The 4x4 map from a crop to the image: the subset's box, turned to level two points."""
    if multiplier != 1:
        raise OperandError("a multiplier other than 1 is not supported")
    points = arrays.slice_axis(arrays.reshape(landmarks, [-1, 3]), 1, 0, 2)
    line = p.gather(points, right_rotation_idx) - p.gather(points, left_rotation_idx)
    angle = target_rotation_radians - atan2(p.gather(line, 1), p.gather(line, 0))
    cosine, sine = p.cos(angle), p.sin(angle)
    back = arrays.reshape(arrays.stack([cosine, sine, -sine, cosine]), [2, 2])
    level = p.gather(points, np.array(subset_idxs, np.int64)) @ back
    low, high = (arrays.reduce(extreme, level, 0) for extreme in (p.reduce_min, p.reduce_max))
    size = np.array([output_width, output_height], np.float32)
    step = (high - low) * (np.array([scale_x, scale_y], np.float32) / size)
    corner = back @ arrays.expand_dims((low + high) * 0.5 - step * (size / 2), 1)
    rows = arrays.concatenate([back * step, constant(np.zeros((2, 1), np.float32)), corner], 1)
    last_rows = constant(np.eye(4, dtype=np.float32)[2:])
    return arrays.expand_dims(arrays.concatenate([rows, last_rows], 0), 0)


def _mapped(points: Value, matrix: Value) -> Value:
    """Points of (x, y), through the plane part of a 4x4 matrix."""
    rows = arrays.slice_axis(arrays.reshape(matrix, [4, 4]), 0, 0, 2)
    return p.matmul(points, arrays.slice_axis(rows, 1, 0, 2), transpose_b=True) + arrays.take(
        rows, 3, 1
    )


@handles("TransformLandmarks")
def transform_landmarks(landmarks: Value, matrix: Value) -> Value:
    if landmarks.ndim != 3 or landmarks.shape[2] not in (2, 3):
        raise OperandError("only version 2, on [1, points, 2 or 3], is supported")
    plane, depth = arrays.slice_axis(landmarks, 2, 0, 2), arrays.slice_axis(landmarks, 2, 2)
    return arrays.concatenate([_mapped(plane, matrix), depth], 2)


@handles("TransformTensorBilinear")
def crop_bilinear(x: Value, matrix: Value, *, output_height: int, output_width: int) -> Value:
    """Samples one image at the mapped centres of the crop's pixels. Outside it the result is 0."""
    shape = [output_height, output_width]
    grid = [p.iota(output_width), arrays.expand_dims(p.iota(output_height), 1)]
    centers = arrays.cast(arrays.stack([arrays.broadcast(g, shape) for g in grid], -1), np.float32)
    places = arrays.flip(_mapped(centers + 0.5, matrix) - 0.5, -1)
    last = arrays.cast(constant(arrays.size_vector(arrays.sizes(x)[1:3])), np.float32) - 1
    inside = arrays.reduce(p.reduce_min, (places >= 0) & (places <= last), -1, keepdims=True)
    image, terms = arrays.squeeze(x, 0), []
    for offset in np.ndindex(2, 2):
        corner = p.floor(places) + np.array(offset, np.float32)
        weight = arrays.reduce(p.reduce_product, 1 - abs(places - corner), -1, keepdims=True)
        terms.append(p.gather_nd(image, arrays.cast(clip(corner, 0, last), np.int64)) * weight)
    return arrays.expand_dims(p.select(inside, sum(terms[1:], terms[0]), 0), 0)
