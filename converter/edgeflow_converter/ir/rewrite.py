"""Making a graph from a graph: replaying its nodes, through a rule or on other operands."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from edgeflow_converter.ir.graph import Graph, nodes_behind, subgraphs
from edgeflow_converter.ir.types import TensorType
from edgeflow_converter.ir.value import Node, Value, constant, layer, next_serial

# Given a node of the old graph and its operands in the new one: its results, or None to keep it.
Rule: TypeAlias = Callable[[Node, list[Any]], Value | Sequence[Value] | None]


def apply(node: Node, operands: Sequence[Any], **changes: Any) -> tuple[Any, ...]:
    """The node's primitive and attributes, with `changes`, on other operands."""
    return node.primitive.apply(*operands, **(node.attributes | changes))


def _replay(nodes: Sequence[Node], mapped: dict[Value, Any], rule: Rule | None = None) -> None:
    for node in nodes:
        operands = [mapped.get(x, x) for x in node.inputs]
        with layer(node.layer):
            results = rule(node, operands) if rule else None
            if results is None:
                results = apply(node, operands)
        for old, new in zip(
            node.outputs, results if isinstance(results, Sequence) else [results], strict=True
        ):
            if isinstance(new, Value) and new.node and old.label:
                new.label = old.label
            mapped[old] = new


def rewrite(graph: Graph, rule: Rule | None = None, inputs: Sequence[Value] | None = None) -> Graph:
    """Rebuild a graph node by node, deriving every type anew. `inputs` replace its parameters.

    A rule matches on the new operands, so it sees what earlier rules made. The old graph is not
    changed, so a value with a second user can at worst be computed twice. Subgraphs are left as
    they are: see `everywhere`.
    """
    inputs = graph.inputs if inputs is None else inputs
    mapped = dict(zip(graph.inputs, inputs, strict=True))
    _replay(graph.nodes, mapped, rule)
    outputs = tuple(mapped.get(y, y) for y in graph.outputs)
    return replace(graph, inputs=tuple(inputs), outputs=outputs)


def everywhere(transform: Callable[[Graph], Graph], graph: Graph) -> Graph:
    """Apply `transform` to every subgraph, innermost first, and then to the graph."""

    def descend(node: Node, operands: list[Any]) -> Sequence[Value] | None:
        changed = {name: everywhere(transform, g) for name, g in subgraphs(node).items()}
        return apply(node, operands, **changed) if changed else None

    nested = any(subgraphs(node) for node in graph.nodes)
    return transform(rewrite(graph, descend) if nested else graph)


def inline(graph: Graph, arguments: Sequence[Any]) -> list[Any]:
    """Replay a graph on Operands of any kind, and give its outputs."""
    mapped = dict(zip(graph.inputs, arguments, strict=True))
    _replay(graph.nodes, mapped)
    return [mapped.get(y, y) for y in graph.outputs]


def recomputed(values: Sequence[Value], serials: Container[int]) -> list[Value]:
    """`values` made anew, with all behind them whose serial is one of `serials`."""
    mapped: dict[Value, Value] = {}
    _replay(nodes_behind(values, through=lambda x: x.serial in serials), mapped)
    return [mapped.get(y, y) for y in values]


def trace_closure(
    function: Callable[..., Sequence[Any]], parameters: Sequence[TensorType]
) -> tuple[Graph, list[Value]]:
    """Record a function that may use outer values: see `Operand.trace`.

    All that the function computes stays inside, so a branch that is not taken runs nothing.
    """
    start = next_serial()
    inputs = [Value(type) for type in parameters]
    outputs = [constant(y) for y in function(*inputs)]
    nodes = nodes_behind(outputs, after=start)
    used = [*(x for node in nodes for x in node.inputs if x is not None), *outputs]
    captured = list(dict.fromkeys(x for x in used if x.serial < start and x.array is None))
    mapped = {outer: outer.stand_in() for outer in captured}
    inputs += mapped.values()
    _replay(nodes, mapped)
    return Graph(tuple(inputs), tuple(mapped.get(y, y) for y in outputs)), captured
