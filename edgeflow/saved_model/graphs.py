"""A trace as a graph that a file can hold, and running such a graph on tensors again.

A file has no place for the trainer's marks on gradients. So each is stored as a `check` that always
passes, whose message says which mark it was.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from edgeflow.core import Tensor, mark
from edgeflow.core.markers import Marker, detour
from edgeflow.core.native import with_ports
from edgeflow.core.tensor import operand
from edgeflow.core.tracing import Recording
from edgeflow.saved_model.structures import UnsavableError
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node
from edgeflow_converter.ir.rebuilder import Inputs, Rebuilder
from edgeflow_converter.ir.rewrite import apply, everywhere, rewrite

_STOP_GRADIENT = "edgeflow.stop_gradient"
_CUSTOM_GRADIENT = "edgeflow.custom_gradient"


def storable(recording: Recording, *, custom_gradients: bool) -> Graph:
    """From the arguments and all the variables, to the results and the assigned variables."""

    def stored(node: Node, inputs: Inputs) -> Inputs | None:
        if not isinstance(node.primitive, Marker):
            return None
        if node.primitive is not detour:
            raise UnsavableError("it calls back to Python, or exchanges values with workers")
        passed = inputs[: len(node.outputs)]
        is_custom = node.attributes["backward"] is not None
        if is_custom and not custom_gradients:
            return passed
        message = _CUSTOM_GRADIENT if is_custom else _STOP_GRADIENT
        return [p.check(x, np.True_, message=message) for x in passed]

    graph = recording.marked_graph or recording.graph
    count = len(graph.outputs) - len(recording.variables)
    last_values = zip(recording.variables, graph.outputs[count:], strict=True)
    assigned = [value for variable, value in last_values if variable in recording.assigned]
    graph = Graph(graph.inputs, (*graph.outputs[:count], *assigned))
    return with_ports(everywhere(lambda each: rewrite(each, stored), graph))


def _lost_gradient(upstream: Sequence[Tensor], operands: Sequence[Tensor]) -> NoReturn:
    raise LookupError(
        "the loaded function had a custom_gradient, which is Python code and was not saved. For "
        "its operations' own gradients, save it with "
        "SaveOptions(experimental_custom_gradients=False)"
    )


def with_marks(graph: Graph) -> Graph:
    """A stored graph with the marks that it had."""

    def marked(node: Node, inputs: Inputs) -> Inputs | None:
        message = node.attributes["message"] if node.primitive is p.check else None
        if message not in (_STOP_GRADIENT, _CUSTOM_GRADIENT):
            return None
        backward = _lost_gradient if message == _CUSTOM_GRADIENT else None
        return list(detour(inputs[0], count=1, backward=backward))

    return everywhere(lambda each: rewrite(each, marked), graph)


def replay(graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
    """The graph's operations, as if Python had called them: tapes and traces see each one."""

    def applied(node: Node, inputs: Inputs) -> Inputs:
        results = list(apply(node, [x if x is None else operand(x) for x in inputs]))
        for stored, result in zip(node.outputs, results, strict=True):
            if stored.label:
                mark(stored.label.name, result)
        return results

    rebuilder = Rebuilder(graph.inputs, arguments)  # type: ignore[arg-type]
    rebuilder.replay(graph.nodes, applied)
    return [operand(rebuilder[y]) for y in graph.outputs]
