"""Finding everything in a model that cannot be imported, before any of it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from onnx import FunctionProto, ModelProto, NodeProto, defs

from edgeflow_converter.analysis.onnx_dependencies import (
    needed_nodes,
    node_name,
    output_names,
    subgraphs_of,
)
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.custom import DEFINITIONS, NOT_TAKEN, how_to_define
from edgeflow_converter.importers.onnx import protos
from edgeflow_converter.importers.onnx.registry import (
    HANDLERS,
    NEWEST_OPSET,
    OLDEST_OPSET,
    Handler,
    find_handler,
)

FunctionKey = tuple[str, str, str]
_PYTORCH_DOMAINS = ("org.pytorch.", "ATen", "prim.")
_NEWEST_ML_OPSET = 5
_TOO_OLD = f" before opset {OLDEST_OPSET}"
_LAYOUT_DOMAINS = ("com.microsoft.nchwc.", "com.ms.internal.nhwc.")
_RUNTIME_DOMAINS = ("com.microsoft.", "com.ms.")


def local_functions(model: ModelProto) -> dict[FunctionKey, FunctionProto]:
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def function_key(node: NodeProto) -> FunctionKey:
    return node.domain, node.op_type, node.overload


def has_body(schema: defs.OpSchema | None) -> bool:
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))  # type: ignore[attr-defined]


def resolve(
    node: NodeProto, opsets: Mapping[str, int]
) -> tuple[Handler | None, defs.OpSchema | None]:
    """The node's handler, and its schema if it is a standard operator."""
    domain = protos.plain_domain(node.domain)
    opset = opsets.get(domain, 1)
    schema = None if domain else protos.standard_schema(node.op_type, opset)
    if schema and schema.since_version > NEWEST_OPSET:
        return None, schema
    return find_handler(protos.operator_name(node), opset), schema


def _gaps_of(node: NodeProto, opsets: Mapping[str, int]) -> Iterator[str]:
    name, (handler, schema) = protos.operator_name(node), resolve(node, opsets)
    if definition := DEFINITIONS.get(name):
        refused = (each.name for each in node.attribute if not definition.takes(each.name))
        yield from (f"{name} with {attribute}{NOT_TAKEN}" for attribute in refused)
        return
    if not handler and not has_body(schema):
        yield name
        return
    oldest = schema and protos.standard_schema(node.op_type, OLDEST_OPSET)
    if schema and oldest and schema.since_version < oldest.since_version:
        yield f"{name}{_TOO_OLD}"
        return
    for attribute in node.attribute:
        known = not schema or attribute.name in schema.attributes
        taken = not handler or handler.takes(attribute.name)
        if not (known and taken):
            yield f"{name} with {attribute.name}"


def _find_gaps(model: ModelProto) -> dict[str, list[NodeProto]]:
    """For each operator or attribute that is not supported, the nodes that have it."""
    functions, gaps = local_functions(model), defaultdict(list)
    visited: set[FunctionKey] = set()

    def visit(nodes: Sequence[NodeProto], outputs: Sequence[str], opsets: dict[str, int]) -> None:
        for node in needed_nodes(nodes, outputs):
            key = function_key(node)
            if key not in functions or protos.operator_name(node) in DEFINITIONS:
                for gap in _gaps_of(node, opsets):
                    gaps[one_line(gap)].append(node)
            elif key not in visited:
                visited.add(key)
                body = functions[key]
                visit(body.node, body.output, opsets | protos.opset_versions(body.opset_import))
            for graph in subgraphs_of(node):
                visit(graph.node, output_names(graph), opsets)

    opsets = protos.opset_versions(model.opset_import)
    visit(model.graph.node, output_names(model.graph), opsets)
    return gaps


def _outline(node: NodeProto) -> str:
    attributes = {each.name: protos.attribute_summary(each) for each in node.attribute}
    return how_to_define(protos.operator_name(node), node.input, attributes, len(node.output))


def _advice(gaps: Mapping[str, Sequence[NodeProto]]) -> str:
    cut = f'cut the model before "{one_line(node_name(next(iter(gaps.values()))[0]))}"'
    if any(name.endswith(_TOO_OLD) for name in gaps):
        return "Raise the model's opset with onnx.version_converter.convert_version(model, 13)."
    if any(name.startswith(_LAYOUT_DOMAINS) for name in gaps):
        return (
            "ONNX Runtime laid this file out for one processor. Convert the model that it was made "
            "from, or save it at the optimization level ORT_ENABLE_EXTENDED."
        )
    if any(name.startswith(_RUNTIME_DOMAINS) for name in gaps):
        return f"Export without ONNX Runtime's graph optimizations, or {cut}."
    if any(name.startswith(_PYTORCH_DOMAINS) for name in gaps):
        return f"Export without the fallback to ATen operators, or {cut}."
    return f"Do that work outside the model: {cut} with onnx.utils.extract_model."


def require_supported(model: ModelProto) -> None:
    opset = protos.opset_versions(model.opset_import).get("", OLDEST_OPSET)
    if opset > defs.onnx_opset_version():
        raise ConversionError(
            f"its opset is {opset}, and the installed onnx package knows "
            f"{defs.onnx_opset_version()} at most. Upgrade that, or export with an older opset"
        )
    if (opset := protos.opset_versions(model.opset_import).get("ai.onnx.ml", 1)) > _NEWEST_ML_OPSET:
        raise ConversionError(
            f"its opset of ai.onnx.ml is {opset}. Export with {_NEWEST_ML_OPSET} at most"
        )
    if gaps := _find_gaps(model):
        width = max(map(len, gaps))
        lines = [f"{len(gaps)} operator{' is' if len(gaps) == 1 else 's are'} not supported"]
        for name, nodes in gaps.items():
            counted = "node," if len(nodes) == 1 else "nodes, first"
            first = one_line(node_name(nodes[0]))
            lines.append(f'  {name:{width}} {len(nodes):4} {counted} "{first}"')
        lines.append(_advice(gaps))
        unknown = [nodes[0] for gap, nodes in gaps.items() if gap == protos.operator_name(nodes[0])]
        raise ConversionError("\n".join([*lines, *map(_outline, unknown[:1])]))


def supported_operators() -> dict[str, bool]:
    """For each standard operator, and each other one that has a handler: is it supported?"""
    newest = min(defs.onnx_opset_version(), NEWEST_OPSET)
    standard = {each.name for each in defs.get_all_schemas_with_history() if not each.domain}
    schemas = {name: protos.standard_schema(name, newest) for name in standard}
    bodies = {name: has_body(schema) for name, schema in schemas.items() if schema}
    return dict(sorted((bodies | dict.fromkeys(HANDLERS, True)).items()))
