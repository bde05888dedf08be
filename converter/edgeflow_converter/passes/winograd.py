"""Choosing Winograd's algorithm for the convolutions that it makes faster."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()

# With fewer channels or a smaller image, the transforms cost more than the products save.
_FEWEST_CHANNELS = 12
_SHORTEST_SIDE = 6


def gains(node: Node) -> bool:
    """The batch has no say, so that a sample's bytes do not depend on it."""
    if node.primitive is not p.convolution or node.output.dtype != FLOAT32:
        return False
    height, width, *channels = node.inputs[1].shape
    given = node.attributes
    plain = (height, width) == (3, 3) and given["strides"] == given["dilations"] == (1, 1)
    sides = [size for size in node.output.shape[1:3] if isinstance(size, int)]
    return (
        plain
        and given["groups"] == 1
        and given["algorithm"] == p.Algorithm.DIRECT
        and all(count >= _FEWEST_CHANNELS for count in channels)
        and all(side >= _SHORTEST_SIDE for side in sides)
    )


@RULES.on(p.convolution)
def choose(node: Node, rewriter: Rewriter) -> Results:
    return apply(node, node.inputs, algorithm=p.Algorithm.WINOGRAD) if gains(node) else None
