"""Regions of interest and non-maximum suppression."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, control, math, rearranging, sampling
from edgeflow_converter.importers.onnx.operands import (
    channels_first,
    channels_last,
    choose,
    integer,
    scalar,
)
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.importers.onnx.scope import Site
from edgeflow_converter.ir import Value


@handles("NonMaxSuppression")
def suppress(
    boxes: Value,
    scores: Value,
    limit: Value | None = None,
    overlap: Value | None = None,
    threshold: Value | None = None,
    *,
    center_point_box: int = 0,
) -> Value:
    if center_point_box:
        centers, sides = rearranging.split(boxes, 2)
        boxes = arrays.concatenate([centers - sides * 0.5, centers + sides * 0.5], -1)
    picks, count = p.suppress_boxes(
        boxes,
        scores,
        0 if limit is None else integer(limit),
        0.0 if overlap is None else scalar(overlap),
        -np.inf if threshold is None else scalar(threshold),
    )
    return arrays.slice_axis(picks, 0, 0, count)


@handles("RoiAlign")
def align_regions(
    x: Value,
    regions: Value,
    batch_indices: Value,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    site: Site,
) -> Value:
    """Region by region, since each may have its own number of samples for a bin."""
    transformation = coordinate_transformation_mode or (
        "half_pixel" if site.opset >= 16 else "output_half_pixel"
    )
    shift = choose(transformation, {"half_pixel": 0.5, "output_half_pixel": 0}, "transformation")
    average, images = choose(mode, {"avg": True, "max": False}, "mode"), channels_last(x)

    def samples(box: Value, axis: int, bins: int) -> tuple[Value, Value]:
        """Coordinates [bins, samples], and whether each counts."""
        start, end = (p.gather(box, first - axis) for first in (1, 3))
        step = (end - start if shift else p.maximum(end - start, 1)) / bins
        wanted = sampling_ratio if sampling_ratio > 0 else arrays.cast(p.ceil(step), np.int64)
        count = p.maximum(wanted, 1)
        within = (arrays.cast(p.iota(count), x.dtype) + 0.5) * step / arrays.cast(count, x.dtype)
        places = start + np.arange(bins, dtype=x.dtype)[:, None] * step + within
        size = p.cast(arrays.size(images, axis + 1), dtype=x.dtype)
        counted = (places >= -1) & (places <= size) & p.less(0, wanted)
        return math.clip(places, 0, size - 1), counted

    def pool(box: Value, batch: Value) -> list[Value]:
        rows, rows_counted = samples(box, 0, output_height)
        columns, columns_counted = samples(box, 1, output_width)
        coordinates = [arrays.expand_dims(rows, 2, 3), columns]
        taps = sampling.weighted_taps(images, coordinates, outside="edge", batch=batch)
        values = functools.reduce(p.add if average else p.maximum, taps)
        counted = arrays.expand_dims(arrays.expand_dims(rows_counted, 2, 3) & columns_counted, -1)
        reduction = p.reduce_mean if average else p.reduce_max
        return [arrays.reduce(reduction, p.select(counted, values, 0), [1, 3])]

    boxes = regions * spatial_scale - shift
    return channels_first(*control.scan(pool, [], [boxes, arrays.cast(batch_indices, np.int64)]))


@handles("MaxRoiPool")
def max_pool_regions(
    x: Value, regions: Value, *, pooled_shape: Sequence[int], spatial_scale: float = 1.0
) -> tuple[Value, ...]:
    def pool(box: Value, batch: Value) -> list[Value]:
        y, filled = p.gather(x, batch), []
        for axis, bins in enumerate(pooled_shape):
            start, end = (p.gather(box, first - axis) for first in (1, 3))
            edges = np.arange(bins + 1, dtype=x.dtype)[:, None] * (
                p.maximum(end - start + 1, 1) / bins
            )
            low = p.floor(arrays.slice_axis(edges, 0, 0, -1)) + start
            high = p.ceil(arrays.slice_axis(edges, 0, 1)) + start
            places = arrays.cast(p.iota(arrays.size(x, axis + 2)), x.dtype)
            inside = (places >= low) & (places < high)
            lines = arrays.expand_dims(arrays.move_axis(y, 1, 2), 2)
            y = arrays.reduce(p.reduce_max, p.select(inside, lines, -np.inf), 3)
            filled.append(arrays.reduce(p.reduce_max, inside, 1))
        return [p.select(arrays.expand_dims(filled[0], 1) & filled[1], y, 0)]

    boxes = math.round_away(arrays.slice_axis(regions, 1, 1) * spatial_scale)
    return control.scan(pool, [], [boxes, arrays.cast(p.gather(regions, 0, axis=1), np.int64)])
