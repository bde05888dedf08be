"""A `rounded_product` takes in the norm before it and the gate after it. No result changes."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, dims
from edgeflow_converter.ir.facts import PANEL_WIDTH
from edgeflow_converter.ir.rebuilder import changed
from edgeflow_converter.passes.matching import ACTIVATION, either_order, sliced_columns
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


@RULES.on(p.rounded_product)
def norm_before(node: Node, rewriter: Rewriter) -> Results:
    norm = rewriter.sole(node.operands.x, p.layer_norm)
    if norm is None or norm.operands.gain is None or node.operands.gain is not None:
        return None
    x, gain, offset = norm.inputs
    return changed(node, x=x, gain=gain, offset=offset, **norm.attributes)


def _is_plain(product: Node) -> bool:
    has_activation = product.attributes["activation"] != p.Activation.NONE
    return product.operands.residual is None and not (has_activation or product.attributes["gated"])


@RULES.on(p.multiply)
def gate_after(node: Node, rewriter: Rewriter) -> Results:
    """activation(y[..., :n]) * y[..., n:], where y has 2n columns and no other use."""
    for activated, ups in either_order(node):
        activation = rewriter.sole(activated, p.activation)
        first = activation and rewriter.sole(activation.operands.x, p.strided_slice)
        second = rewriter.sole(ups, p.strided_slice)
        if not activation or not first or not second or first.operands.x is not second.operands.x:
            continue
        product = first.operands.x.made_by(p.rounded_product)
        if not product or not _is_plain(product) or len(rewriter.users(product.output)) > 2:
            continue
        columns = int(dims.element_count(product.output.shape[-1:]))
        halves = range(columns // 2), range(columns // 2, columns)
        taken = sliced_columns(first), sliced_columns(second)
        if taken == halves and columns % (2 * PANEL_WIDTH) == 0:
            return changed(product, gated=True, **activation.attributes_named(*ACTIVATION))
    return None
