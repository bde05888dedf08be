"""Moving bytes rather than the floats that they stand for."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, layer
from edgeflow_converter.ir.rewrite import apply, changed
from edgeflow_converter.passes.integer.signs import keeps_scale
from edgeflow_converter.passes.integer.tensors import bytes_of, stored_array, target_of
from edgeflow_converter.passes.matching import is_stored, parameters_of, windows_touch_image
from edgeflow_converter.passes.products import image_padding
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


@RULES.where(keeps_scale)
def move_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    x = node.operands.x
    source = None if is_stored(x) else bytes_of(x)
    if source is None or x.node is None:
        return None
    # A window of nothing but padding gives -inf, which no byte stands for.
    if node.primitive is p.max_pool and not windows_touch_image(node, node.attributes["pads"]):
        return None
    changes: dict[str, object] = {"x": source.value}
    if node.primitive is p.pad:
        fill = stored_array(node.operands.value)
        if fill is None:
            return None
        byte = source.byte_for(float(fill))
        if np.float32(byte - source.zero_point) * np.float32(source.scale) != fill:
            return None
        changes["value"] = np.uint8(byte)
    return changed(x.node, x=changed(node, **changes))


@RULES.on(p.quantize)
def quantize_before_move(node: Node, rewriter: Rewriter) -> Results:
    """Brings a `quantize` next to the product or sum before it, so that the two can be joined."""
    x, parameters = node.operands.x, parameters_of(node)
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
    """A `pad` with the zero point becomes the convolution's own padding."""
    x = node.operands.x
    found = image_padding(x) if x.ndim == 4 else None
    if found is None or node.attributes["padding"] != p.Padding.EXPLICIT:
        return None
    image, fill, border = found
    if fill != node.attributes["zero_point"]:
        return None
    pads = tuple(a + b for a, b in zip(border, node.attributes["pads"], strict=True))
    return changed(node, x=image, pads=pads)
