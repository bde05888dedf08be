"""Moving the steps around a product into it: scales into its weights, others into its epilogue."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value, constant, layer
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    either_order,
    lies_along_last_axis,
    operand_orders,
    scaled,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import reshaped, with_shape
from edgeflow_converter.primitives import Activation

# A smaller factor, or one above the inverse of this, may be there to keep a sum from overflowing.
_SMALLEST_FACTOR = 1e-4

RULES, BIASES = Rules(), Rules()


@dataclass(frozen=True)
class _Product:
    """A product that has no activation yet, and the reshape after it, if there is one."""

    node: Node
    view: Node | None

    def vector(self, value: Value) -> Value | None:
        """`value` as one number for each of the product's columns, if it is that."""
        shape, columns = (self.view or self.node).output.shape, self.node.output.shape[-1:]
        single = all(size == 1 for size in value.shape) and value.ndim <= len(shape)
        if single and value.array is not None and isinstance(columns[0], int):
            return constant(np.full(columns[0], value.array.item(), FLOAT32))
        fits = lies_along_last_axis(value, shape) and value.shape[-1:] == columns
        return with_shape(value, columns) if fits else None

    def changed(self, **changes: object) -> Value:
        with layer(self.node.layer):
            y = changed(self.node, **changes)
        return changed(self.view, x=y) if self.view else y


def _open_product(value: Value, rewriter: Rewriter) -> _Product | None:
    view = rewriter.sole(value, p.reshape)
    node = rewriter.sole(view.operands.x if view else value, p.matmul, p.convolution)
    if node is None or value.dtype != FLOAT32 or node.attributes["activation"] != Activation.NONE:
        return None
    return _Product(node, view)


@RULES.on(p.multiply, p.divide)
def scale(node: Node, rewriter: Rewriter) -> Results:
    """Batch normalization is a scale and a bias for each channel."""
    for x, other in operand_orders(node):
        product = _open_product(x, rewriter) if other.array is not None else None
        factors = product.vector(other) if product else None
        if product is None or factors is None or other.array is None:
            continue
        operands = product.node.operands
        weights, bias, residual = operands.weights, operands.bias, operands.residual
        # Weights with a second user would have to be stored twice.
        if weights.array is None or residual is not None or len(rewriter.users(weights)) > 1:
            continue
        if product.node.attributes.get("transpose_b"):
            continue
        (folded,) = node.primitive.evaluate([weights.array, other.array.ravel()], {})
        if np.isfinite(folded).all():
            bias = None if bias is None else node.primitive(bias, factors)
            return product.changed(weights=folded, bias=bias)
    return None


@RULES.on(p.add, p.subtract)
@BIASES.on(p.add, p.subtract)
def bias(node: Node, rewriter: Rewriter) -> Results:
    for x, other in operand_orders(node):
        product = _open_product(x, rewriter)
        vector = product.vector(other) if product else None
        if product is None or vector is None:
            continue
        earlier = product.node.operands.bias
        if earlier is not None:
            if earlier.array is not None and other.array is not None:
                return product.changed(bias=node.primitive(earlier, vector))
        elif node.primitive is p.add or other.array is not None:
            return product.changed(bias=vector if node.primitive is p.add else -vector)
    return None


@RULES.on(p.add)
def residual(node: Node, rewriter: Rewriter) -> Results:
    # Of two products, the later one takes the other as its residual, which keeps their order.
    for x, other in sorted(either_order(node), key=lambda pair: -pair[0].serial):
        product = _open_product(x, rewriter) if x.shape == other.shape else None
        if product is None or product.node.operands.residual is not None:
            continue
        shape = product.node.output.shape
        addend = reshaped(other, shape, product.node.operands.x)
        if addend is not None:
            return product.changed(residual=addend)
    return None


@RULES.on(p.activation)
def activation(node: Node, rewriter: Rewriter) -> Results:
    product = _open_product(node.operands.x, rewriter)
    return product.changed(**node.attributes) if product else None


def _only_rearranges(fold: Node) -> bool:
    """Whether the windows lie side by side, and cover the image."""
    given = fold.attributes
    counts, image = fold.operands.windows.shape[1:3], fold.output.shape[1:3]
    covers = image == tuple(count * size for count, size in zip(counts, given["size"], strict=True))
    plain = given["dilations"] == (1, 1) and not any(given["pads"])
    return covers and plain and given["size"] == given["strides"]


@RULES.on(p.add, p.subtract, p.multiply, p.divide, p.activation)
def after_transposed_convolution(node: Node, rewriter: Rewriter) -> Results:
    """A step on each channel moves ahead of a `fold` that adds nothing up, to its product."""
    fold = rewriter.sole(node.operands.x, p.fold)
    product = fold and _only_rearranges(fold) and _open_product(fold.operands.windows, rewriter)
    if not fold or not product or not product.view:
        return None
    changes = {"x": product.node.output}
    if node.primitive is not p.activation:
        other, channels = node.operands.y, fold.output.shape[-1]
        if other.array is None or not lies_along_last_axis(other, fold.output.shape):
            return None
        if other.shape[-1:] != (channels,) or node.output.shape != fold.output.shape:
            return None
        changes["y"] = constant(np.tile(other.array.ravel(), math.prod(fold.attributes["size"])))
    columns = product.node.output.shape[-1]
    if columns != math.prod(fold.attributes["size"]) * fold.output.shape[-1]:
        return None
    return changed(fold, windows=changed(product.view, x=changed(node, **changes)))


@RULES.on(p.matmul, p.convolution)
def scaled_operand(node: Node, rewriter: Rewriter) -> Results:
    """(c * x) @ weights is x @ (c * weights)."""
    x, weights = node.operands.x, node.operands.weights
    if weights.array is None or len(rewriter.users(weights)) > 1 or len(rewriter.users(x)) != 1:
        return None
    found = scaled(x)
    if not found or not _SMALLEST_FACTOR < abs(found.factor) < 1 / _SMALLEST_FACTOR:
        return None
    folded = weights.array * np.float32(found.factor)
    return changed(node, x=found.x, weights=folded) if np.isfinite(folded).all() else None
