"""Splitting, repeating, and moving between space and channels (which are last)."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.arrays import Size
from edgeflow_converter.ir import AnyOperand, Operand


def quotient(a: int | AnyOperand, b: int | AnyOperand) -> int | AnyOperand:
    """a // b, for sizes."""
    if isinstance(a, Operand):
        return p.divide(a, b)
    return p.divide(a, b) if isinstance(b, Operand) else a // b


def split(x: AnyOperand, lengths: Sequence[Size] | int, axis: int = -1) -> list[AnyOperand]:
    """Into parts of these lengths, or into this many equal parts."""
    if isinstance(lengths, int):
        lengths = [quotient(arrays.size(x, axis), lengths)] * lengths
    parts = []
    start: Size = 0
    for length in lengths:
        end = start + length
        parts.append(arrays.slice_axis(x, axis, start, end))
        start = end
    return parts


def tile(x: AnyOperand, repeats: Sequence[Size]) -> AnyOperand:
    """Axis by axis, so that the rank grows by one at most."""
    for axis, count in zip(range(x.ndim), repeats, strict=True):
        if isinstance(count, Operand) or count != 1:
            shape = arrays.sizes(x)
            before, after = (arrays.size_product(part) for part in (shape[:axis], shape[axis:]))
            copies = arrays.broadcast(arrays.reshape(x, [before, 1, after]), [before, count, after])
            x = arrays.reshape(copies, [*shape[:axis], shape[axis] * count, *shape[axis + 1 :]])
    return x


def depth_to_space(x: AnyOperand, block: int, *, blocks_last: bool = False) -> AnyOperand:
    """The channels count (row, column, channel), or with `blocks_last` (channel, row, column)."""
    batch, height, width, channels = arrays.sizes(x)
    depth = quotient(channels, block * block)
    cells = [depth, block, block] if blocks_last else [block, block, depth]
    order = (0, 1, 4, 2, 5, 3) if blocks_last else (0, 1, 3, 2, 4, 5)
    y = arrays.transpose(arrays.reshape(x, [batch, height, width, *cells]), order)
    return arrays.reshape(y, [batch, height * block, width * block, depth])


def space_to_depth(x: AnyOperand, block: int, *, blocks_last: bool = False) -> AnyOperand:
    """The inverse of `depth_to_space`."""
    batch, height, width, channels = arrays.sizes(x)
    rows, columns = quotient(height, block), quotient(width, block)
    order = (0, 1, 3, 5, 2, 4) if blocks_last else (0, 1, 3, 2, 4, 5)
    y = arrays.transpose(arrays.reshape(x, [batch, rows, block, columns, block, channels]), order)
    return arrays.reshape(y, [batch, rows, columns, channels * block * block])
