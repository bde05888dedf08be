"""The order in which nodes run, and where free sizes are read from.

Rules do not count `shape_of` as a use. So after a fusion, a `shape_of` may be all that keeps the
unfused tensor alive. Here each size is read instead from the first tensor that has it and that is
computed anyway.
"""

from __future__ import annotations

from enum import Enum, auto

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Value, layer
from edgeflow_converter.ir.graph import nodes_behind
from edgeflow_converter.ir.rebuilder import Rebuilder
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


class _Outcome(Enum):
    WAITS_FOR_SIZE = auto()
    PLACED = auto()
    PLACED_WITH_NEW_SIZE = auto()


class _Scheduler:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sizes = Sizes(graph.inputs)
        self.placed = Rebuilder()
        # A weight is widened just before its first use, not with all the others at the start.
        self.lazy = _of_constants(graph)

    def _is_ready(self, x: Value | None) -> bool:
        return x is None or x.node is None or x in self.placed or x.node in self.lazy

    def _place(self, node: Node) -> _Outcome:
        """Places a node, after those that it needs and that are not placed yet."""
        outcome = _Outcome.PLACED
        for each in nodes_behind(node.outputs, through=lambda x: x not in self.placed):
            for result in self.placed.copy(each, schedule):
                if self.sizes.learn(result):
                    outcome = _Outcome.PLACED_WITH_NEW_SIZE
        return outcome

    def _try(self, node: Node) -> _Outcome:
        if node.primitive is not p.shape_of:
            ready = all(map(self._is_ready, node.inputs))
            return self._place(node) if ready else _Outcome.WAITS_FOR_SIZE
        with layer(node.layer):
            vector = self.sizes.vector(node.operands.x.shape)
        if vector is None:
            return _Outcome.WAITS_FOR_SIZE
        self.placed.substitute(node.output, vector)
        return _Outcome.PLACED

    def _retry(self, waiting: list[Node]) -> list[Node]:
        """Gives the nodes that still wait."""
        while True:
            outcomes = {node: self._try(node) for node in waiting}
            waiting = [node for node in waiting if outcomes[node] is _Outcome.WAITS_FOR_SIZE]
            if _Outcome.PLACED_WITH_NEW_SIZE not in outcomes.values():
                return waiting

    def run(self) -> Graph:
        needed, waiting = _needed_for_elements(self.graph), []
        for node in self.graph.nodes:
            if node in needed and node not in self.lazy:
                outcome = self._try(node)
                if outcome is _Outcome.WAITS_FOR_SIZE:
                    waiting.append(node)
                elif outcome is _Outcome.PLACED_WITH_NEW_SIZE:
                    waiting = self._retry(waiting)
        while waiting:
            # No other tensor has this size, so the measured one has to be computed after all.
            self._place(waiting[0])
            waiting = self._retry([node for node in waiting if node.output not in self.placed])
        for y in self.graph.outputs:
            if y.node and y not in self.placed:
                self._place(y.node)
        return self.placed.rebuilt(self.graph)


def schedule(graph: Graph) -> Graph:
    def matters(node: Node) -> bool:
        fixed = all(x is None or x.array is not None for x in node.inputs)
        return fixed or node.primitive is p.shape_of

    return _Scheduler(graph).run() if any(map(matters, graph.all_nodes())) else graph
