"""From symbolic dimensions back to operands that hold them at planning time."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Dim, Shape, Symbol, Value, constant, dims
from edgeflow_converter.ir.types import INT64


class Sizes:
    """Knows, for each free size, the first value that has it as an axis or as an element."""

    def __init__(self, values: Iterable[Value] = ()) -> None:
        self._holders: dict[Dim, tuple[Value, int, bool]] = {}
        self._vectors: dict[Shape, Value] = {}
        for value in values:
            self.learn(value)

    def learn(self, value: Value) -> bool:
        """Whether the value holds a size that was not known."""
        known = len(self._holders)
        for axis, size in enumerate(value.shape):
            if isinstance(size, Symbol):
                self._holders.setdefault(size, (value, axis, True))
        if value.known_contents is not None and value.dtype == INT64 and value.ndim == 1:
            for place, size in enumerate(value.known_contents):
                if isinstance(size, Symbol):
                    self._holders.setdefault(size, (value, place, False))
        return len(self._holders) > known

    def _knows(self, size: Dim) -> bool:
        if isinstance(size, int) or size in self._holders:
            return True
        return all(atom in self._holders for atoms, _ in _terms(size) for atom in atoms)

    def _entry(self, size: Dim) -> Any:
        if isinstance(size, int):
            return np.array([size], INT64)
        if (size,) in self._vectors:
            return self._vectors[size,]
        if size in self._holders:
            value, place, measured = self._holders[size]
            entry = p.gather(p.shape_of(value) if measured else value, [place])
        else:
            products = (
                reduce(
                    operator.mul, map(self._entry, atoms + [factor] * (factor != 1 or not atoms))
                )
                for atoms, factor in _terms(size)
            )
            entry = reduce(operator.add, products)
        self._vectors[size,] = entry
        return entry

    def vector(self, shape: Shape) -> Value | None:
        """The sizes as an int64 vector, or None if one of them is not held by any value."""
        if dims.is_static(shape):
            return constant(shape, INT64)
        if not all(map(self._knows, shape)):
            return None
        if shape not in self._vectors:
            holder = self._holders.get(next(s for s in shape if isinstance(s, Symbol)))
            if holder and holder[0].shape == shape:
                self._vectors[shape] = p.shape_of(holder[0])
            else:
                entries = list(map(self._entry, shape))
                self._vectors[shape] = (
                    p.concatenate(*entries, axis=0) if entries[1:] else entries[0]
                )
        return self._vectors[shape]


def _terms(size: Symbol) -> list[tuple[list[Any], int]]:
    """Each product of a polynomial: its unknowns as dimensions, and its factor."""
    return [([Symbol((((atom,), 1),)) for atom in atoms], factor) for atoms, factor in size.terms]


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
    """`reshaped`, where every free size is one of x's own, as when axes of size 1 come or go."""
    result = reshaped(x, shape)
    assert result is not None
    return result
