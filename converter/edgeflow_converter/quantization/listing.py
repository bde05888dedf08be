"""Naming what a quantized program still does in float."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Kind, Node, Program
from edgeflow_converter.quantization import layers

_NOT_ARITHMETIC = (Kind.MOVEMENT, Kind.CAST, Kind.QUANTIZATION, Kind.SHAPE, Kind.CONTROL)
_PLAIN_NAMES = {p.fused_elementwise: "elementwise", p.compressed_product: "matmul"}


def _computes_in_float(node: Node) -> bool:
    """Integer primitives may give floats, but their first operand is one only if they round it."""
    if not node.inputs or node.primitive is p.rounded_product:
        return False
    operands = node.inputs if node.primitive is p.fused_elementwise else [node.first_input]
    return any(x.dtype.kind == "f" for x in operands) and node.output.dtype.kind == "f"


def _unquantized(source: Program, chosen: Collection[Node]) -> Iterator[Node]:
    """The layers that were not chosen, and products with trainable or float64 weights."""
    yield from (node for node in layers.weighted_nodes(source) if node not in chosen)
    for graph in source.signatures.values():
        varying = set(graph.inputs[: len(graph.input_ports)])
        for node in graph.nodes:
            if any(x in varying for x in node.inputs):
                varying.update(node.outputs)
            if layers.is_product(node) and node not in chosen:
                weights = node.operands.weights
                narrow = weights.made_by(p.dequantize) or weights.dtype.kind != "f"
                if weights not in varying and not narrow:
                    yield node


def float_layers(
    source: Program, chosen: Collection[Node], finished: Program, *, steps: bool
) -> tuple[str, ...]:
    """The layers with float weights; with `steps`, then the others that compute on floats.

    A layer that is only partly float has those parts named, as in "scores (softmax)".
    """
    floating: dict[str, dict[str, None]] = defaultdict(dict)
    unquantized = dict.fromkeys(map(layers.name_of, _unquantized(source, chosen)))
    integer = set()
    for node in layers.all_nodes(finished) if steps else ():
        if node.primitive.kind in _NOT_ARITHMETIC:
            continue
        if _computes_in_float(node):
            part = _PLAIN_NAMES.get(node.primitive, node.primitive.name)
            floating[layers.name_of(node)][part] = None
        elif node.inputs and node.first_input.dtype.name in ("int8", "uint8"):
            integer.add(layers.name_of(node))
    others = (
        f"{name} ({', '.join(parts)})" if name in integer else name
        for name, parts in floating.items()
        if name not in unquantized
    )
    return (*unquantized, *others)
