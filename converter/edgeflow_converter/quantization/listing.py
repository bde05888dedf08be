"""Naming what a quantized program still does in float."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Program
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.quantization import layers

_NOT_ARITHMETIC = (
    *(p.reshape, p.transpose, p.strided_slice, p.gather, p.pad, p.concatenate, p.broadcast),
    *(p.cast, p.check, p.shape_of, p.quantize, p.quantize_dynamically, p.dequantize),
)
_PLAIN_NAMES = {p.fused_elementwise: "elementwise", p.compressed_product: "matmul"}


def _computes_in_float(node: Node) -> bool:
    """Integer primitives may give floats, but their first operand is never one."""
    operands = node.inputs if node.primitive is p.fused_elementwise else node.inputs[:1]
    return any(x.dtype.kind == "f" for x in operands) and node.output.dtype.kind == "f"


def float_layers(
    finished: Program, unquantized: Collection[str], *, steps: bool
) -> tuple[str, ...]:
    """The layers with float weights; with `steps`, then the others that compute on floats.

    A layer that is only partly float has those parts named, as in "scores (softmax)".
    """
    floating: dict[str, dict[str, None]] = defaultdict(dict)
    integer = set()
    for node in layers.all_nodes(finished) if steps else ():
        if node.primitive in _NOT_ARITHMETIC or subgraphs(node):
            continue
        if _computes_in_float(node):
            part = _PLAIN_NAMES.get(node.primitive, node.primitive.name)
            floating[layers.name_of(node)][part] = None
        elif node.inputs and node.inputs[0].dtype.name in ("int8", "uint8"):
            integer.add(layers.name_of(node))
    others = (
        f"{name} ({', '.join(parts)})" if name in integer else name
        for name, parts in floating.items()
        if name not in unquantized
    )
    return (*dict.fromkeys(unquantized), *others)
