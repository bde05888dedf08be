"""Merging a loop with its copy in the gradient.

The gradient of a loop repeats the loop, to stack the values of each step that it needs. The two
differ only in what they stack, so one loop can serve both.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Value
from edgeflow_converter.ir.rewrite import apply, rewrite


def emitted_by_body(node: Node) -> tuple[Value, ...]:
    """The body's outputs that a scan or a while loop stacks."""
    body: Graph = node.attributes["body"]
    condition_count = 1 if node.primitive is p.while_loop else 0
    return body.outputs[condition_count + node.attributes["carried"] :]


def _identity(node: Node) -> Hashable:
    settings = tuple(value for name, value in node.attributes.items() if name != "body")
    return node.inputs, node.attributes["body"].inputs, settings


def share_loops(graph: Graph) -> Graph:
    """One loop for all that differ only in what they emit, and it emits only what is used."""
    loops = [node for node in graph.nodes if node.primitive in (p.scan, p.while_loop)]
    wanted: dict[Hashable, dict[Value, None]] = {_identity(node): {} for node in loops}
    for node in loops:
        stacked = node.outputs[node.attributes["carried"] :]
        for inner, outer in zip(emitted_by_body(node), stacked, strict=True):
            if graph.users[outer]:
                wanted[_identity(node)][inner] = None
    shared: dict[Hashable, tuple[Any, ...]] = {}

    def merge(node: Node, operands: list[Any]) -> list[Any] | None:
        if node not in loops:
            return None
        key, body, carried = _identity(node), node.attributes["body"], node.attributes["carried"]
        if key not in shared:
            kept = body.outputs[: len(body.outputs) - len(emitted_by_body(node))]
            shared[key] = apply(node, operands, body=Graph(body.inputs, (*kept, *wanted[key])))
        stacked = dict(zip(wanted[key], shared[key][carried:], strict=True))
        return [*shared[key][:carried], *map(stacked.get, emitted_by_body(node))]

    return rewrite(graph, merge) if loops else graph
