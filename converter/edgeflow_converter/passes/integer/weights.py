"""Matrix products and embeddings that read their compressed weights as the file holds them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array, Node, Value, dims
from edgeflow_converter.ir.facts import PANEL_WIDTH
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.integer.tensors import weights_of
from edgeflow_converter.passes.matching import ACTIVATION, GEOMETRY, is_stored, rounding_in_blocks
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives.compressed import GROUP_SIZE, fits_four_bits
from edgeflow_converter.primitives.integer_products import is_pointwise
from edgeflow_converter.primitives.windows import Window

# If panels would pad a float16 matrix by more than this share, it is widened by a cast instead.
_MOST_PADDING = 0.02
# Up to this many weights are widened once and kept, which is faster than widening in each run.
_MOST_WIDENED_ONCE = 32 * 1024

RULES = Rules()


@dataclass(frozen=True)
class _Matrix:
    weights: Array
    scales: Array | None = None
    zero_points: Array | None = None
    block: int = 0

    @property
    def operands(self) -> tuple[Array | None, ...]:
        return self.weights, self.scales, self.zero_points


def _float16_matrix(value: Value) -> _Matrix | None:
    array = value.array
    if array is None or array.dtype != np.float16 or array.ndim != 2 or not array.size:
        return None
    columns = array.shape[1]
    return _Matrix(array) if -columns % PANEL_WIDTH <= _MOST_PADDING * columns else None


def _narrowest(scales: Array) -> Array:
    with np.errstate(over="ignore"):
        halves = scales.astype(np.float16)
    return halves if np.array_equal(halves, scales) else scales


def _integer_matrix(value: Value, *, transposed: bool = False) -> _Matrix | None:
    found = weights_of(value) if value.ndim == 2 else None
    if found is None:
        return None
    integers, scales, zero_points = found.integers, found.scales, found.zero_points
    axis, block = found.axis, found.block
    if transposed:
        integers, scales, zero_points, axis = integers.T, scales.T, zero_points.T, 1 - axis
    if block >= len(integers) and axis == 0:
        block = 0 if block % GROUP_SIZE else block
    elif block:
        if axis != 0 or block % 8:
            return None
    elif scales.ndim and axis != 1:
        return None
    if scales.ndim < 2:
        scales, zero_points = (np.full((1, integers.shape[1]), x) for x in (scales, zero_points))
    offsets = zero_points.astype(np.float16) if zero_points.any() else None
    return _Matrix(integers, _narrowest(scales), offsets, block)


def _product_in_blocks(node: Node, rounding: Node, matrix: _Matrix) -> Value | None:
    """The matrix product `node` in integers, if the blocks of its input suit its weights."""
    addends = node.operands.bias, node.operands.residual
    attributes = node.attributes_named(*ACTIVATION) | {"block": matrix.block}
    input_block = rounding.attributes["block"]
    if matrix.scales is None or matrix.block % GROUP_SIZE:
        return None
    if input_block == GROUP_SIZE and len(matrix.weights) % (matrix.block or GROUP_SIZE) == 0:
        x = rounding.operands.x
        return p.rounded_product(x, *matrix.operands, *addends, None, None, **attributes)
    if input_block == matrix.block and fits_four_bits(matrix.weights):
        integers, scales, _ = rounding.outputs
        return p.block_product(integers, *matrix.operands, *addends, scales, **attributes)
    return None


@RULES.on(p.matmul)
def product(node: Node, rewriter: Rewriter) -> Results:
    x, weights = node.operands.x, node.operands.weights
    addends = node.operands.bias, node.operands.residual
    activation = node.attributes_named(*ACTIVATION)
    transposed = node.attributes["transpose_a"] or node.attributes["transpose_b"]
    cast = weights.made_by(p.cast)
    matrix = _float16_matrix(cast.operands.x) if cast else _integer_matrix(weights)
    if matrix is None or transposed or x.dtype != FLOAT32:
        return None
    rounding = rounding_in_blocks(x)
    if rounding and (in_blocks := _product_in_blocks(node, rounding, matrix)) is not None:
        return in_blocks
    return p.compressed_product(x, *matrix.operands, *addends, block=matrix.block, **activation)


@RULES.on(p.convolution)
def convolution_as_product(node: Node, rewriter: Rewriter) -> Results:
    """A convolution becomes a matrix product, which needs no float32 copy of its weights.

    That is so if its window is one pixel, or the whole image.
    """
    x, weights = node.operands.x, node.operands.weights
    addends = node.operands.bias, node.operands.residual
    if weights.array is not None or not is_stored(weights) or node.attributes["groups"] != 1:
        return None
    shape = dims.static(weights.shape) or ()
    window = Window(shape[:2], **node.attributes_named(*GEOMETRY))
    if math.prod(shape) <= _MOST_WIDENED_ONCE:
        return None
    depth = math.prod(shape[:3])
    if not is_pointwise(replace(window, strides=(1, 1))):
        unpadded = window.padding == p.Padding.EXPLICIT and not any(window.pads)
        if not unpadded or x.shape[1:3] != window.size or node.output.shape[1:3] != (1, 1):
            return None
        x = p.reshape(x, [-1, 1, 1, depth])
    elif window.strides != (1, 1):
        x = p.strided_slice(x, [0] * 4, [arrays.END] * 4, [1, *window.strides, 1])
    activation = node.attributes_named(*ACTIVATION)
    return p.matmul(x, p.reshape(weights, [depth, shape[3]]), *addends, **activation)


def _columns(matrix: _Matrix, indices: Value) -> Value:
    rows = p.compressed_gather(indices, *matrix.operands, block=matrix.block)
    return p.transpose(rows, axes=(indices.ndim, *range(indices.ndim)))


@RULES.on(p.gather)
def embedding(node: Node, rewriter: Rewriter) -> Results:
    """A lookup that reads from panels.

    That pays for columns, since a product may share the panels, and for rows of four-bit weights,
    which only panels store in four bits.
    """
    table, indices = node.operands.x, node.operands.indices
    by_rows = node.attributes["axis"] == 0
    matrix = _integer_matrix(table, transposed=by_rows) if indices.array is None else None
    if matrix is None or (by_rows and not fits_four_bits(matrix.weights)):
        return None
    if not by_rows:
        return _columns(matrix, indices)
    return p.compressed_gather(indices, *matrix.operands, block=matrix.block)


@RULES.on(p.cast)
def float16_columns(node: Node, rewriter: Rewriter) -> Results:
    gather = node.operands.x.made_by(p.gather)
    if gather is None or gather.attributes["axis"] != 1 or node.output.dtype != FLOAT32:
        return None
    matrix = _float16_matrix(gather.operands.x)
    return None if matrix is None else _columns(matrix, gather.operands.indices)
