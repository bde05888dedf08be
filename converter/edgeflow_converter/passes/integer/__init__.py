"""Joining float primitives between `dequantize` and `quantize` into integer primitives.

What no rule takes stays as it is, and is computed in floats.
"""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node
from edgeflow_converter.passes.integer import (
    arithmetic,
    movement,
    products,
    projections,
    ranges,
    signs,
    tables,
    weights,
)

# Each round must have seen the whole graph before the next begins: a product may only be given a
# float result once it is known that no `quantize` follows.
ROUNDS = (
    ranges.RULES + signs.RULES + tables.JOINING + movement.RULES,
    tables.RULES + tables.JOINING + arithmetic.RULES + products.TO_BYTES + movement.PADDING,
    products.RESIDUALS + products.TO_FLOATS + weights.RULES,
    signs.AT_FLOATS + projections.RULES,
)


def applies(node: Node) -> bool:
    widens = node.primitive is p.cast and node.operands.x.dtype.name == "float16"
    return widens or node.primitive is p.dequantize
