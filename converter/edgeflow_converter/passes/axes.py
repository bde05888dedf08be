"""Arithmetic on the orders of axes that transposes give, and on the axes of reshapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from edgeflow_converter.ir import Shape, dims

Axes = tuple[int, ...]


class Group(NamedTuple):
    """Neighbouring axes before a reshape, and the axes after it that hold the same elements."""

    before: list[int]
    after: list[int]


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


def _take_groups(before: Shape, after: Shape, old: list[int], new: list[int]) -> list[Group]:
    """Removes matching runs of axes from the starts of `old` and `new`, and gives them."""
    groups: list[Group] = []
    old_count = new_count = 1
    while old and new:
        old_size = dims.product(before[axis] for axis in old[:old_count])
        new_size = dims.product(after[axis] for axis in new[:new_count])
        if old_size == new_size:
            groups.append(Group(old[:old_count], new[:new_count]))
            del old[:old_count], new[:new_count]
            old_count = new_count = 1
        elif dims.exact_quotient(old_size, new_size) is None and old_count < len(old):
            old_count += 1
        elif new_count < len(new):
            new_count += 1
        else:
            break
    return groups


def regrouping(before: Shape, after: Shape) -> list[Group] | None:
    """A reshape as the shortest runs of axes that hold the same elements, without axes of 1.

    [2, 3, 20] to [6, 4, 5] has the groups ([0, 1], [0]) and ([2], [1, 2]).
    """
    if 0 in before or 0 in after:
        return None
    old = [axis for axis, size in enumerate(before) if size != 1]
    new = [axis for axis, size in enumerate(after) if size != 1]
    leading = _take_groups(before, after, old, new)
    old.reverse()
    new.reverse()
    backwards = _take_groups(before, after, old, new)
    if bool(old) != bool(new):
        return None
    if old:
        # What lies between matches too, even if its free sizes are written in different ways.
        backwards.append(Group(old, new))
    return leading + [Group(each.before[::-1], each.after[::-1]) for each in reversed(backwards)]
