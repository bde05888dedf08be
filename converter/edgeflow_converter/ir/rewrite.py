"""The common ways to replay a graph: with some nodes replaced, or on other operands."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any

from edgeflow_converter.ir.graph import Graph, Program, nodes_behind, subgraphs
from edgeflow_converter.ir.rebuilder import (
    Inputs,
    Rebuilder,
    Replacement,
    Results,
    apply,
    changed,
)
from edgeflow_converter.ir.types import TensorType
from edgeflow_converter.ir.value import Node, Value, constant, next_serial

__all__ = [
    "Inputs", "Results", "apply", "changed", "everywhere", "inline", "recomputed", "rewrite",
    "rewrite_program", "trace_closure",
]  # fmt: skip


def rewrite(
    graph: Graph, replacement: Replacement | None = None, inputs: Sequence[Value] | None = None
) -> Graph:
    """Rebuilds a graph node by node, deriving every type anew. `inputs` replace its parameters.

    `replacement` is given each node's new inputs, so it sees what it made of earlier nodes.
    Subgraphs are left as they are: see `everywhere`.
    """
    rebuilder = Rebuilder(graph.inputs, graph.inputs if inputs is None else inputs)
    rebuilder.replay(graph.nodes, replacement)
    return rebuilder.rebuilt(graph)


def rewrite_program(
    program: Program, replacement: Replacement
) -> tuple[Program, dict[Value, Value]]:
    """`rewrite` of each signature. Also gives the new value for each old one."""
    signatures, replaced = {}, {}
    for name, graph in program.signatures.items():
        rebuilder = Rebuilder(graph.inputs, graph.inputs)
        rebuilder.replay(graph.nodes, replacement)
        signatures[name] = rebuilder.rebuilt(graph)
        replaced.update(rebuilder.replaced)
    return replace(program, signatures=signatures), replaced


def everywhere(transform: Callable[[Graph], Graph], graph: Graph) -> Graph:
    """Applies `transform` to every subgraph, innermost first, and then to the graph."""

    def descend(node: Node, inputs: Inputs) -> Results:
        inner = {name: everywhere(transform, each) for name, each in subgraphs(node).items()}
        return apply(node, inputs, **inner) if inner else None

    nested = any(subgraphs(node) for node in graph.nodes)
    return transform(rewrite(graph, descend) if nested else graph)


def inline(graph: Graph, arguments: Sequence[Any]) -> list[Any]:
    """Replays a graph on `Operand`s of any class, and gives its outputs."""
    rebuilder = Rebuilder(graph.inputs, arguments)
    rebuilder.replay(graph.nodes)
    return [rebuilder[y] for y in graph.outputs]


def recomputed(values: Sequence[Value], serials: Container[int]) -> list[Value]:
    """New copies of `values`, and of the values that they depend on whose serial is listed."""
    rebuilder = Rebuilder()
    rebuilder.replay(nodes_behind(values, through=lambda x: x.serial in serials))
    return [rebuilder[y] for y in values]


def trace_closure(
    function: Callable[..., Sequence[object]], parameters: Sequence[TensorType]
) -> tuple[Graph, list[Value]]:
    """Records a function that may use outer values: see `Operand.trace`.

    All that the function computes stays inside, so a branch that is not taken runs nothing.
    """
    start = next_serial()
    inputs = [Value(type) for type in parameters]
    outputs = [constant(y) for y in function(*inputs)]
    nodes = nodes_behind(outputs, after=start)
    used = [*(x for node in nodes for x in node.inputs if x is not None), *outputs]
    captured = list(dict.fromkeys(x for x in used if x.serial < start and x.array is None))
    rebuilder = Rebuilder(captured, [outer.stand_in() for outer in captured])
    rebuilder.replay(nodes)
    return rebuilder.rebuilt(Graph((*inputs, *captured), tuple(outputs))), captured
