"""Questions that rules ask about values."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Shape, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.axes import Axes

# The attributes that place a window on an image, and those that describe an activation.
GEOMETRY = ("strides", "dilations", "padding", "pads")
ACTIVATION = tuple(p.activation.attributes)


class Scaled(NamedTuple):
    """x times a number."""

    x: Value
    factor: float


class Run(NamedTuple):
    """Consecutive indices along one axis."""

    axis: int
    indices: range


def scalar_of(value: Value) -> float | None:
    """The number in a constant of one element, of any rank."""
    return value.array.item() if value.array is not None and value.array.size == 1 else None


def integers_of(value: Value) -> tuple[int, ...] | None:
    return None if value.array is None else tuple(value.array.ravel().tolist())


def near(value: float | None, wanted: float) -> bool:
    """Equal, up to how a formula's constant is rounded when it is written out or made float32."""
    return value is not None and math.isclose(value, wanted, rel_tol=2e-6)


def either_order(node: Node) -> Iterator[tuple[Value, Value]]:
    """The two operands of a commutative node, and then the two exchanged."""
    x, y = node.operands.x, node.operands.y
    yield x, y
    yield y, x


def operand_orders(node: Node) -> Iterable[tuple[Value, Value]]:
    """As `either_order`, but only as they stand where the order matters."""
    ordered = node.primitive in (p.subtract, p.divide, p.power)
    return [(node.operands.x, node.operands.y)] if ordered else either_order(node)


def scaled(value: Value) -> Scaled | None:
    """The value as a number times a tensor of the same shape, if it is that."""
    node = value.made_by(p.multiply, p.divide, p.negate)
    if node is None or value.dtype != FLOAT32:
        return None
    if node.primitive is p.negate:
        return Scaled(node.operands.x, -1.0)
    for x, other in operand_orders(node):
        factor = scalar_of(other)
        if factor and math.isfinite(factor) and x.shape == value.shape:
            return Scaled(x, factor if node.primitive is p.multiply else 1 / factor)
    return None


def clamp_bounds(value: Value) -> tuple[float, float] | None:
    node = value.made_by(p.activation)
    if node is None or node.attributes["activation"] != p.Activation.CLAMP:
        return None
    return node.attributes["alpha"], node.attributes["beta"]


def is_relu(value: Value) -> bool:
    return clamp_bounds(value) == (0, math.inf)


def is_stored(value: Value) -> bool:
    """A constant, or one that the file holds in a narrower type than it is used in."""
    if widening := value.made_by(p.cast, p.dequantize):
        return all(map(is_stored, widening.inputs))
    return value.array is not None


def is_matrix(shape: Shape) -> bool:
    """Whether at least two axes are longer than 1."""
    return sum(size != 1 for size in shape) > 1


def has_addend(product: Node) -> bool:
    return product.operands.bias is not None or product.operands.residual is not None


def parameters_of(node: Node) -> tuple[Value, Value]:
    """The scale and the zero point of a `quantize` or `dequantize`."""
    return node.operands.scale, node.operands.zero_point


def bounds_of(strided_slice: Node) -> tuple[Value, Value, Value]:
    operands = strided_slice.operands
    return operands.starts, operands.ends, operands.steps


def fixed_bounds_of(strided_slice: Node) -> list[Array] | None:
    """The starts, ends and steps, if all are constants."""
    bounds = bounds_of(strided_slice)
    arrays = [bound.array for bound in bounds if bound.array is not None]
    return arrays if len(arrays) == len(bounds) else None


def windows_touch_image(pool: Node, pads: Sequence[int]) -> bool:
    """Whether, with these pads, each of the pool's windows is sure to hold part of the image."""
    height, width = pool.attributes["size"]
    top, left, bottom, right = pads
    narrow = max(top, bottom) < height and max(left, right) < width
    return bool(narrow and pool.attributes["dilations"] == (1, 1))


def rounding_in_blocks(value: Value) -> Node | None:
    """The `quantize_dynamically` behind a value that is rounded in blocks of its last axis."""
    widening = value.made_by(p.dequantize)
    rounding = widening and widening.operands.x.made_by(p.quantize_dynamically)
    if not widening or not rounding or widening.inputs != rounding.outputs:
        return None
    same_blocks = {"axis": value.ndim - 1, "block": rounding.attributes["block"]}
    in_blocks = rounding.attributes["scope"] == p.Scope.BLOCKS
    return rounding if in_blocks and widening.attributes == same_blocks else None


def lies_along_last_axis(vector: Value, shape: Shape) -> bool:
    """Whether `vector` broadcasts to `shape` as one number, or as one for each last index."""
    if not shape or vector.ndim > len(shape) or not isinstance(shape[-1], int):
        return False
    *leading, last = vector.shape or (1,)
    return last in (1, shape[-1]) and all(size == 1 for size in leading)


def _run_gathered(gather: Node) -> Run | None:
    axis, index = gather.attributes["axis"], scalar_of(gather.operands.indices)
    size = gather.operands.x.shape[axis]
    if index is None or not isinstance(size, int) or not -size <= index < size:
        return None
    start = int(index) % size
    return Run(axis, range(start, start + 1))


def _run_sliced(strided_slice: Node) -> Run | None:
    shape, bounds = strided_slice.operands.x.shape, fixed_bounds_of(strided_slice)
    cut = [axis for axis, size in enumerate(shape) if size != strided_slice.output.shape[axis]]
    if bounds is None or len(cut) != 1:
        return None
    (axis,), (starts, ends, steps) = cut, bounds
    size = shape[axis]
    if np.any(steps != 1) or not isinstance(size, int):
        return None
    return Run(axis, range(size)[starts[axis] : ends[axis]])


def run_taken(node: Node) -> Run | None:
    """What a gather or a slice takes, if that is fixed and it leaves all other axes whole."""
    return _run_gathered(node) if node.primitive is p.gather else _run_sliced(node)


def sliced_columns(user: Node | None) -> range | None:
    """The columns that a slice takes, if it takes all of the other axes."""
    if user is None or user.primitive is not p.strided_slice:
        return None
    taken = run_taken(user)
    return taken.indices if taken and taken.axis == user.output.ndim - 1 else None


def untransposed(value: Value, axes: Sequence[int] | None = None) -> tuple[Value, Axes]:
    """The tensor and the order of its axes that give `value`, transposed further by `axes`."""
    order = tuple(range(value.ndim) if axes is None else axes)
    if node := value.made_by(p.transpose):
        return node.operands.x, tuple(node.attributes["axes"][axis] for axis in order)
    return value, order
