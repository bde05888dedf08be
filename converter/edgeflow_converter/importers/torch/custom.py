"""The user's own definitions. Tensor arguments are the inputs, and the others the attributes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from torch._ops import OpOverload
from torch.fx import Node

from edgeflow_converter.importers.custom import DEFINITIONS, Definition, how_to_define
from edgeflow_converter.importers.torch.handlers import Item, operator_name


def definition_of(target: object) -> Definition | None:
    """Under the name "library.operator", or "library::operator" as PyTorch registers it."""
    if not isinstance(target, OpOverload) or target._schema.is_mutable:
        return None
    return DEFINITIONS.get(operator_name(target)) or DEFINITIONS.get(target.name())


def _inputs_and_attributes(
    target: OpOverload,
    positional: Sequence[object],
    keywords: Mapping[str, object],
    wanted: Collection[str] = (),
) -> tuple[dict[str, object], dict[str, object]]:
    """An argument that has its default is left out, unless it is `wanted` or an input follows."""
    arguments = target._schema.arguments
    given = dict(zip((each.name for each in arguments), positional, strict=False), **keywords)
    inputs, attributes = {}, {}
    for argument in arguments:
        value = given.get(argument.name, argument.default_value)
        is_default = argument.has_default_value() and value == argument.default_value
        if "Tensor" in str(argument.type):
            inputs[argument.name] = value
        elif not is_default or argument.name in wanted:
            attributes[argument.name] = value
    for name in reversed(list(inputs)):
        if inputs[name] is not None or name in wanted:
            break
        del inputs[name]
    return inputs, attributes


def _result_count(node: Node) -> int:
    traced = node.meta.get("val")
    return len(traced) if isinstance(traced, list | tuple) else 1


def as_defined(
    definition: Definition, node: Node, positional: Sequence[object], keywords: Mapping[str, object]
) -> Item:
    assert isinstance(node.target, OpOverload)  # nothing else has a definition
    wanted = definition.signature.parameters
    inputs, attributes = _inputs_and_attributes(node.target, positional, keywords, wanted)
    results = definition.apply(list(inputs.values()), attributes, _result_count(node))
    return results if isinstance(node.meta.get("val"), list | tuple) else results[0]


def outline(node: Node) -> str | None:
    """How to define the node's operator, if it is of a kind that can be defined."""
    if not isinstance(node.target, OpOverload) or node.target._schema.is_mutable:
        return None
    inputs, attributes = _inputs_and_attributes(node.target, node.args, node.kwargs)
    return how_to_define(operator_name(node.target), list(inputs), attributes, _result_count(node))
