"""Moving bytes rather than the floats that they stand for."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.passes.integer.signs import keeps_scale
from edgeflow_converter.passes.integer.tensors import bytes_of, stored_array, target_of
from edgeflow_converter.passes.matching import is_stored
from edgeflow_converter.passes.products import image_padding
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


def _always_on_image(pool: Node) -> bool:
    """A window of nothing but padding gives -inf, which no byte stands for."""
    size, pads = pool.attributes["size"], pool.attributes["pads"]
    reaches = all(pad < length for pad, length in zip(pads, size * 2, strict=True))
    return reaches and pool.attributes["dilations"] == (1, 1)


@RULES.where(keeps_scale)
def move_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    x, *rest = node.inputs
    source = None if is_stored(x) else bytes_of(x)
    if source is None or (node.primitive is p.max_pool and not _always_on_image(node)):
        return None
    if node.primitive is p.pad:
        fill = stored_array(rest[2])
        byte = 0 if fill is None else source.byte_for(float(fill))
        if fill is None or np.float32(byte - source.zero_point) * np.float32(source.scale) != fill:
            return None
        rest[2] = np.uint8(byte)
    return apply(x.node, [apply(node, [source.value, *rest])[0], *x.node.inputs[1:]])


@RULES.on(p.quantize)
def quantize_before_move(node: Node, rewriter: Rewriter) -> Results:
    """It brings the rounding next to the product or the sum that it ends."""
    x, *parameters = node.inputs
    move = rewriter.sole(x, p.reshape, p.transpose, p.max_pool, p.pad, p.concatenate)
    if move is None or not target_of(node):
        return None
    places = move.data_places
    operands = [
        p.quantize(each, *parameters) if i in places else each for i, each in enumerate(move.inputs)
    ]
    with layer(move.layer):
        return apply(move, operands)


PADDING = Rules()


@PADDING.on(p.integer_product, p.integer_depthwise)
def padded_image(node: Node, rewriter: Rewriter) -> Results:
    """A border of the zero point is the window's own padding."""
    x, *rest = node.inputs
    found = image_padding(x) if x.ndim == 4 else None
    if found is None or node.attributes["padding"] != p.Padding.EXPLICIT:
        return None
    image, fill, border = found
    if fill != node.attributes["zero_point"]:
        return None
    pads = tuple(a + b for a, b in zip(border, node.attributes["pads"], strict=True))
    return apply(node, [image, *rest], pads=pads)
