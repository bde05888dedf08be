"""Which nodes of an ONNX graph need which, for the importer and the exporter alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from onnx import AttributeProto, GraphProto, NodeProto

from edgeflow_converter.errors import ConversionError


def node_name(node: NodeProto) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


def output_names(graph: GraphProto) -> list[str]:
    return [output.name for output in graph.output]


def names_read(node: NodeProto) -> Iterator[str]:
    """The node's inputs, and what its subgraphs take from outside."""
    yield from filter(None, node.input)
    for graph in subgraphs_of(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        read = dict.fromkeys(name for inner in graph.node for name in names_read(inner))
        yield from (name for name in (*read, *output_names(graph)) if name not in own)


def needed_nodes(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[NodeProto]:
    """The nodes behind `outputs`, in the file's order where that is a valid one."""
    makers = {name: i for i, node in enumerate(nodes) for name in node.output if name}
    needs: dict[int, list[int]] = {}
    pending = [makers[name] for name in outputs if name in makers]
    while pending:
        if (index := pending.pop()) not in needs:
            needs[index] = [makers[name] for name in names_read(nodes[index]) if name in makers]
            pending += needs[index]
    done: dict[int, NodeProto] = {}
    waiting: set[int] = set()
    pending = sorted(needs, reverse=True)
    while pending:
        index = pending[-1]
        missing = [other for other in needs[index] if other not in done]
        if not missing:
            done[pending.pop()] = nodes[index]
        elif index in waiting:
            raise ConversionError(f'"{node_name(nodes[index])}" depends on its own result')
        waiting.add(index)
        pending += missing
    return list(done.values())
