"""Choosing Winograd's algorithm for the convolutions that it makes faster."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()

# With fewer channels or a smaller image, the transforms cost more than the products save.
_FEWEST_CHANNELS = 12
_SHORTEST_SIDE = 6


def is_faster(node: Node) -> bool:
    """The batch size is ignored, so that a sample's result does not depend on its batch."""
    if node.primitive is not p.convolution or node.output.dtype != FLOAT32:
        return False
    height, width, *channels = node.operands.weights.shape
    given = node.attributes
    plain = (height, width) == (3, 3) and given["strides"] == given["dilations"] == (1, 1)
    sides = [size for size in node.output.shape[1:3] if isinstance(size, int)]
    return (
        plain
        and given["groups"] == 1
        and given["algorithm"] == p.Algorithm.DIRECT
        and all(isinstance(count, int) and count >= _FEWEST_CHANNELS for count in channels)
        and all(side >= _SHORTEST_SIDE for side in sides)
    )


def _is_being_trained(node: Node, rewriter: Rewriter) -> bool:
    """Whether the graph takes the gradient of the weights that slide over this node's image.

    On a flat background Winograd gives noise where the exact result is 0 or a tie. That would
    decide which gradients a ReLU or a max pool lets through.
    """
    image = node.operands.x
    return any(
        user and user.primitive is p.weights_gradient and rewriter.now(user.operands.x) is image
        for user in rewriter.users(image)
    )


@RULES.on(p.convolution)
def choose(node: Node, rewriter: Rewriter) -> Results:
    if _is_being_trained(node, rewriter):
        return None
    return changed(node, algorithm=p.Algorithm.WINOGRAD) if is_faster(node) else None
