"""A tensor's bytes in each layout of the schema."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.facts import PANEL_WIDTH, Layout

# How many rows of the matrix each layout keeps together.
_DEPTH = {Layout.PANELS: 1, Layout.INT8_PANELS: 4, Layout.INT4_PANELS: 8}
_ELEMENTS_AT_ONCE = 1 << 20


def rounded_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


def _padded_matrix(shape: tuple[int, ...], layout: Layout) -> tuple[int, int]:
    rows, columns = math.prod(shape[:-1]), shape[-1]
    return rounded_up(rows, _DEPTH[layout]), rounded_up(columns, PANEL_WIDTH)


def packed_size(dtype: DType, shape: tuple[int, ...], layout: Layout) -> int:
    if layout == Layout.INT8_PANELS:
        return _padded_matrix(shape, layout)[0] * shape[-1]
    count = math.prod(shape if layout == Layout.PLAIN else _padded_matrix(shape, layout))
    return count // 2 if layout == Layout.INT4_PANELS else count * dtype.itemsize


def row_major_pieces(array: Array) -> Iterator[bytes]:
    """The elements in order, in pieces, so that a view of a mapped file is never copied whole."""
    if array.size <= _ELEMENTS_AT_ONCE:
        yield array.tobytes()
    elif step := _ELEMENTS_AT_ONCE // (array.size // len(array)):
        for start in range(0, len(array), step):
            yield array[start : start + step].tobytes()
    else:
        for row in array:
            yield from row_major_pieces(row)


def _panels(columns: Array, layout: Layout) -> Array:
    rows, width = _padded_matrix(columns.shape, layout)
    matrix = columns.reshape(-1, columns.shape[-1])
    if matrix.shape != (rows, width):
        matrix = np.pad(matrix, ((0, rows - len(matrix)), (0, width - matrix.shape[1])))
    depth = _DEPTH[layout]
    panels = matrix.reshape(rows // depth, depth, -1, PANEL_WIDTH).transpose(2, 0, 3, 1)
    if layout == Layout.INT4_PANELS:
        # Of eight rows, the first four take the low halves of four bytes, and the rest the high.
        halves = (panels + 8).astype(np.uint8)
        panels = halves[..., :4] | halves[..., 4:] << 4
    if layout == Layout.INT8_PANELS:
        # This layout does not pad the columns of its last panel.
        remaining = columns.shape[-1] - (width - PANEL_WIDTH)
        return np.concatenate([panels[:-1].ravel(), panels[-1, :, :remaining].ravel()])
    return np.ascontiguousarray(panels)


def pack(array: Array, layout: Layout) -> Iterator[bytes]:
    if layout == Layout.PLAIN or not array.size:
        yield from row_major_pieces(array)
        return
    step = max(_ELEMENTS_AT_ONCE // math.prod(array.shape[:-1]) // PANEL_WIDTH, 1) * PANEL_WIDTH
    for start in range(0, array.shape[-1], step):
        yield _panels(array[..., start : start + step], layout).tobytes()


def unpack(stored: Array, dtype: DType, shape: tuple[int, ...], layout: Layout) -> Array:
    """The tensor whose `packed_size` bytes are `stored`. A plain one is a view of them."""
    if layout == Layout.PLAIN:
        return stored.view(dtype).reshape(shape)
    (rows, width), depth = _padded_matrix(shape, layout), _DEPTH[layout]
    if layout == Layout.INT4_PANELS:
        pairs = stored.reshape(-1, 4)
        stored = np.concatenate([pairs & 15, pairs >> 4], 1).view(np.int8) - 8
    elif layout == Layout.INT8_PANELS and width != shape[-1] and rows:
        whole, last = np.split(stored, [rows * (width - PANEL_WIDTH)])
        padding = (0, 0), (0, (width - shape[-1]) * depth)
        stored = np.concatenate([whole, np.pad(last.reshape(rows // depth, -1), padding).ravel()])
    panels = stored.view(dtype).reshape(width // PANEL_WIDTH, rows // depth, PANEL_WIDTH, depth)
    matrix = panels.transpose(1, 3, 0, 2).reshape(rows, width)
    return matrix[: math.prod(shape[:-1]), : shape[-1]].reshape(shape)
