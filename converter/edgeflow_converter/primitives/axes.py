"""The axis maps that many primitives share. `Axes` in ir/facts.py says what they mean."""

from __future__ import annotations

from collections.abc import Collection

from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.facts import Axes, AxisMap
from edgeflow_converter.ir.types import MAX_RANK
from edgeflow_converter.ir.value import Node, Value


def all_but(x: Value | None, mixed: Collection[int] = ()) -> Axes:
    """Each axis stays where it is, but for the `mixed` ones. Negative ones count from the end."""
    rank = 0 if x is None else x.ndim
    return tuple(None if {axis, axis - rank} & set(mixed) else axis for axis in range(rank))


def only_batch(x: Value | None) -> Axes:
    return all_but(x, range(1, MAX_RANK))


def broadcast_to(shape: Shape, result: Shape) -> Axes:
    """Axes are matched from the end. One of size 1 that is stretched runs along none."""
    pairs = enumerate(shape, len(result) - len(shape))
    return tuple(None if size == 1 and result[axis] != 1 else axis for axis, size in pairs)


def mixes_all(node: Node) -> AxisMap:
    return dict[str, Axes]()


def keeps_all(node: Node) -> AxisMap:
    """For the first operand."""
    return {0: all_but(node.inputs[0])}


def mixes_last(node: Node) -> AxisMap:
    """For the first operand, whose rows are worked on one by one."""
    return {0: all_but(node.inputs[0], [-1])}


def keeps_batch(node: Node) -> AxisMap:
    """For the first operand, whose images are worked on one by one."""
    return {0: only_batch(node.inputs[0])}


def broadcasts(node: Node) -> AxisMap:
    return {place: broadcast_to(x.shape, node.output.shape) for place, x in enumerate(node.inputs)}
