"""Questions about ONNX's messages: names, schemas, and the order in which nodes can run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    OperatorSetIdProto,
    TypeProto,
    defs,
)

from edgeflow_converter.errors import ConversionError

_WHOLE_NUMBERS: dict[int, int] = {
    AttributeProto.FLOAT: AttributeProto.INT,
    AttributeProto.FLOATS: AttributeProto.INTS,
}


def plain_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def operator_name(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if plain_domain(node.domain) else node.op_type


def node_name(node: NodeProto) -> str:
    return node.name or next(filter(None, node.output), node.op_type)


def opset_versions(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    versions = {plain_domain(entry.domain): entry.version for entry in imports}
    if not 0 <= versions.get("", 0) < 2**31:
        raise ConversionError(f"it is damaged: there is no opset {versions['']}")
    return versions


@cache
def standard_schema(name: str, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(name, opset)
    except defs.SchemaError:
        return None


def require_attribute_type(name: str, given: AttributeProto, schema: defs.OpSchema | None) -> None:
    """Integers may stand for floats, as `onnx.helper` writes them for whole numbers."""
    if given.type == AttributeProto.UNDEFINED:
        raise ConversionError(f"its attribute {name} has no type")
    if schema and (defined := schema.attributes.get(name)):
        wanted = defined.type.value  # type: ignore[attr-defined]
        if given.type not in (wanted, _WHOLE_NUMBERS.get(wanted)):
            found, expected = map(AttributeProto.AttributeType.Name, (given.type, wanted))
            raise ConversionError(f"its attribute {name} is {found}, not {expected}")


def subgraphs_of(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.type == AttributeProto.GRAPH]


def output_names(graph: GraphProto) -> list[str]:
    return [output.name for output in graph.output]


def declared_rank(type: TypeProto) -> int | None:
    return len(type.tensor_type.shape.dim) if type.tensor_type.HasField("shape") else None


def names_in(graph: GraphProto | FunctionProto) -> Iterator[str | bytes]:
    """Every name that importing reads. The parser gives bytes for one that is not UTF-8."""
    if isinstance(graph, GraphProto):
        for port in (*graph.input, *graph.output):
            yield port.name
            yield from (dim.dim_param for dim in port.type.tensor_type.shape.dim)
        yield from (tensor.name for tensor in graph.initializer)
    for node in graph.node:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (attribute.name for attribute in node.attribute)
        for inner in subgraphs_of(node):
            yield from names_in(inner)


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
