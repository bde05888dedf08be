"""Running ONNX nodes on graph values: names, attributes, subgraphs and functions."""

from __future__ import annotations

import zlib
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    defs,
    helper,
)
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from edgeflow_converter import ir
from edgeflow_converter.analysis.onnx_dependencies import (
    names_read,
    needed_nodes,
    node_name,
    output_names,
)
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.custom import DEFINITIONS, Definition
from edgeflow_converter.importers.onnx import protos, support
from edgeflow_converter.importers.onnx.branching import Branching, Item, TooMuchWork, decided
from edgeflow_converter.importers.onnx.containers import Content, Form, Maybe
from edgeflow_converter.importers.onnx.registry import Handler
from edgeflow_converter.importers.onnx.tensors import TensorReader
from edgeflow_converter.ir import Value

# Odd, so that the steps of nested loops give different draws.
_DRAWS_FOR_EACH_STEP = 0x9E3779B1


def _place(node: NodeProto, layer: str) -> str:
    return f'in "{layer}" ({node.op_type})'


@contextmanager
def _blamed(place: str) -> Iterator[None]:
    """Names the place in any error. An OperandError stays one, since `If` tells it from others."""
    try:
        yield
    except (OperandError, ConversionError) as error:
        if str(error).startswith(place.rpartition(" ")[0]):
            raise
        raise type(error)(f"{place}: {error}") from error
    # A handler trusts the operator's definition, which a malformed node may break in any way.
    # Operands of another rank do so too, which is no fault in a branch that is not taken.
    except (ValueError, IndexError) as error:
        raise OperandError(f"{place}: the node is malformed ({error!r})") from error
    except (TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise ConversionError(f"{place}: the node is malformed ({error!r})") from error


@dataclass
class Shared:
    """What all the scopes of one model have in common."""

    tensors: TensorReader
    functions: Mapping[support.FunctionKey, FunctionProto]
    # Branches and loops import a node several times. This bounds how often, over all nodes.
    imports_left: int
    branching: Branching = field(default_factory=Branching)
    # For each loop that was tried for a step, the forms of what it carries.
    loop_forms: dict[Hashable, list[Form]] = field(default_factory=dict)
    # ONNX's type for each value that a wider type carries: see `carrier_dtype`.
    element_types: dict[Value, int] = field(default_factory=dict)
    # For each result of an integer product, that product in floats as a function of two scales.
    scaled_products: dict[Value, Callable[[Value, Value], Value | None]] = field(
        default_factory=dict
    )
    random_nodes: int = 0


@dataclass(frozen=True)
class Scope:
    """The names that a node can see. Each stands for an `Item`."""

    shared: Shared
    opsets: Mapping[str, int]
    # Differs from run to run, and from step to step of a loop, for the random operators.
    draw: Value
    names: ChainMap[str, Item] = field(default_factory=ChainMap)
    declared: Mapping[str, TypeProto] = field(default_factory=dict)
    # Inside a function: its caller's attributes, each with the scope that its graphs can see.
    arguments: Mapping[str, tuple[AttributeProto, Scope]] = field(default_factory=dict)
    # Gives a node's layer, which inside a function is made from its caller's.
    layer_of: Callable[[str], str] = str
    # False inside the function by which ONNX defines an operator.
    in_model: bool = True

    def constant(self, tensor: TensorProto | SparseTensorProto) -> Value:
        reader = self.shared.tensors
        if isinstance(tensor, TensorProto):
            array, element_type = reader.dense(tensor), tensor.data_type
        else:
            array, element_type = reader.sparse(tensor), tensor.values.data_type
        value = ir.constant(array)
        self.shared.element_types[value] = element_type
        return value

    def enter(self, graph: GraphProto, inputs: Mapping[str, Item]) -> Scope:
        names: dict[str, Item] = {
            tensor.name: self.constant(tensor) for tensor in graph.initializer
        }
        names.update({each.values.name: self.constant(each) for each in graph.sparse_initializer})
        declared = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        return replace(self, names=self.names.new_child(names | dict(inputs)), declared=declared)

    def item(self, name: str) -> Item:
        if name and name not in self.names:
            raise ConversionError(f'nothing in the model makes "{name}"')
        return self.shared.branching.resolved(self.names[name]) if name else None

    def run(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[Item]:
        for node in needed_nodes(nodes, outputs):
            layer = self.layer_of(node_name(node))
            with _blamed(_place(node, layer)), ir.layer(layer):
                operands = [self.names.get(name) for name in names_read(node)]
                compute = partial(self._results, node, layer)
                results = self.shared.branching.on_each_side(operands, compute)
                if any(node.output[len(results) :]):
                    raise ConversionError(f"only {len(results)} of its outputs are supported")
            self.names.update(zip(node.output, results, strict=False))
        return [self.item(name) for name in outputs]

    def run_whole(self, graph: GraphProto, *, any_rank: bool = False) -> list[Content]:
        """The graph's results, with no choice between ranks left open: see `graph_results`."""
        ranks = [protos.declared_rank(output.type) for output in graph.output]

        def results() -> list[Item]:
            items = self.run(graph.node, output_names(graph))
            # A side that came to stand alone keeps its names, by which parity finds its tensors.
            self.names.update({name: self.item(name) for name in self.names.maps[0] if name})
            return items

        return self.shared.branching.graph_results(results, ranks, any_rank=any_rank)

    def _results(self, node: NodeProto, layer: str) -> Sequence[Item]:
        self.shared.imports_left -= self.in_model
        if self.shared.imports_left < 0:
            raise TooMuchWork(
                "too many ranks depend on its nested branches and loops. "
                "Pin the sizes with input_shapes"
            )
        with _blamed(_place(node, layer)):
            results = Site(self, node, layer).results()
        # A result that nothing names must not keep the others from leaving a branch.
        return [y if name else None for y, name in zip(results, node.output, strict=False)]


@dataclass(frozen=True)
class Subgraph:
    """A graph attribute, as a function from items to items."""

    proto: GraphProto
    outer: Scope

    def __call__(self, *items: Content, step: Value | None = None) -> list[Content]:
        if len(items) != len(self.proto.input):
            raise ConversionError(
                f"its subgraph takes {len(self.proto.input)} inputs, not {len(items)}"
            )
        scope = self.outer.enter(
            self.proto, {x.name: items[i] for i, x in enumerate(self.proto.input)}
        )
        if step is not None:
            scope = replace(scope, draw=scope.draw * _DRAWS_FOR_EACH_STEP + step)
        return scope.run_whole(self.proto)

    def inlined(self) -> list[Item]:
        """A branch's results, whose ranks the nodes after it may yet decide."""
        scope = self.outer.enter(self.proto, {})
        return scope.run(self.proto.node, output_names(self.proto))


# An attribute as its handler receives it. A list has one type of element.
Attribute: TypeAlias = float | str | Sequence[float] | Sequence[str] | Value | Subgraph | TypeProto


def _decoded(attribute: AttributeProto, scope: Scope) -> Attribute:
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.STRING:
            return value.decode()
        case AttributeProto.STRINGS:
            return [text.decode() for text in value]
        case AttributeProto.TENSOR | AttributeProto.SPARSE_TENSOR:
            return scope.constant(value)
        case AttributeProto.GRAPH:
            return Subgraph(value, scope)
    return value


def _type_proto(item: Content) -> TypeProto:
    if item is None:
        return TypeProto()
    if isinstance(item, Maybe):
        raise ConversionError("it does not take an optional that may be empty")
    element = helper.np_dtype_to_tensor_dtype(item.dtype)
    if not isinstance(item, Value):
        return helper.make_sequence_type_proto(helper.make_tensor_type_proto(element, None))
    sizes = [size if isinstance(size, int) else None for size in item.shape]
    return helper.make_tensor_type_proto(element, sizes)


class Site:
    """One node where it stands, for the handlers that need more than its inputs and attributes."""

    def __init__(self, scope: Scope, node: NodeProto, layer: str) -> None:
        self.scope, self.node, self.layer = scope, node, layer
        self.shared = scope.shared
        self.opset = scope.opsets.get("", 1)
        self._inputs = [decided(scope.item(name)) for name in node.input]
        self._attributes = {
            each.name: scope.arguments[each.ref_attr_name] if each.ref_attr_name else (each, scope)
            for each in node.attribute
            if not each.ref_attr_name or each.ref_attr_name in scope.arguments
        }

    def wants(self, output: int) -> bool:
        return any(self.node.output[output : output + 1])

    def element_type(self, x: Value) -> int:
        return self.shared.element_types.get(x) or helper.np_dtype_to_tensor_dtype(x.dtype)

    def declared_rank(self, output: int) -> int | None:
        return protos.declared_rank(self.scope.declared.get(self.node.output[output], TypeProto()))

    def random_key(self, seed: float | None) -> Value:
        """Nodes without a seed draw differently; those with the same seed draw alike."""
        self.shared.random_nodes += 1
        number = -self.shared.random_nodes if seed is None else zlib.crc32(repr(seed).encode())
        key: list[ValueSize] = [number, self.scope.draw]
        return ir.constant(arrays.size_vector(key))

    def results(self) -> Sequence[Item]:
        definition = DEFINITIONS.get(protos.operator_name(self.node))
        if definition and self.scope.in_model:
            return self._defined(definition)
        if function := self.shared.functions.get(support.function_key(self.node)):
            return self._call(function, function.attribute_proto, in_model=True)
        handler, schema = support.resolve(self.node, self.scope.opsets)
        for name, (attribute, _) in self._attributes.items():
            protos.require_attribute_type(name, attribute, schema)
        results = self._handled(handler) if handler else NotImplemented
        if results is not NotImplemented:
            return results if isinstance(results, tuple) else (results,)
        if schema is None or not support.has_body(schema):
            raise ConversionError("the operator is not supported")
        defaults = (each.default_value for each in schema.attributes.values())
        return self._call(self._body(schema), [x for x in defaults if x.type], in_model=False)

    def _given_inputs(self) -> list[Content]:
        """Without those that are left out at the end."""
        inputs = list(self._inputs)
        while inputs and not self.node.input[len(inputs) - 1]:
            inputs.pop()
        return inputs

    def _defined(self, definition: Definition) -> list[Value]:
        attributes = {name: _decoded(*each) for name, each in self._attributes.items()}
        return definition.apply(self._given_inputs(), attributes, len(self.node.output))

    def _handled(self, handler: Handler) -> Item | tuple[Item, ...]:
        inputs = self._given_inputs()
        options: dict[str, Attribute | Site] = (
            {"site": self} if "site" in handler.signature.parameters else {}
        )
        for name, attribute in self._attributes.items():
            value = _decoded(*attribute)
            options[name] = ir.constant(value) if name in handler.inputs else value
        try:
            handler.signature.bind(*inputs, **options)
        except TypeError as error:
            raise ConversionError(f"its inputs and attributes do not fit: {error}") from None
        with np.errstate(all="ignore"):
            return handler.function(*inputs, **options)

    # `schema` is an OpSchema, whose stubs lack these members.
    def _body(self, schema: Any) -> FunctionProto:
        """The function by which ONNX defines the operator, at the nearest version that has one."""
        versions = [
            *schema.function_opset_versions,
            *schema.context_dependent_function_opset_versions,
        ]
        version = max((v for v in versions if v <= self.opset), default=min(versions))
        if version in schema.function_opset_versions:
            return FunctionProto.FromString(schema.get_function_with_opset_version(version))
        node = helper.make_node(self.node.op_type, self.node.input, self.node.output)
        for name, (attribute, _) in self._attributes.items():
            node.attribute.append(attribute)
            node.attribute[-1].name = name
        types = [_type_proto(item).SerializeToString() for item in self._inputs]
        try:
            body = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        except (RuntimeError, defs.SchemaError, InferenceError, ValidationError) as error:
            raise ConversionError(str(error)) from None
        if not body:
            raise ConversionError("ONNX does not define it for these inputs and attributes")
        return FunctionProto.FromString(body)

    def _call(
        self,
        function: FunctionProto,
        defaults: Sequence[AttributeProto],
        *,
        in_model: bool,
    ) -> list[Item]:
        given = dict(zip(function.input, self._inputs, strict=False))
        scope = replace(
            self.scope,
            opsets={**self.scope.opsets, **protos.opset_versions(function.opset_import)},
            names=ChainMap(dict.fromkeys(function.input) | given),
            declared={},
            arguments={each.name: (each, self.scope) for each in defaults} | self._attributes,
            layer_of=lambda name: f"{self.layer}/{name}" if in_model else self.layer,
            in_model=in_model,
        )
        wanted = [name if self.wants(i) else "" for i, name in enumerate(function.output)]
        return scope.run(function.node, wanted)
