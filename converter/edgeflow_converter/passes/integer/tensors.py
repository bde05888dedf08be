"""What a float value of a quantized graph stands for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Node, Value, constant, evaluate
from edgeflow_converter.passes.matching import is_stored, parameters_of
from edgeflow_converter.primitives import Activation
from edgeflow_converter.primitives.integer_arithmetic import LARGEST_SCALE, UINT8

INT8 = np.dtype(np.int8)


@dataclass(frozen=True)
class ByteParams:
    """The scale and zero point of a uint8 tensor: q stands for (q - zero_point) * scale."""

    scale: float
    zero_point: int

    def byte_for(self, number: float) -> int:
        operands = np.float32(number), np.float32(self.scale), np.uint8(self.zero_point)
        with np.errstate(over="ignore"):
            return int(p.quantize.reference(*map(np.asarray, operands), axis=0, block=0))

    def output(self, node: Node | None = None) -> tuple[int, int, int] | None:
        """An integer op's `output`: the zero point, and bounds that apply the node's activation.

        None if that activation is not a clamp.
        """
        kind = node.attributes["activation"] if node else Activation.NONE
        if node is None or kind == Activation.NONE:
            return self.zero_point, 0, 255
        if kind != Activation.CLAMP:
            return None
        low, high = (self.byte_for(node.attributes[bound]) for bound in ("alpha", "beta"))
        return self.zero_point, min(low, high), high

    def ratio(self, scale: float) -> float | None:
        """`scale` over this scale, unless that is too large for the integer primitives."""
        ratio = scale / self.scale
        return float(np.float32(ratio)) if abs(ratio) <= LARGEST_SCALE else None


def byte_params_of(node: Node) -> ByteParams | None:
    """Of a `quantize` or `dequantize` of bytes with one fixed scale. int8 counts as uint8 - 128."""
    scale, zero_point = node.operands.scale.array, node.operands.zero_point.array
    if scale is None or zero_point is None or scale.ndim or zero_point.itemsize != 1:
        return None
    if not 0 < scale < np.inf:
        return None
    shift = 128 if zero_point.dtype == INT8 else 0
    return ByteParams(float(scale), int(zero_point) + shift)


def target_of(quantize: Node) -> ByteParams | None:
    return byte_params_of(quantize) if quantize.output.dtype == UINT8 else None


@dataclass(frozen=True)
class Bytes(ByteParams):
    value: Value


def bytes_of(value: Value) -> Bytes | None:
    node = value.made_by(p.dequantize)
    params = node and byte_params_of(node)
    if not node or not params:
        return None
    integers = node.operands.x
    if integers.dtype == INT8:
        if integers.array is None:
            return None
        integers = constant(flipped(integers.array))
    return Bytes(params.scale, params.zero_point, integers)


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
    if node is None or not is_stored(value) or node.operands.x.dtype.itemsize != 1:
        return None
    stored = (node.operands.x, *parameters_of(node))
    integers, scales, zero_points = (evaluate(Graph((), (x,)), [])[0] for x in stored)
    if not integers.size:
        return None
    if integers.dtype == UINT8:
        # Weights of 0 to 15 become -8 to 7, so that the file can store them in four bits.
        four_bits = node.attributes["block"] and integers.max() < 16 and zero_points.max() < 128
        middle = np.uint8(8 if four_bits else 128)
        integers, zero_points = (np.asarray(x - middle).view(INT8) for x in (integers, zero_points))
    return Weights(integers, scales, zero_points, **node.attributes)
