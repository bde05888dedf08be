"""Questions that rules ask about values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Shape, Value, dims
from edgeflow_converter.ir.types import FLOAT32

Axes = tuple[int, ...]


def scalar_of(value: Value) -> float | None:
    """The number in a constant of one element, of any rank."""
    return value.array.item() if value.array is not None and value.array.size == 1 else None


def integers_of(value: Value) -> tuple[int, ...] | None:
    return None if value.array is None else tuple(value.array.ravel().tolist())


def near(value: float | None, wanted: float) -> bool:
    """Equal, up to how a formula's constant is rounded when it is written out or made float32."""
    return value is not None and math.isclose(value, wanted, rel_tol=2e-6)


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    first, second = node.inputs
    yield first, second
    yield second, first


def scaled(value: Value) -> tuple[Value, float] | None:
    """(x, c) where the value is x times the number c, and has x's shape."""
    node = value.made_by(p.multiply, p.divide, p.negate)
    if node is None or value.dtype != FLOAT32:
        return None
    if node.primitive is p.negate:
        return node.inputs[0], -1.0
    for x, other in either_order(node) if node.primitive is p.multiply else [node.inputs]:
        factor = scalar_of(other)
        if factor and math.isfinite(factor) and x.shape == value.shape:
            return x, factor if node.primitive is p.multiply else 1 / factor
    return None


def is_stored(value: Value) -> bool:
    """A constant, or one that the file holds in a narrower type than it is used in."""
    while node := value.made_by(p.cast, p.dequantize):
        if not all(map(is_stored, node.inputs[1:])):
            return False
        value = node.inputs[0]
    return value.array is not None


def lies_along_last_axis(vector: Value, shape: Shape) -> bool:
    """Whether `vector` broadcasts to `shape` as one number, or as one for each last index."""
    *leading, last = vector.shape or (1,)
    fits = 0 < len(shape) >= vector.ndim and isinstance(shape[-1], int) and last in (1, shape[-1])
    return fits and all(size == 1 for size in leading)


def sliced_columns(user: Node | None) -> range | None:
    """The columns that a slice takes, if it takes all of the other axes."""
    if user is None or user.primitive is not p.strided_slice:
        return None
    x, *bounds = user.inputs
    if any(bound.array is None for bound in bounds) or (bounds[2].array != 1).any():
        return None
    if not x.ndim or not isinstance(x.shape[-1], int) or user.output.shape[:-1] != x.shape[:-1]:
        return None
    return range(x.shape[-1])[bounds[0].array[-1] : bounds[1].array[-1]]


def inverse(axes: Sequence[int]) -> Axes:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def swapping_last(rank: int) -> Axes:
    return (*range(rank - 2), rank - 1, rank - 2)


def moves_nothing(shape: Shape, axes: Sequence[int]) -> bool:
    """Whether a transpose keeps the elements in order, since it moves only axes of size 1."""
    moved = [axis for axis in axes if shape[axis] != 1]
    return moved == sorted(moved)


def untransposed(value: Value, axes: Sequence[int] | None = None) -> tuple[Value, Axes]:
    """The tensor and the order of its axes that give `value`, transposed further by `axes`."""
    order = tuple(range(value.ndim) if axes is None else axes)
    if node := value.made_by(p.transpose):
        return node.inputs[0], tuple(node.attributes["axes"][axis] for axis in order)
    return value, order


def regrouping(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]] | None:
    """A reshape as the shortest runs of axes that hold the same elements, without axes of 1."""
    if 0 in before or 0 in after:
        return None
    sides = [[axis for axis, size in enumerate(shape) if size != 1] for shape in (before, after)]
    groups = []
    while sides[0] and sides[1]:
        left, right = [sides[0].pop(0)], [sides[1].pop(0)]
        while (a := dims.product(before[i] for i in left)) != (
            b := dims.product(after[i] for i in right)
        ):
            side = 1 if dims.exact_quotient(a, b) is not None or not sides[0] else 0
            if not sides[side]:
                return None
            (left, right)[side].append(sides[side].pop(0))
        groups.append((left, right))
    return None if sides[0] or sides[1] else groups
