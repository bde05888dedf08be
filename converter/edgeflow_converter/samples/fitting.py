"""Giving an array the axes and the type of a model's input, where that has one meaning."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples.batch import SampleError, Spec, describe


def as_numbers(data: object, spec: Spec) -> Array:
    try:
        array = np.asarray(data, object if isinstance(data, list) else None)
        # Beside a string, NumPy would widen every number to a string of that length.
        if isinstance(data, list) and str not in set(map(type, array.ravel())):
            array = np.asarray(data)
    except ValueError:
        raise SampleError(f'the data for "{spec.name}" has rows of different lengths') from None
    if array.dtype.kind not in "biuf":
        raise _not_numbers(np.asarray(data, object).ravel(), spec)
    return array


def _not_numbers(items: Iterable[object], spec: Spec) -> SampleError:
    odd = next((x for x in items if not isinstance(x, int | float)), "an integer beyond 64 bits")
    return SampleError(f'the data for "{spec.name}" must be numbers, but holds {odd!r:.40}')


def fits(shape: Sequence[int], wanted: Sequence[int | str | None]) -> bool:
    return len(shape) == len(wanted) and all(
        size == want for size, want in zip(shape, wanted, strict=True) if isinstance(want, int)
    )


def with_sample_axis(array: Array, spec: Spec) -> Array | None:
    """The array as rows of the input, with a missing batch axis or axes of size 1 put back."""
    if not spec.shape:
        return None
    row = spec.shape[1:]
    units = tuple(axis + 1 for axis, size in enumerate(row) if size == 1)
    squeezed = [size for size in row if size != 1]
    for wanted, added in ((row, ()), (squeezed, units)):
        if array.ndim and fits(array.shape[1:], wanted):
            return np.expand_dims(array, added)
        if fits(array.shape, wanted):
            return np.expand_dims(array, (0, *added))
    return None


def shape_error(array: Array, spec: Spec, *, hint: bool = True) -> SampleError:
    message = (
        f'the data for "{spec.name}" has the shape {list(array.shape)}, '
        f"but the model takes {describe(spec)}"
    )
    if hint and array.ndim > 2 and with_channels_moved(array, spec) is not None:
        message += "; its channels are on another axis, so transpose it or give --layout"
    return SampleError(message)


def with_channels_moved(array: Array, spec: Spec) -> Array | None:
    first = 1 if array.ndim == len(spec.shape) else 0
    moved = (np.moveaxis(array, -1, first), np.moveaxis(array, first, -1))
    for candidate in moved:
        if (rows := with_sample_axis(candidate, spec)) is not None:
            return rows
    return None


def with_dtype(array: Array, spec: Spec) -> Array:
    """Floats for an integer input are quantized if it has a scale, and must be whole if not."""
    dtype = np.dtype(spec.dtype)
    if dtype.kind != "f" and array.dtype != dtype and array.size:
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if array.dtype.kind == "f":
            refuse_nan(array, spec)
            if spec.scale:
                steps = np.rint(array.astype(np.float32) / np.float32(spec.scale))
                array = np.clip(steps.astype(np.float64) + spec.zero_point, least, most)
            elif (fractions := array[array != np.trunc(array)]).size:
                raise _value_error(fractions.flat[0], spec)
        for extreme in (array.min().item(), array.max().item()):
            if not least <= extreme <= most:
                raise _value_error(extreme, spec)
    with np.errstate(over="ignore"):
        converted = np.asarray(array, dtype, order="C")
    narrowed = dtype.kind == "f" and array.dtype != dtype
    if narrowed and (overflows := array[np.isinf(converted) & np.isfinite(array)]).size:
        raise _value_error(overflows.flat[0], spec)
    return converted


def as_real(array: Array, spec: Spec) -> Array:
    """The numbers that a port's integers stand for."""
    if not spec.scale:
        return array
    return (array.astype(np.float32) - spec.zero_point) * np.float32(spec.scale)


def retyped(array: Array, given: Spec, wanted: Spec) -> Array:
    """The same real numbers for another port, where a conversion changed an input's type."""
    return array if given.dtype == wanted.dtype else with_dtype(as_real(array, given), wanted)


def _value_error(value: float, spec: Spec) -> SampleError:
    return SampleError(
        f'the data for "{spec.name}" holds {value:g}, which is not a value of {spec.dtype.name}'
    )


def refuse_nan(array: Array, spec: Spec, first_sample: int | None = None) -> None:
    if array.dtype.kind == "f" and (is_nan := np.isnan(np.atleast_1d(array))).any():
        where = ""
        if first_sample is not None:
            where = f", first in sample {first_sample + np.argwhere(is_nan)[0, 0]}"
        raise SampleError(f'the data for "{spec.name}" holds NaN{where}')
