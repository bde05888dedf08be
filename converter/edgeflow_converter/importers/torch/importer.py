"""From an exported program to a Program."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind
from torch.fx import GraphModule, Node

from edgeflow_converter import ir
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.torch import operators  # noqa: F401
from edgeflow_converter.importers.torch.custom import definition_of, outline
from edgeflow_converter.importers.torch.exports import Export, reason_of, tracing
from edgeflow_converter.importers.torch.guards import input_sizes, size_conditions
from edgeflow_converter.importers.torch.handlers import Item, find_handler, operator_name
from edgeflow_converter.importers.torch.operands import Complex, as_type
from edgeflow_converter.importers.torch.scope import Scope, checked, layer_name, needed_nodes
from edgeflow_converter.importers.torch.tensors import array_of, computed, stored_dtype, weight_of
from edgeflow_converter.ir import Graph, Label, Port, Program, State, Value
from edgeflow_converter.ir.graph import nodes_behind
from edgeflow_converter.ir.ports import InputShapes, pin_shapes

RANDOM_STATE = "random_draw"
UPDATES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)
_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


@dataclass(frozen=True)
class Import:
    """`lowered` is the export without in-place operators. The program's labels name its nodes."""

    export: Export
    lowered: ExportedProgram


def _lowered(program: ExportedProgram) -> ExportedProgram:
    """With each operator that has no handler written in those of Core ATen."""
    table = torch.export.default_decompositions()
    for target in [target for target in table if find_handler(target) or definition_of(target)]:
        table.pop(target)
    try:
        with tracing():
            return program.run_decompositions(table)
    except Exception as error:  # PyTorch has no one base class for its errors
        raise ConversionError(f"PyTorch cannot decompose it: {reason_of(error)}") from error


def _calls(module: GraphModule) -> Iterator[Node]:
    for node in needed_nodes(module):
        if node.op == "call_function":
            yield node
        elif node.op == "get_attr":
            inner = getattr(module, str(node.target))
            yield from _calls(inner) if isinstance(inner, GraphModule) else ()


def _require_supported(module: GraphModule) -> None:
    gaps, advice = defaultdict(list), None
    for node in _calls(module):
        if not find_handler(node.target) and not definition_of(node.target):
            advice = advice or outline(node)
            gaps[operator_name(node.target)].append(one_line(layer_name(node)))
    if gaps:
        width = max(map(len, gaps))
        lines = [f"{len(gaps)} operator{' is' if len(gaps) == 1 else 's are'} not supported"]
        for name, layers in gaps.items():
            counted = "node," if len(layers) == 1 else "nodes, first"
            lines.append(f'  {name:{width}} {len(layers):4} {counted} "{layers[0]}"')
        raise ConversionError("\n".join([*lines, advice or "Do that work outside the module."]))


def stored_tensor(program: ExportedProgram, spec: InputSpec) -> torch.Tensor:
    """The parameter, buffer or constant that an input of the graph stands for."""
    name = str(spec.target)
    tensor = program.state_dict.get(name, program.constants.get(name))
    if spec.kind not in _WEIGHTS or not isinstance(tensor, torch.Tensor):
        raise ConversionError(f'"{spec.target or spec.arg.name}" is not a tensor')
    return tensor


def _port(name: str, traced: object, export: Export) -> Value:
    """An input as the caller gives it. A size that follows from others has no name."""
    if not isinstance(traced, torch.Tensor):
        return ir.parameter(np.int64, (), name)
    sizes = [size if isinstance(size, int) else export.size_name(size) for size in traced.shape]
    try:
        return ir.parameter(stored_dtype(traced.dtype), sizes, name)
    except ConversionError as error:
        raise ConversionError(f'the input "{name}": {error}') from None


def _ports(export: Export, shapes: InputShapes) -> dict[str, Value]:
    inputs = {name: _port(name, traced, export) for name, traced in export.ports.items()}
    bare = Graph(tuple(inputs.values()), (), tuple(map(Port, inputs)))
    (pinned,) = pin_shapes(Program({"": bare}), shapes).signatures.values()
    return dict(zip(inputs, pinned.inputs, strict=True))


def _weight(tensor: torch.Tensor, name: str) -> Item:
    try:
        if tensor.is_complex():
            return Complex(weight_of(tensor.real), weight_of(tensor.imag))
        return weight_of(tensor)
    except ConversionError as error:
        raise ConversionError(f'the weight "{name}": {error}') from None


def _output(name: str, item: Item, node: object) -> Value:
    """A result in the type of its port. A number becomes a tensor without axes."""
    if not isinstance(item, Value | int | float):
        raise ConversionError(f'the output "{name}" is not a tensor of real numbers')
    traced = node.meta["val"] if isinstance(node, Node) else None
    if isinstance(traced, torch.Tensor):
        item = as_type(item, stored_dtype(traced.dtype))
    y = ir.constant(item if isinstance(item, Value) else np.array(item))
    if y.label is None:
        y.label = Label(name)
    return y


def _graph(export: Export, lowered: ExportedProgram, shapes: InputShapes) -> Graph:
    signature, ports = lowered.graph_signature, _ports(export, shapes)
    updated = [spec.target for spec in signature.output_specs if spec.kind in UPDATES]
    user_inputs = iter(export.inputs.items())
    arguments: list[Item] = []
    states: list[tuple[State, Value]] = []
    # Tied weights are one tensor under several names.
    weights: dict[torch.Tensor, Item] = {}
    for spec, node in zip(signature.input_specs, lowered.graph.nodes, strict=False):
        if spec.kind == InputKind.USER_INPUT:
            name, fixed = next(user_inputs)
            arguments.append(computed(ports[name]) if name in ports else fixed)  # type: ignore[arg-type]
        elif spec.target in updated:
            initial = array_of(stored_tensor(lowered, spec)).copy()
            before = ir.parameter(initial.dtype, initial.shape)
            states.append((State(str(spec.target), initial), before))
            arguments.append(computed(before))
        elif node.users:
            tensor = stored_tensor(lowered, spec)
            if tensor not in weights:
                weights[tensor] = _weight(tensor, str(spec.target))
            arguments.append(weights[tensor])
        else:
            arguments.append(None)

    draw = ir.parameter(np.int64, ())
    conditions = size_conditions(export, ports)
    results = Scope(lowered.graph_module, draw, input_sizes(export, ports))(*arguments)
    returned = lowered.graph.output_node().args[0]
    output_names, outputs, updates = iter(export.output_names), {}, {}
    for spec, item, node in zip(signature.output_specs, results, returned, strict=True):  # type: ignore[arg-type, assignment]
        if spec.kind in UPDATES:
            updates[spec.target] = item
        elif spec.kind == OutputKind.USER_OUTPUT:
            name = next(output_names)
            if item is not None:
                outputs[name] = _output(name, item, node)
        elif spec.kind != OutputKind.USER_INPUT_MUTATION:
            raise ConversionError(f"an output of the kind {spec.kind.name} is not supported")
    if not outputs:
        raise ConversionError("it returns no tensor")
    after = [arrays.cast(updates[state.name], before.dtype) for state, before in states]  # type: ignore[type-var]
    values: list[Value] = checked([*outputs.values(), *after], conditions)  # type: ignore[assignment]
    if any(x is draw for node in nodes_behind(values) for x in node.inputs):
        states.append((State(RANDOM_STATE, np.zeros((), np.int64)), draw))
        values.append(draw + 1)
    return Graph(
        (*ports.values(), *(before for _, before in states)),
        tuple(values),
        tuple(map(Port, ports)),
        tuple(map(Port, outputs)),
        tuple(state for state, _ in states),
    )


def import_export(export: Export, input_shapes: InputShapes | None) -> tuple[Program, Import]:
    """The export as plain primitives, or a ConversionError that names what stands in the way."""
    lowered = _lowered(export.program)
    _require_supported(lowered.graph_module)
    graph = _graph(export, lowered, input_shapes or {})
    return Program({ir.DEFAULT_SIGNATURE: graph}), Import(export, lowered)
