"""A traced graph as the GraphDef that TensorBoard draws, with its nodes grouped by layer."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from edgeflow.core import hooks
from edgeflow.core.missing import Namespace
from edgeflow.summary.writer import destination
from edgeflow_converter.ir import Graph, Value
from edgeflow_runtime.extras import missing_extra

if TYPE_CHECKING:
    from tensorboardX.proto.graph_pb2 import GraphDef


class _Drawing:
    def __init__(self, definition: Any) -> None:
        self._definition = definition
        self._names: dict[Value, str] = {}
        self._taken: Counter[str] = Counter()

    def _node(self, name: str, op: str, inputs: list[str], outputs: tuple[Value, ...]) -> None:
        # A colon would read as the number of an output.
        name = name.replace(":", "_").replace("^", "_")
        self._taken[name] += 1
        name += f" ({self._taken[name]})" * (self._taken[name] > 1)
        node = self._definition.node.add(name=name, op=op, input=inputs)
        for index, value in enumerate(outputs):
            self._names[value] = f"{name}:{index}" if index else name
            shape = node.attr["_output_shapes"].list.shape.add()
            for size in value.shape:
                shape.dim.add(size=size if isinstance(size, int) else -1)

    def _name(self, value: Value, scope: str) -> str:
        if value not in self._names:
            self._node(f"{scope}constant", "Const", [], (value,))
        return self._names[value]

    def draw(self, graph: Graph, scope: str = "") -> None:
        names = [port.name for port in graph.input_ports] + [state.name for state in graph.states]
        for index, value in enumerate(graph.inputs):
            name = names[index] if index < len(names) else "input"
            self._node(scope + name, "Placeholder", [], (value,))
        for node in graph.nodes:
            layer = f"{scope}{node.layer}/" if node.layer else scope
            inputs = [self._name(x, layer) for x in node.inputs if x is not None]
            self._node(layer + node.primitive.name, node.primitive.name, inputs, node.outputs)
        for port, value in zip(graph.output_ports, graph.outputs, strict=False):
            self._node(f"{scope}outputs/{port.name}", "Identity", [self._name(value, scope)], ())


def definition(source: object) -> GraphDef:
    try:
        from tensorboardX.proto.graph_pb2 import GraphDef
    except ImportError:
        raise missing_extra("describing a graph", "tensorboard") from None
    from edgeflow_converter.importers.registry import load_source

    described = GraphDef()
    signatures = load_source(hooks.converter_source(source)).signatures
    drawing = _Drawing(described)
    for name, each in signatures.items():
        drawing.draw(each, f"{name}/" if len(signatures) > 1 else "")
    return described


def graph(graph_data: Any) -> bool:
    """Draws whatever `ef.convert` takes: a model, an ef.function, a model's file, or a Graph."""
    if (place := destination(0)) is None:
        return False
    is_of_function = isinstance(graph_data, Namespace)  # the `graph` of a concrete function
    described = graph_data.as_graph_def() if is_of_function else definition(graph_data)
    place[0]._write(0, graph_def=described.SerializeToString())
    return True
