"""Resizing and sampling images."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, norms, sampling
from edgeflow_converter.compose.resize import cheapest_order, resize_axis
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of, larger
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx import operands
from edgeflow_converter.importers.onnx.operands import Number, choose
from edgeflow_converter.importers.onnx.registry import handles
from edgeflow_converter.ir import Value, constant

# As ONNX Runtime has it, a tie stays one although the scale was rounded to float32.
_TIE_MARGIN = 1e-6
_POLICIES = {"stretch": None, "not_larger": p.minimum, "not_smaller": p.maximum}
_SAMPLING_MODES = {
    "nearest": "nearest",
    **dict.fromkeys(("linear", "bilinear"), "linear"),
    **dict.fromkeys(("cubic", "bicubic"), "cubic"),
}


def _scaled_size(size: ValueSize, scale: Number) -> ValueSize:
    """In float32, where 10 * 0.7 is 7, as ONNX Runtime has it."""
    if isinstance(scale, float) and scale.is_integer():
        return size * int(scale)
    return operands.integer(p.floor(p.cast(size, dtype=np.float32) * scale))


def _given(x: Value | None) -> Value | None:
    """Opset 11 leaves an input out by making it empty."""
    return None if x is None or x.shape == (0,) else x


def _targets(
    old: Sequence[ValueSize], scales: Value | None, sizes: Value | None, policy: str
) -> list[tuple[ValueSize, Number | None]]:
    """Each axis's new size, and its scale where that is not the ratio of the sizes."""
    if sizes is None:
        if scales is None:
            raise ConversionError("it has neither scales nor sizes")
        return [(_scaled_size(n, s), s) for n, s in zip(old, operands.numbers(scales), strict=True)]
    new = operands.integers(sizes)
    if (pick := choose(policy, _POLICIES, "policy")) is None:
        return [(size, None) for size in new]
    real = [[p.cast(size, dtype=np.float64) for size in side] for side in (old, new)]
    scale = functools.reduce(pick, (b / a for a, b in zip(*real, strict=True)))
    return [(operands.integer(p.floor(size * scale + 0.5)), scale) for size in real[0]]


@handles("Resize", since=11)
def resize(
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Value:
    listed = range(x.ndim) if axes is None else axes
    old = [arrays.size(x, axis) for axis in listed]
    targets = _targets(old, _given(scales), _given(sizes), keep_aspect_ratio_policy)
    bounds: Sequence[Number] = [0] * len(old) + [1] * len(old)
    if coordinate_transformation_mode == "tf_crop_and_resize" and (roi := _given(roi)) is not None:
        bounds = operands.numbers(roi)
    rounded = mode != "nearest" and x.dtype.kind != "f"
    y = arrays.cast(x, np.float32 if x.dtype.itemsize < 4 else np.float64) if rounded else x
    if len(targets) != len(listed):
        raise ConversionError(f"it has {len(targets)} sizes for {len(listed)} axes")
    for place in cheapest_order(x, listed, [size for size, _ in targets]):
        axis, (size, scale), region = listed[place], targets[place], bounds[place :: len(old)]
        if dim_of(size) == x.shape[axis] and scale in (None, 1) and region == [0, 1]:
            continue
        y = resize_axis(
            y,
            axis,
            size,
            scale=scale,
            mode=mode,
            coordinates=coordinate_transformation_mode,
            rounding=nearest_mode,
            tie_margin=_TIE_MARGIN,
            cubic_a=cubic_coeff_a,
            antialias=bool(antialias),
            exclude_outside=bool(exclude_outside),
            region=region,
            outside=extrapolation_value,
        )
    return arrays.cast(p.round_even(y), x.dtype) if rounded else y


@handles("Resize", "Upsample")
def upsample(x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    """These versions define no rounding. ONNX Runtime's is down where it enlarges, else up."""
    mode = choose(mode, _SAMPLING_MODES, "mode")

    for axis, scale in enumerate(operands.numbers(scales)):
        along = functools.partial(
            resize,
            x,
            None,
            constant(scale),
            axes=[axis],
            mode=mode,
            coordinate_transformation_mode="asymmetric",
        )
        if mode == "nearest" and isinstance(scale, Value):
            x = p.select(scale < 1, along(nearest_mode="ceil"), along(nearest_mode="floor"))
        else:
            x = along(nearest_mode="ceil" if mode == "nearest" and scale < 1 else "floor")
    return x


@handles("GridSample")
def sample_grid(
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Value:
    mirrored = "reflect" if align_corners else "symmetric"
    edges = {"zeros": "zeros", "border": "edge", "reflection": mirrored}
    outside, mode = choose(padding_mode, edges, "padding"), choose(mode, _SAMPLING_MODES, "mode")
    grid, coordinates = operands.at_least_single(grid), []
    for axis in range(2, x.ndim):
        size = p.cast(arrays.size(x, axis), dtype=grid.dtype)
        place = arrays.take(grid, x.ndim - 1 - axis, -1)
        if outside == mirrored and mode == "nearest":
            place = sampling.reflect(place, size * 0 - 1, 1)
        place = (place + 1) / 2 * (size - 1) if align_corners else ((place + 1) * size - 1) / 2
        coordinates.append(place)
    real = x.dtype.kind == "f" or mode == "nearest"
    images = operands.at_least_single(x) if real else arrays.cast(x, np.float64)
    y = sampling.sample(operands.channels_last(images), coordinates, mode=mode, outside=outside)
    return arrays.cast(operands.channels_first(y), x.dtype)


@handles("AffineGrid")
def affine_grid(matrices: Value, size: Value, *, align_corners: int = 0) -> Value:
    batch, _, *image = operands.integers(size)
    rank, real = len(image), operands.at_least_single(matrices)
    columns = []
    for axis, length in enumerate(image):
        # From -1 to 1 between the centres of the outer pixels, or between their outer edges.
        span = p.cast(larger(length - bool(align_corners), 1), dtype=real.dtype)
        places = arrays.cast(p.iota(length) * 2 + int(not align_corners), real.dtype) / span - 1
        columns.append(arrays.broadcast(norms.along(places, axis, rank), image))
    points = arrays.stack([*reversed(columns), arrays.full(image, 1, real.dtype)], -1)
    points = arrays.reshape(points, [arrays.size_product(image), rank + 1])
    grid = arrays.reshape(p.matmul(points, real, transpose_b=True), [batch, *image, rank])
    return arrays.cast(grid, matrices.dtype)
