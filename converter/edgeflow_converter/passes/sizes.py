"""From symbolic dimensions back to operands that hold them at planning time."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Dim, Shape, Symbol, Value, constant, dims
from edgeflow_converter.ir.types import INT64


class _Holder(NamedTuple):
    """Where a size can be read: it is an axis of `value`, or else one of its elements."""

    value: Value
    place: int
    is_axis: bool


class Sizes:
    """Knows, for each free size, the first value that has it as an axis or as an element."""

    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._holders: dict[Dim, _Holder] = {}
        self._vectors: dict[Shape, Value] = {}
        for value in values:
            self.learn(value)

    def learn(self, value: Value) -> bool:
        """Notes the sizes that the value holds. Gives whether any of them is new."""
        known = len(self._holders)
        for axis, size in enumerate(value.shape):
            if isinstance(size, Symbol):
                self._holders.setdefault(size, _Holder(value, axis, is_axis=True))
        if value.known_contents is not None and value.dtype == INT64 and value.ndim == 1:
            for place, size in enumerate(value.known_contents):
                if isinstance(size, Symbol):
                    self._holders.setdefault(size, _Holder(value, place, is_axis=False))
        return len(self._holders) > known

    def _knows(self, size: Dim) -> bool:
        if isinstance(size, int) or size in self._holders:
            return True
        return size.unknowns <= self._holders.keys()

    def _entry(self, size: Dim) -> Value:
        """The size as a vector of one element."""
        if isinstance(size, int):
            return constant([size], INT64)
        if (size,) in self._vectors:
            return self._vectors[size,]
        if holder := self._holders.get(size):
            vector = p.shape_of(holder.value) if holder.is_axis else holder.value
            entry = p.gather(vector, [holder.place])
        else:
            entry = reduce(operator.add, (self._product(*term) for term in size.products))
        self._vectors[size,] = entry
        return entry

    def _product(self, unknowns: list[Symbol], coefficient: int) -> Value:
        factors: list[Dim] = [*unknowns]
        if coefficient != 1 or not unknowns:
            factors.append(coefficient)
        return reduce(operator.mul, map(self._entry, factors))

    def vector(self, shape: Shape) -> Value | None:
        """The sizes as an int64 vector, or None if one of them is not held by any value."""
        if dims.is_static(shape):
            return constant(shape, INT64)
        if not all(map(self._knows, shape)):
            return None
        if shape not in self._vectors:
            holder = self._holders.get(next(s for s in shape if isinstance(s, Symbol)))
            if holder and holder.value.shape == shape:
                self._vectors[shape] = p.shape_of(holder.value)
            else:
                entries = list(map(self._entry, shape))
                self._vectors[shape] = (
                    p.concatenate(*entries, axis=0) if len(entries) > 1 else entries[0]
                )
        return self._vectors[shape]


def fixed_target(shape: Shape) -> list[int] | None:
    """A constant that reshapes to `shape`: it may have one free size, which becomes -1."""
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    return sizes if -1 not in sizes or (sizes.count(-1) == 1 and 0 not in sizes) else None


def reshaped(x: Value, shape: Shape, *holders: Value) -> Value | None:
    """x in `shape`, or None if its free sizes cannot be had from x and the `holders`."""
    if x.shape == shape:
        return x
    fixed = fixed_target(shape)
    target = Sizes([x, *holders]).vector(shape) if fixed is None else constant(fixed, INT64)
    return None if target is None else p.reshape(x, target)


def with_shape(x: Value, shape: Shape) -> Value:
    """`reshaped`, for a shape whose free sizes are all x's own, so that it cannot fail."""
    result = reshaped(x, shape)
    assert result is not None
    return result
