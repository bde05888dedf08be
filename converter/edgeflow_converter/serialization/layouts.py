"""Which layout each use of a constant would like it stored in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Primitive
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.primitives.compressed import fits_four_bits
from edgeflow_converter.serialization.model_generated import Layout
from edgeflow_converter.serialization.packing import PANEL_WIDTH


@dataclass(frozen=True)
class Wish:
    """What one use asks for. Unless it is `required`, the use can also read a plain tensor."""

    layout: int = Layout.PLAIN
    required: bool = False
    # It can read the layout, but is better off without unless another use wants it.
    reluctant: bool = False


PLAIN = Wish()


def _matmul_weights(node: Node) -> Wish:
    fits = node.inputs[1].ndim == 2 and not node.attributes["transpose_b"]
    return Wish(Layout.PANELS) if fits and node.output.dtype == FLOAT32 else PLAIN


def _convolution_weights(node: Node) -> Wish:
    groups, (*_, inputs, outputs) = node.attributes["groups"], node.inputs[1].shape
    depthwise = inputs == 1 and (groups > 1 or outputs == 1)
    fits = not depthwise and (groups == 1 or outputs // groups % PANEL_WIDTH == 0)
    return Wish(Layout.PANELS) if fits and node.output.dtype == FLOAT32 else PLAIN


def _gather_table(node: Node) -> Wish:
    table = node.inputs[0]
    fits = table.ndim == 2 and node.attributes["axis"] == 1 and table.dtype.kind == "f"
    return Wish(Layout.PANELS, reluctant=True) if fits else PLAIN


def _compressed_weights(node: Node) -> Wish:
    weights = node.inputs[1]
    if weights.dtype.kind == "f":
        return Wish(Layout.PANELS, required=True)
    narrow = weights.array is not None and fits_four_bits(weights.array)
    return Wish(Layout.INT4_PANELS if narrow else Layout.INT8_PANELS, required=True)


def _required(layout: int) -> Callable[[Node], Wish]:
    return lambda node: Wish(layout, required=True)


_COMPRESSED = p.compressed_product, p.block_product, p.compressed_gather

# By primitive and operand. Every other use wants a plain tensor.
_WISHES: dict[tuple[Primitive, int], Callable[[Node], Wish]] = {
    (p.matmul, 1): _matmul_weights,
    (p.convolution, 1): _convolution_weights,
    (p.gather, 0): _gather_table,
    (p.integer_product, 1): _required(Layout.INT8_PANELS),
    (p.dynamic_product, 1): _required(Layout.INT8_PANELS),
    **{(each, 1): _compressed_weights for each in _COMPRESSED},
    **{(each, i): _required(Layout.PANELS) for each in _COMPRESSED for i in (2, 3)},
}


def wish_of(node: Node, operand: int) -> Wish:
    rule = _WISHES.get((node.primitive, operand))
    return rule(node) if rule else PLAIN
