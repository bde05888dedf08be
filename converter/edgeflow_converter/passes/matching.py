"""Questions that rules ask about values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Shape, Value, dims
from edgeflow_converter.ir.types import FLOAT32

Axes = tuple[int, ...]
# Axes before a reshape, and those after it that hold the same elements.
Group = tuple[list[int], list[int]]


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


def clamp_bounds(value: Value) -> tuple[float, float] | None:
    node = value.made_by(p.activation)
    if node is None or node.attributes["activation"] != p.Activation.CLAMP:
        return None
    return node.attributes["alpha"], node.attributes["beta"]


def is_rectifier(value: Value) -> bool:
    return clamp_bounds(value) == (0, math.inf)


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


def run_taken(node: Node) -> tuple[int, range] | None:
    """The axis and the places along it, where a gather or slice takes a run of one axis."""
    x, *bounds = node.inputs
    if any(bound.array is None for bound in bounds):
        return None
    if node.primitive is p.gather:
        axis, index = node.attributes["axis"], scalar_of(bounds[0])
        size = x.shape[axis]
        if index is None or not isinstance(size, int) or not -size <= index < size:
            return None
        return axis, range(size)[int(index) :][:1]
    cut = [axis for axis in range(x.ndim) if x.shape[axis] != node.output.shape[axis]]
    if len(cut) != 1 or np.any(bounds[2].array != 1) or not isinstance(x.shape[cut[0]], int):
        return None
    return cut[0], range(x.shape[cut[0]])[bounds[0].array[cut[0]] : bounds[1].array[cut[0]]]


def sliced_columns(user: Node | None) -> range | None:
    """The columns that a slice takes, if it takes all of the other axes."""
    if user is None or user.primitive is not p.strided_slice:
        return None
    taken = run_taken(user)
    return taken[1] if taken and taken[0] == user.output.ndim - 1 else None


def inverse(axes: Sequence[int]) -> Axes:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def swapping_last(rank: int) -> Axes:
    return (*range(rank - 2), rank - 1, rank - 2)


def around_ones(shape: Shape, moved: Sequence[int]) -> Axes:
    """An order of the axes in which those of size 1 stay, and the others come as in `moved`."""
    others = iter(moved)
    return tuple(axis if size == 1 else next(others) for axis, size in enumerate(shape))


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


def _leading_groups(shapes: Sequence[Shape], sides: list[list[int]]) -> list[Group]:
    """Takes from the start of both `sides` the runs of axes that are known to match."""
    groups: list[Group] = []
    while sides[0] and sides[1]:
        counts = [1, 1]
        while True:
            a, b = (dims.product(shapes[s][i] for i in sides[s][: counts[s]]) for s in (0, 1))
            if a == b:
                break
            side = int(dims.exact_quotient(a, b) is not None or counts[0] == len(sides[0]))
            if counts[side] == len(sides[side]):
                return groups
            counts[side] += 1
        groups.append((sides[0][: counts[0]], sides[1][: counts[1]]))
        del sides[0][: counts[0]], sides[1][: counts[1]]
    return groups


def regrouping(before: Shape, after: Shape) -> list[Group] | None:
    """A reshape as the shortest runs of axes that hold the same elements, without axes of 1."""
    if 0 in before or 0 in after:
        return None
    sides = [[axis for axis, size in enumerate(shape) if size != 1] for shape in (before, after)]
    first = _leading_groups((before, after), sides)
    sides = [side[::-1] for side in sides]
    last = _leading_groups((before, after), sides)
    if bool(sides[0]) != bool(sides[1]):
        return None
    # What lies between matches too, even if its free sizes are written in different ways.
    last += [(sides[0], sides[1])] * bool(sides[0])
    return first + [(left[::-1], right[::-1]) for left, right in reversed(last)]
