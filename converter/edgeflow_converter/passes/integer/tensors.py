"""What a float value of a quantized graph stands for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Node, Value, constant, evaluate
from edgeflow_converter.passes.matching import is_stored
from edgeflow_converter.primitives import Activation
from edgeflow_converter.primitives.integer_arithmetic import LARGEST_SCALE, UINT8

INT8 = np.dtype(np.int8)


@dataclass(frozen=True)
class Grid:
    """The numbers that a uint8 tensor can hold."""

    scale: float
    zero_point: int

    def byte_for(self, number: float) -> int:
        operands = np.float32(number), np.float32(self.scale), np.uint8(self.zero_point)
        with np.errstate(over="ignore"):
            return int(p.quantize.reference(*map(np.asarray, operands), axis=0, block=0))

    def output(self, node: Node | None = None) -> tuple[int, int, int] | None:
        """The attribute `output` that also applies the node's activation, if it can."""
        kind = node.attributes["activation"] if node else Activation.NONE
        if node is None or kind == Activation.NONE:
            return self.zero_point, 0, 255
        if kind != Activation.CLAMP:
            return None
        low, high = (self.byte_for(node.attributes[bound]) for bound in ("alpha", "beta"))
        return self.zero_point, min(low, high), high

    def ratio(self, scale: float) -> float | None:
        """A scale in steps of this grid, if the integer primitives can take it."""
        ratio = scale / self.scale
        return float(np.float32(ratio)) if abs(ratio) <= LARGEST_SCALE else None


def grid_of(node: Node) -> Grid | None:
    """Of a `quantize` or `dequantize` of bytes with one fixed scale. int8 counts as uint8 - 128."""
    _, scale, zero_point = (x.array for x in node.inputs)
    if scale is None or zero_point is None or scale.ndim or zero_point.itemsize != 1:
        return None
    if not 0 < scale < np.inf:
        return None
    return Grid(float(scale), int(zero_point) + 128 * (zero_point.dtype == INT8))


def target_of(quantize: Node) -> Grid | None:
    return grid_of(quantize) if quantize.output.dtype == UINT8 else None


@dataclass(frozen=True)
class Bytes(Grid):
    value: Value


def bytes_of(value: Value) -> Bytes | None:
    node = value.made_by(p.dequantize)
    grid = node and grid_of(node)
    if not node or not grid:
        return None
    integers = node.inputs[0]
    if integers.dtype == INT8:
        if integers.array is None:
            return None
        integers = constant(flipped(integers.array))
    return Bytes(grid.scale, grid.zero_point, integers)


def flipped(array: Array) -> Array:
    """int8 as uint8 with 128 added, or the other way."""
    return np.asarray(array.view(UINT8) ^ np.uint8(128)).view(
        UINT8 if array.dtype == INT8 else INT8
    )


def stored_array(value: Value) -> Array | None:
    return evaluate(Graph((), (value,)), [])[0] if is_stored(value) else None


@dataclass(frozen=True)
class Weights:
    """A `dequantize` of constants, in int8. The parameters are as that node has them."""

    integers: Array
    scales: Array
    zero_points: Array
    axis: int
    block: int

    @property
    def by_column(self) -> bool:
        return not self.block and (not self.scales.ndim or self.axis == self.integers.ndim - 1)

    def for_columns(self, parameter: Array) -> Array:
        return np.ascontiguousarray(np.broadcast_to(parameter, self.integers.shape[-1:]))


def weights_of(value: Value) -> Weights | None:
    node = value.made_by(p.dequantize)
    if node is None or not is_stored(value) or node.inputs[0].dtype.itemsize != 1:
        return None
    integers, scales, zero_points = (evaluate(Graph((), (x,)), [])[0] for x in node.inputs)
    if not integers.size:
        return None
    if integers.dtype == UINT8:
        # Four-bit weights are centred in turn, so that they are stored as such.
        middle = np.uint8(8 if node.attributes["block"] and integers.max() < 16 else 128)
        if middle == 8 and zero_points.max() > 127:
            middle = np.uint8(128)
        integers, zero_points = (np.asarray(x - middle).view(INT8) for x in (integers, zero_points))
    return Weights(integers, scales, zero_points, **node.attributes)
