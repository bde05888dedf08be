"""Reading an image, channels last, at coordinates between its pixels."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.compose.math import clip
from edgeflow_converter.compose.resize import cubic_kernel
from edgeflow_converter.ir import AnyOperand, Operand


def _taps(coordinate: Operand, mode: str) -> list[tuple[Operand, Operand | int]]:
    """The places that a coordinate reads, as floats, each with its weight."""
    if mode == "nearest":
        return [(p.round_even(coordinate), 1)]
    low = p.floor(coordinate)
    part = coordinate - low
    if mode == "linear":
        return [(low, 1 - part), (low + 1, part)]
    return [(low + step, cubic_kernel(abs(part - step), -0.75)) for step in range(-1, 3)]


def reflect(x: AnyOperand, low: AnyOperand, high: AnyOperand | float) -> AnyOperand:
    """Folded into [low, high], as between two mirrors."""
    span = high - low
    distance, period = abs(x - low), span * 2
    # `remainder` is exact for any two floats, and many times slower for it.
    phase = distance - p.floor(distance / p.select(span > 0, period, 1)) * period
    return p.select(span > 0, span - abs(span - phase), 0) + low


def weighted_taps(
    images: AnyOperand,
    coordinates: Sequence[Operand],
    *,
    mode: str = "linear",
    outside: str = "zeros",
    batch: Operand | None = None,
) -> Iterator[AnyOperand]:
    """The terms that `sample` adds up."""
    if batch is None:
        batch = arrays.expand_dims(p.iota(arrays.size(images, 0)), *range(1, coordinates[0].ndim))

    def placed(
        place: Operand, weight: Operand | int, size: Size
    ) -> tuple[Operand, Operand | int, Operand]:
        last = p.cast(size - 1, dtype=place.dtype)
        if outside in ("reflect", "symmetric"):
            margin = 0.5 if outside == "symmetric" else 0.0
            place = reflect(place, last * 0 - margin, last + margin)
        exact = np.result_type(place.dtype, np.float32)
        nearest = clip(arrays.cast(place, exact), 0, p.cast(size - 1, dtype=exact))
        return arrays.cast(nearest, np.int32), weight, (place >= 0) & (place <= last)

    axes = [
        [placed(*tap, arrays.size(images, axis + 1)) for tap in _taps(coordinate, mode)]
        for axis, coordinate in enumerate(coordinates)
    ]
    count, *extents, channels = arrays.sizes(images)
    pixels = arrays.reshape(images, [arrays.size_product([count, *extents]), channels])
    image_numbers = arrays.cast(batch, np.int32)
    for corner in itertools.product(*axes):
        indices, weights, (inside, *others) = zip(*corner, strict=True)
        for other in others:
            inside = inside & other
        row = image_numbers
        for index, size in zip(indices, extents, strict=True):
            row = row * p.cast(size, dtype=np.int32) + index
        values = p.gather(pixels, row)
        if outside == "zeros":
            values = p.select(arrays.expand_dims(inside, -1), values, 0)
        if mode != "nearest":
            weight = arrays.cast(functools.reduce(operator.mul, weights), images.dtype)
            values = values * arrays.expand_dims(weight, -1)
        yield values


def sample(
    images: AnyOperand,
    coordinates: Sequence[Operand],
    *,
    mode: str = "linear",
    outside: str = "zeros",
    batch: Operand | None = None,
) -> AnyOperand:
    """[batch, *points, channels], from one float tensor [batch, *points] for each spatial axis.

    Pixels lie at whole coordinates. `mode` is nearest, linear or cubic. `outside` is zeros, edge,
    reflect or symmetric, as for padding. `batch` gives the image to read, for the first axis.
    """
    first, *rest = weighted_taps(images, coordinates, mode=mode, outside=outside, batch=batch)
    return sum(rest, first)
