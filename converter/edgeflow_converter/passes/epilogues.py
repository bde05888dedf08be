"""Moving the steps around a product into it: scales into its weights, others into its epilogue."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value, constant, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import either_order, lies_along_last_axis, scaled
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import reshaped, with_shape
from edgeflow_converter.primitives import Activation

# A factor beyond this or its inverse may be there to keep a sum in range.
_MILD = 1e-4

RULES, BIASES = Rules(), Rules()


@dataclass(frozen=True)
class _Product:
    """A product whose epilogue is still open, and the reshape that it is seen through."""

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

    def changed(self, operands: dict[int, Any], **attributes: Any) -> Value:
        inputs = [operands.get(place, x) for place, x in enumerate(self.node.inputs)]
        with layer(self.node.layer):
            (y,) = apply(self.node, inputs, **attributes)
        return p.reshape(y, self.view.inputs[1]) if self.view else y


def _open_product(value: Value, rewriter: Rewriter) -> _Product | None:
    view = rewriter.sole(value, p.reshape)
    node = rewriter.sole(view.inputs[0] if view else value, p.matmul, p.convolution)
    if node is None or value.dtype != FLOAT32 or node.attributes["activation"] != Activation.NONE:
        return None
    return _Product(node, view)


@RULES.on(p.multiply, p.divide)
def scale(node: Node, rewriter: Rewriter) -> Results:
    """Batch normalization is a scale and a bias for each channel."""
    for x, other in either_order(node) if node.primitive is p.multiply else [node.inputs]:
        product = _open_product(x, rewriter) if other.array is not None else None
        factors = product.vector(other) if product else None
        if product is None or factors is None:
            continue
        _, weights, bias, residual = product.node.inputs
        # Weights with a second user would have to be stored twice.
        if weights.array is None or residual is not None or len(rewriter.users(weights)) > 1:
            continue
        if product.node.attributes.get("transpose_b"):
            continue
        (folded,) = node.primitive.evaluate([weights.array, other.array.ravel()], {})
        if np.isfinite(folded).all():
            return product.changed(
                {1: folded, 2: None if bias is None else node.primitive(bias, factors)}
            )
    return None


@RULES.on(p.add, p.subtract)
@BIASES.on(p.add, p.subtract)
def bias(node: Node, rewriter: Rewriter) -> Results:
    for x, other in either_order(node) if node.primitive is p.add else [node.inputs]:
        product = _open_product(x, rewriter)
        vector = product.vector(other) if product else None
        if product is None or vector is None:
            continue
        earlier = product.node.inputs[2]
        if earlier is not None:
            if earlier.array is not None and other.array is not None:
                return product.changed({2: node.primitive(earlier, vector)})
        elif node.primitive is p.add or other.array is not None:
            return product.changed({2: vector if node.primitive is p.add else -vector})
    return None


@RULES.on(p.add)
def residual(node: Node, rewriter: Rewriter) -> Results:
    # The later product takes it, so that the order of the two stays as it was.
    for x, other in sorted(either_order(node), key=lambda pair: -pair[0].serial):
        product = _open_product(x, rewriter) if x.shape == other.shape else None
        if product is None or product.node.inputs[3] is not None:
            continue
        shape = product.node.output.shape
        addend = reshaped(other, shape, product.node.inputs[0])
        if addend is not None:
            return product.changed({3: addend})
    return None


@RULES.on(p.activation)
def activation(node: Node, rewriter: Rewriter) -> Results:
    product = _open_product(node.inputs[0], rewriter)
    return product.changed({}, **node.attributes) if product else None


@RULES.on(p.matmul, p.convolution)
def scaled_operand(node: Node, rewriter: Rewriter) -> Results:
    x, weights, *rest = node.inputs
    line = scaled(x) if weights.array is not None and len(rewriter.users(x)) == 1 else None
    if not line or len(rewriter.users(weights)) > 1 or not _MILD < abs(line[1]) < 1 / _MILD:
        return None
    folded = weights.array * np.float32(line[1])
    return apply(node, [line[0], folded, *rest]) if np.isfinite(folded).all() else None
