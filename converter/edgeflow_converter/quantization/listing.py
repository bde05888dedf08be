"""Naming what a quantized program still does in float."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Program
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import layers
from edgeflow_converter.quantization.placement import MOVING

_NOT_ARITHMETIC = (*MOVING, p.concatenate, p.broadcast, p.cast, p.check, p.quantize, p.shape_of)


def _computes_in_float(node: Node) -> bool:
    """Integer primitives may give floats, but their first two operands are not both floats."""
    if node.primitive in _NOT_ARITHMETIC and node.primitive is not p.max_pool:
        return False
    operands = [x for x in node.inputs[:2] if x is not None and x.dtype.kind == "f"]
    varying = any(x.array is None for x in operands)
    return (
        varying
        and node.inputs[0].dtype == FLOAT32 == node.output.dtype
        and not node.primitive.multiple
    )


def float_layers(
    finished: Program, unquantized: Collection[str], *, steps: bool
) -> tuple[str, ...]:
    """The layers with float weights; with `steps`, then the others that compute on floats.

    A layer that is only partly float has those parts named, as in "scores (softmax)".
    """
    floating, integer = defaultdict(dict), set()
    for node in layers.all_nodes(finished) if steps else ():
        if node.outputs and _computes_in_float(node):
            floating[layers.name_of(node)][node.primitive.name] = None
        elif node.primitive not in (*_NOT_ARITHMETIC, p.dequantize):
            integer.add(layers.name_of(node))
    others = (
        f"{name} ({', '.join(parts)})" if name in integer else name
        for name, parts in floating.items()
        if name not in unquantized
    )
    return (*dict.fromkeys(unquantized), *others)
