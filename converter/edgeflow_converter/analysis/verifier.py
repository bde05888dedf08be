"""The invariants of a graph. They are checked on import, and in tests after every stage."""

from __future__ import annotations

from collections import Counter

from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Symbol, dims
from edgeflow_converter.ir.graph import Graph, Program, subgraphs
from edgeflow_converter.ir.types import TensorType
from edgeflow_converter.primitives.checks import require_compatible


def verify_graph(graph: Graph) -> None:
    """Every value is a constant, a parameter or an earlier result, and every rule still holds."""
    if any(x.node or x.array is not None for x in graph.inputs):
        raise ConversionError("a graph's input is a constant or a node's result")
    defined = set(graph.inputs)
    if len(defined) != len(graph.inputs):
        raise ConversionError("a graph lists one input twice")
    for node in graph.nodes:
        for value in node.inputs:
            if value is not None and value.array is None and value not in defined:
                raise ConversionError(f'"{node.layer}" uses {value}, which its graph lacks')
        try:
            derived = node.primitive.infer(node.inputs, node.attributes)
            for value, type in zip(node.outputs, derived, strict=True):
                require_compatible(value.type, type)
        except OperandError as error:
            raise ConversionError(f'in "{node.layer}": {error}') from None
        defined.update(node.outputs)
        for subgraph in subgraphs(node).values():
            verify_graph(subgraph)
    if stray := [y for y in graph.outputs if y.array is None and y not in defined]:
        raise ConversionError(f"the output {stray[0]} is not a value of its graph")


def verify_program(program: Program) -> None:
    if not program.signatures:
        raise ConversionError("the model has no signature")
    for name, graph in program.signatures.items():
        verify_graph(graph)
        for ports, values in (graph.input_ports, graph.inputs), (graph.output_ports, graph.outputs):
            if len(ports) + len(graph.states) != len(values):
                raise ConversionError(f'signature "{name}" has an input or output with no name')
            if twice := [n for n, count in Counter(p.name for p in ports).items() if count > 1]:
                raise ConversionError(f'signature "{name}" has the name "{twice[0]}" twice')
        before, after = (
            graph.inputs[len(graph.input_ports) :],
            graph.outputs[len(graph.output_ports) :],
        )
        for state, old, new in zip(graph.states, before, after, strict=True):
            try:
                # A free axis may change its size in each run, as that of a growing cache does.
                sizes = tuple(dims.unknown() if isinstance(n, Symbol) else n for n in old.shape)
                require_compatible(TensorType(old.dtype, sizes), new.type)
                require_compatible(old.type, TensorType(state.initial.dtype, state.initial.shape))
            except OperandError as error:
                raise ConversionError(f'state "{state.name}": {error}') from None
