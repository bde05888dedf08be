"""Resizing images, and sampling them on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import (
    arrays,
    resize,
    sampling,
)
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch.handlers import handles
from edgeflow_converter.importers.torch.operands import (
    as_type,
    channels_first,
    channels_last,
)
from edgeflow_converter.ir import Value

Factors: TypeAlias = Sequence[float] | None
Sizes: TypeAlias = Sequence[ValueSize] | None


def _steps(
    x: Value, output_size: Sizes, factors: Factors
) -> list[tuple[int, ValueSize, float | None]]:
    """Each axis with its new size and its factor, in the order that is cheapest."""

    def grown(size: ValueSize, factor: float) -> ValueSize:
        if isinstance(size, Value) and not float(factor).is_integer():
            return as_type(as_type(size, np.float64) * factor, np.int64)
        return size * int(factor) if isinstance(size, Value) else int(size * factor)

    sizes = output_size or list(map(grown, arrays.sizes(x)[2:], factors or ()))
    order = resize.cheapest_order(x, range(2, x.ndim), sizes)
    return [(place + 2, sizes[place], factors[place] if factors else None) for place in order]


def _nearest(offset: float, x: Value, output_size: Sizes, scale_factors: Factors) -> Value:
    """PyTorch finds each source in float32, and its rounding decides between two neighbours."""
    for axis, new, factor in _steps(x, output_size, scale_factors):
        old = arrays.size(x, axis)
        step = as_type(
            1 / factor if factor else as_type(old, np.float32) / as_type(new, np.float32),
            np.float32,
        )
        sources = as_type((as_type(p.iota(new), np.float32) + offset) * step, np.int64)
        x = arrays.take(x, p.minimum(sources, old - 1), axis)
    return x


def _interpolated(
    mode: str,
    antialias: bool,
    x: Value,
    output_size: Sizes,
    align_corners: bool,
    scale_factors: Factors,
) -> Value:
    if x.dtype.kind != "f" or (antialias and align_corners):
        raise ConversionError("it needs floats, and cannot both antialias and align corners")
    for axis, new, factor in _steps(x, output_size, scale_factors):
        if mode == "linear" and dim_of(new) == x.shape[axis]:
            continue
        x = resize.resize_axis(
            x,
            axis,
            new,
            scale=factor,
            mode=mode,
            coordinates="align_corners" if align_corners else "half_pixel",
            cubic_a=-0.5 if antialias else -0.75,
            antialias=antialias,
            exclude_outside=antialias,
        )
    return x


for _rank, _linear in enumerate(["linear", "bilinear", "trilinear"], 1):
    handles(f"upsample_nearest{_rank}d.vec")(partial(_nearest, 0.0))
    handles(f"_upsample_nearest_exact{_rank}d.vec")(partial(_nearest, 0.5))
    handles(f"upsample_{_linear}{_rank}d.vec")(partial(_interpolated, "linear", False))
handles("upsample_bicubic2d.vec")(partial(_interpolated, "cubic", False))
handles("_upsample_bilinear2d_aa.vec")(partial(_interpolated, "linear", True))
handles("_upsample_bicubic2d_aa.vec")(partial(_interpolated, "cubic", True))


@handles("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def sample_grid(
    x: Value, grid: Value, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Value:
    mode = ("linear", "nearest", "cubic")[interpolation_mode]
    outside = ("zeros", "edge", "reflect" if align_corners else "symmetric")[padding_mode]
    coordinates = []
    for axis in range(2, x.ndim):
        # The grid lists the last axis first, and runs from -1 to 1.
        place, size = (
            arrays.take(grid, x.ndim - 1 - axis, -1) + 1,
            as_type(arrays.size(x, axis), grid.dtype),
        )
        coordinates.append(place / 2 * (size - 1) if align_corners else (place * size - 1) / 2)
    y = sampling.sample(channels_last(x, x.ndim - 2), coordinates, mode=mode, outside=outside)
    return channels_first(y, x)
