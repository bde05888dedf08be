"""Questions about ONNX's messages: their names, versions and schemas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache

from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    OperatorSetIdProto,
    TypeProto,
    defs,
    helper,
)

from edgeflow_converter.analysis.onnx_dependencies import subgraphs_of
from edgeflow_converter.errors import ConversionError

_WHOLE_NUMBERS: dict[int, int] = {
    AttributeProto.FLOAT: AttributeProto.INT,
    AttributeProto.FLOATS: AttributeProto.INTS,
}


def plain_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def operator_name(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if plain_domain(node.domain) else node.op_type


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


def attribute_summary(attribute: AttributeProto) -> object:
    """Its numbers or text, for a message. Anything else is `...`."""
    match attribute.type:
        case _ if attribute.ref_attr_name:
            return ...
        case AttributeProto.STRING:
            return attribute.s.decode(errors="replace")
        case AttributeProto.STRINGS:
            return [text.decode(errors="replace") for text in attribute.strings]
        case (
            AttributeProto.INT | AttributeProto.INTS | AttributeProto.FLOAT | AttributeProto.FLOATS
        ):
            return helper.get_attribute_value(attribute)
    return ...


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
