"""Which tensors of a graph become int8, and which of them share a scale and zero point.

A tensor is stored as integers only if all that read it can take them. Any other stays float, and
is quantized only for the integer layers that read it. So float layers and outputs lose nothing.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import DType, Graph, IntegerForm, Node, Program, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import scalar_of
from edgeflow_converter.quantization import layers


@dataclass(frozen=True)
class PortTypes:
    """The integer type that float inputs, and float outputs, are to have; None keeps them."""

    input: DType | None = None
    output: DType | None = None

    @classmethod
    def named(cls, *types: object) -> PortTypes:
        """From names or NumPy's types. "float32" means the same as None."""
        known: dict[object, DType | None] = {
            "int8": np.dtype(np.int8),
            "uint8": np.dtype(np.uint8),
            "float32": None,
            None: None,
        }
        names = [getattr(each, "name", getattr(each, "__name__", each)) for each in types]
        if unknown := [name for name in names if name not in list(known)]:
            raise ConversionError(
                f'inputs and outputs can be "int8", "uint8" or "float32", not {unknown[0]!r}'
            )
        return cls(*(known[name] for name in names))

    def inputs_of(self, graph: Graph) -> dict[Value, DType]:
        return _typed(graph.inputs[: len(graph.input_ports)], self.input)

    def outputs_of(self, graph: Graph) -> dict[Value, DType]:
        return _typed(graph.outputs[: len(graph.output_ports)], self.output)

    def __bool__(self) -> bool:
        return self.input is not None or self.output is not None


def _typed(values: Sequence[Value], dtype: DType | None) -> dict[Value, DType]:
    return {} if dtype is None else {x: dtype for x in values if x.dtype == FLOAT32}


@dataclass(frozen=True)
class Limits:
    # If given, no other tensor has a range.
    ranged: Collection[Value] | None = None
    # These are computed in float, whatever reads them.
    floats: Collection[Value] = ()

    def has_range(self, value: Value) -> bool:
        return self.ranged is None or value in self.ranged


@dataclass(frozen=True)
class Placement:
    layers: frozenset[Node]
    # The results that exist as integers alone.
    stored: frozenset[Value]
    # For each tensor that is quantized at all, the one whose range decides its scale.
    owners: dict[Value, Value]


def _keeps_scale(node: Node | None) -> bool:
    return node is not None and node.primitive.integer_form is IntegerForm.SAME_SCALE


def _integer_operands(node: Node) -> tuple[Value, ...]:
    """The operands that must be integers for the result to be; none if it cannot be."""
    if len(node.outputs) != 1 or node.output.dtype != FLOAT32:
        return ()
    if node.primitive is p.pad and node.attributes["mode"] == p.PadMode.CONSTANT:
        return (node.operands.x,) if scalar_of(node.operands.value) == 0 else ()
    if _keeps_scale(node):
        return (node.operands.x,)
    return node.data_inputs if node.primitive.integer_form is IntegerForm.RESCALED else ()


def readers_of(graph: Graph, value: Value) -> list[Node | None]:
    return [node for node in graph.users[value] if node is None or node.primitive is not p.shape_of]


def _stored(
    graph: Graph, chosen: Collection[Node], ports: Collection[Value], limits: Limits
) -> set[Value]:
    """The largest set of results that are made as integers, and that all readers take as such.

    It starts with every candidate, and drops those that fail until none does.
    """
    stored = {x for x in graph.inputs if x in ports}
    stored |= {node.output for node in graph.nodes if node in chosen or _integer_operands(node)}
    stored.difference_update(limits.floats)

    def takes(reader: Node | None, x: Value) -> bool:
        if reader is None:
            return x in ports
        if reader in chosen:
            return x is reader.operands.x or (
                x is reader.operands.residual and reader.output in stored
            )
        return x in _integer_operands(reader) and reader.output in stored

    def holds(node: Node) -> bool:
        y, readers = node.output, readers_of(graph, node.output)
        made = all(x in stored for x in _integer_operands(node))
        if node in chosen and (residual := node.operands.residual) is not None:
            known = limits.has_range(residual) or residual in stored
            made = known and residual.array is None
        passes_on = len(readers) == 1 and _keeps_scale(readers[0])
        has_range = limits.has_range(y) or passes_on
        return bool(made and has_range and readers and all(takes(each, y) for each in readers))

    size = -1
    while size != len(stored):
        size = len(stored)
        for node in (*graph.nodes, *reversed(graph.nodes)):
            if node.outputs and node.output in stored and not holds(node):
                stored.remove(node.output)
    return stored


def place(
    program: Program, chosen: Collection[Node], ports: PortTypes, limits: Limits
) -> Placement:
    """`chosen` are the layers to run on integers."""
    parts = [_place(graph, chosen, ports, limits) for graph in program.signatures.values()]
    return Placement(
        frozenset(node for part in parts for node in part.layers),
        frozenset(value for part in parts for value in part.stored),
        {value: owner for part in parts for value, owner in part.owners.items()},
    )


def _place(graph: Graph, chosen: Collection[Node], types: PortTypes, limits: Limits) -> Placement:
    own = frozenset(
        node
        for node in graph.nodes
        if node in chosen and layers.is_layer(node) and node.operands.x.array is None
        if limits.has_range(node.operands.x)
    )
    ports = [*types.inputs_of(graph), *types.outputs_of(graph)]
    stored = _stored(graph, own, ports, limits)
    # A depthwise kernel has no float result.
    while floating := {n for n in own if layers.is_depthwise(n) and n.output not in stored}:
        own -= floating
        stored = _stored(graph, own, ports, limits)
    residuals = [node.operands.residual for node in own if node.output in stored]
    read = [*(node.operands.x for node in own), *(x for x in residuals if x is not None)]
    owners = {x: x for x in (*stored, *ports, *read)}
    # Rounding once, with the scale that the reader needs, is better than rounding twice.
    for node in reversed(graph.nodes):
        if (_keeps_scale(node) or node.primitive is p.concatenate) and node.output in stored:
            for x in _integer_operands(node):
                if len(readers_of(graph, x)) == 1:
                    owners[x] = owners[node.output]
    for node in graph.nodes:
        if _keeps_scale(node) and node.output in stored:
            owners[node.output] = owners[node.operands.x]
    return Placement(own, frozenset(stored), owners)
