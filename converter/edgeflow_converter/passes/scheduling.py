"""The order in which nodes run, and where free sizes are read from.

Rules do not count `shape_of` as a use, so a fusion may leave the unfused tensor behind one. Here
each size is taken from the first tensor that has it and is needed for its elements too.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Value, layer
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.passes.rewriter import copy_node
from edgeflow_converter.passes.sizes import Sizes


def _needed_for_elements(graph: Graph) -> set[Node]:
    needed = {y.node for y in graph.outputs if y.node}
    for node in reversed(graph.nodes):
        if node in needed and node.primitive is not p.shape_of:
            needed.update(x.node for x in node.inputs if x is not None and x.node)
    return needed


def _of_constants(graph: Graph) -> set[Node]:
    found: set[Node] = set()
    for node in graph.nodes:
        if all(x is None or x.array is not None or x.node in found for x in node.inputs):
            found.add(node)
    return found


class _Scheduler:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sizes = Sizes(graph.inputs)
        self.placed: dict[Any, Any] = {}
        # A weight is widened just before its first use, not with all the others at the start.
        self.lazy = _of_constants(graph)

    def _is_ready(self, x: Value | None) -> bool:
        return x is None or x.node is None or x in self.placed or x.node in self.lazy

    def _place(self, node: Node) -> bool:
        """Places a node after all that it needs. Gives whether a new size became known."""
        missing, pending = set(), [node]
        while pending:
            each = pending.pop()
            if each not in missing:
                missing.add(each)
                pending += [
                    x.node for x in each.inputs if x is not None and x.node and x not in self.placed
                ]
        learned = False
        for each in sorted(missing, key=lambda each: each.output.serial):
            results = copy_node(each, [self.placed.get(x, x) for x in each.inputs])
            if each.primitive.multiple and results[0].node:
                scheduled = {name: schedule(graph) for name, graph in subgraphs(each).items()}
                results[0].node.attributes = each.attributes | scheduled
            for old, new in zip(each.outputs, results, strict=True):
                self.placed[old], new.label = new, old.label
                learned |= self.sizes.learn(new)
        return learned

    def _try(self, node: Node) -> bool | None:
        """As `_place`, or None where the node has to wait for a size."""
        if node.primitive is not p.shape_of:
            return self._place(node) if all(map(self._is_ready, node.inputs)) else None
        with layer(node.layer):
            vector = self.sizes.vector(node.inputs[0].shape)
        if vector is None:
            return None
        self.placed[node.output] = vector
        return False

    def _retry(self, waiting: list[Node]) -> list[Node]:
        while True:
            outcomes = [self._try(node) for node in waiting]
            waiting = [node for node, done in zip(waiting, outcomes, strict=True) if done is None]
            if not any(outcomes):
                return waiting

    def run(self) -> Graph:
        needed, waiting = _needed_for_elements(self.graph), []
        for node in self.graph.nodes:
            if node in needed and node not in self.lazy:
                learned = self._try(node)
                if learned is None:
                    waiting.append(node)
                elif learned:
                    waiting = self._retry(waiting)
        while waiting:
            # No other tensor has this size, so the measured one has to be computed after all.
            self._place(waiting[0])
            waiting = self._retry([node for node in waiting if node.output not in self.placed])
        for y in self.graph.outputs:
            if y.node and y not in self.placed:
                self._place(y.node)
        return replace(self.graph, outputs=tuple(self.placed.get(y, y) for y in self.graph.outputs))


def schedule(graph: Graph) -> Graph:
    def matters(node: Node) -> bool:
        fixed = all(x is None or x.array is not None for x in node.inputs)
        return fixed or node.primitive is p.shape_of

    return _Scheduler(graph).run() if any(map(matters, graph.all_nodes())) else graph
