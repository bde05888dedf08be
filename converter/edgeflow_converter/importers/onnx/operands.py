"""Reading operands that ONNX lets be constants, sizes or data alike: axes, counts and bounds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np
from onnx import TensorProto

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays, selection
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant, constant_of, dims

T = TypeVar("T")
# A Python number where it is fixed, and a scalar where it is known only at run time.
Number: TypeAlias = float | Value


def choose(name: str, options: Mapping[str, T], what: str) -> T:
    if name not in options:
        raise ConversionError(f'the {what} "{name}" is not one of {", ".join(options)}')
    return options[name]


def refuse(**given: Value | int | None) -> None:
    """For inputs that must be left out, and attributes that must be left at 0."""
    for name, value in given.items():
        if isinstance(value, Value) or value:
            raise ConversionError(f"its {name} is not supported")


def scalar(x: Value) -> Value:
    """Exporters often write a scalar as a vector of one."""
    return arrays.reshape(x, []) if x.ndim else x


def number(x: Value) -> Number:

    array = constant_of(x)
    return scalar(x) if array is None else array.item()


def _whole(n: Number) -> ValueSize:
    return n if isinstance(n, Value) else int(n)


def integer(x: Value) -> ValueSize:
    return _whole(number(arrays.cast(x, np.int64)))


def fixed_size(x: Value, axis: int, what: str) -> int:
    size = x.shape[axis]
    if not isinstance(size, int):
        raise ConversionError(f"{what} is not fixed. Pin the inputs with input_shapes")
    return size


def length_of(vector: Value) -> int:
    length = dims.product(vector.shape)
    if not isinstance(length, int):
        raise ConversionError(
            "the number of its sizes or axes is not fixed. Pin the inputs with input_shapes"
        )
    return length


def numbers(vector: Value) -> list[Number]:
    """Each element as `number` gives it."""
    flat = selection.flatten(vector)
    if (array := constant_of(flat)) is not None:
        return list(array.tolist())
    return [number(p.gather(flat, i)) for i in range(length_of(flat))]


def integers(vector: Value) -> list[ValueSize]:
    return [_whole(n) for n in numbers(arrays.cast(vector, np.int64))]


def all_fixed(entries: Sequence[ValueSize]) -> TypeGuard[Sequence[int]]:
    return not any(isinstance(entry, Value) for entry in entries)


def placed(
    entries: Sequence[ValueSize], axes: Sequence[ValueSize], defaults: Sequence[ValueSize]
) -> list[ValueSize]:
    """`defaults`, which has one entry for each axis, with `entries` at `axes`."""
    if len(entries) != len(axes):
        raise ConversionError(f"it has {len(entries)} values for {len(axes)} axes")
    if not all_fixed(axes):
        places = arrays.expand_dims(constant(arrays.size_vector(axes)), 1)
        return integers(
            p.scatter_nd(arrays.size_vector(defaults), places, arrays.size_vector(entries))
        )
    result = list(defaults)
    for axis, entry in zip(axes, entries, strict=True):
        result[arrays.axis_of(axis, len(result))] = entry
    return result


def _unlisted(axes: Sequence[ValueSize], rank: int) -> Value:
    """The axes of `rank` that are not among `axes`, in order."""
    free = constant(arrays.size_vector(placed([0] * len(axes), axes, [1] * rank)))
    return arrays.slice_axis(p.true_places(arrays.cast(free, bool))[0], 0, 0, rank - len(axes))


def without_axes(x: Value, axes: Sequence[ValueSize]) -> Value:
    if all_fixed(axes):
        return arrays.squeeze(x, *axes)
    return p.reshape(x, p.gather(p.shape_of(x), _unlisted(axes, x.ndim)))


def with_axes(x: Value, axes: Sequence[ValueSize]) -> Value:
    if all_fixed(axes):
        return arrays.expand_dims(x, *axes)
    rank = x.ndim + len(axes)
    return arrays.reshape(x, placed(arrays.sizes(x), integers(_unlisted(axes, rank)), [1] * rank))


def around_axis(x: Value, axis: Value) -> Value:
    """x as three axes: those before `axis`, which is known only at run time, it, and the rest."""
    shape, axes = p.shape_of(x), np.arange(x.ndim)
    place = p.gather(axes, axis)
    sides = (axes < place, p.equal(axes, place), axes > place)
    return arrays.reshape(
        x, [arrays.reduce(p.reduce_product, p.select(s, shape, 1)) for s in sides]
    )


def channels_last(x: Value) -> Value:
    return arrays.move_axis(x, 1, -1)


def channels_first(x: Value) -> Value:
    return arrays.move_axis(x, -1, 1)


def stashed(x: Value, stash_type: int) -> Value:
    """x in `stash_type`, ONNX's type for intermediate results, but in float32 at least."""
    return arrays.cast(x, np.float64) if stash_type == TensorProto.DOUBLE else at_least_single(x)


def at_least_single(x: Value) -> Value:
    """float16 as float32, for formulas whose steps would lose too much or overflow in it."""
    return arrays.cast(x, np.float32) if x.dtype == np.float16 else x
