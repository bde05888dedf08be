"""From an ONNX model to a Program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto

from edgeflow_converter import ir
from edgeflow_converter.analysis.limits import TOO_DEEP
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.onnx import operators, ports, protos, support  # noqa: F401
from edgeflow_converter.importers.onnx.axis_names import with_separate_sizes
from edgeflow_converter.importers.onnx.classes import class_labels, with_numbered_classes
from edgeflow_converter.importers.onnx.nesting import inlined_node_count
from edgeflow_converter.importers.onnx.scope import Scope, Shared
from edgeflow_converter.importers.onnx.tensors import TensorReader
from edgeflow_converter.ir import Array, Graph, Label, Port, Program, State, Value
from edgeflow_converter.ir.graph import nodes_behind
from edgeflow_converter.ir.ports import InputShapes
from edgeflow_converter.ir.provenance import Provenance

# Branches and loops may import the average node this often, and a small model's nodes more often.
_IMPORTS_OF_A_NODE = 40
_SPARE_IMPORTS = 1000
RANDOM_STATE = "random_draw"


def _parsed(source: str | os.PathLike[str] | bytes) -> ModelProto:
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        return ModelProto.FromString(data)
    except OSError as error:
        raise ConversionError(error.strerror) from None
    except DecodeError as error:
        # Protobuf's parser has a limit of its own, at about the same depth as ours.
        if "MaxDepth" in str(error):
            raise ConversionError(TOO_DEEP) from None
        raise ConversionError("it is not an ONNX or TFLite model, or it is cut short") from None


def _outputs(graph: GraphProto, scope: Scope) -> dict[str, Value]:

    outputs = {}
    for port, item in zip(graph.output, scope.run_whole(graph, any_rank=True), strict=True):
        if not isinstance(item, Value):
            raise ConversionError(f'the output "{port.name}" is not a tensor')
        if port.type.tensor_type.elem_type and item.dtype != ports.port_dtype(port, "output"):
            raise ConversionError(
                f'the output "{port.name}" is {item.dtype}, not its declared type'
            )
        outputs[port.name] = item
    return outputs


@dataclass(frozen=True)
class _Importer:
    model: ModelProto
    tensors: TensorReader
    shapes: InputShapes
    node_count: int

    def graph(self, defaults: Mapping[str, Array]) -> Graph:
        """The inputs in `defaults` are optional. Any other that has an initializer is a weight."""
        source = self.model.graph
        stored = {each.name for each in source.initializer}
        stored.update(each.values.name for each in source.sparse_initializer)
        inputs = ports.required_inputs(
            [port for port in source.input if port.name not in stored],
            {name: shape for name, shape in self.shapes.items() if name not in defaults},
        )
        given = {size for shape in self.shapes.values() for size in shape if isinstance(size, str)}
        imported = partial(self._graph_of, defaults=defaults)
        return imported(with_separate_sizes(inputs, imported, given))

    def _graph_of(self, inputs: dict[str, Value], defaults: Mapping[str, Array]) -> Graph:
        source, draw = self.model.graph, ir.parameter(np.int64, ())
        optional = {
            port.name: ports.optional_input(port, defaults[port.name], self.shapes)
            for port in source.input
            if port.name in defaults
        }
        imports = _IMPORTS_OF_A_NODE * self.node_count + _SPARE_IMPORTS
        shared = Shared(self.tensors, support.local_functions(self.model), imports)
        opsets = protos.opset_versions(self.model.opset_import)
        scope = Scope(shared, opsets, draw).enter(source, inputs | optional)
        outputs = _outputs(source, scope)
        for name, item in (*scope.names.items(), *outputs.items()):
            if name and isinstance(item, Value) and item.label is None:
                item.label = Label(name)
        # Each state, with its values before and after a run.
        states = [(State(name, defaults[name], True), x, x) for name, x in optional.items()]
        if any(x is draw for node in nodes_behind(outputs.values()) for x in node.inputs):
            states.append((State(RANDOM_STATE, np.zeros((), np.int64)), draw, draw + 1))
        return Graph(
            (*inputs.values(), *(before for _, before, _ in states)),
            (*outputs.values(), *(after for _, _, after in states)),
            tuple(map(Port, inputs)),
            tuple(map(Port, outputs)),
            tuple(state for state, _, _ in states),
        )


def _program(model: ModelProto, path: Path | None, shapes: InputShapes) -> Program:
    # The versions follow the graph in a file, so one that is cut between the two lacks them.
    if not model.graph.output or not model.opset_import:
        raise ConversionError("it is not a whole ONNX model: it has no outputs or no opset")
    for graph_or_function in model.graph, *model.functions:
        if any(isinstance(name, bytes) for name in protos.names_in(graph_or_function)):
            raise ConversionError("it is damaged: one of its names is not text")
    labels = class_labels(model)
    model = with_numbered_classes(model, labels)
    importer = _Importer(model, TensorReader(path), shapes, inlined_node_count(model))
    support.require_supported(model)
    defaults = ports.input_defaults(model, importer.tensors, shapes)
    try:
        graph = importer.graph(defaults)
    except (ConversionError, OperandError):
        # An operator may need one of them fixed, as it does a list of axes.
        asked_for = {name: array for name, array in defaults.items() if name in shapes}
        if len(asked_for) == len(defaults):
            raise
        graph = importer.graph(asked_for)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Program({ir.DEFAULT_SIGNATURE: graph}, metadata, Provenance(labels=labels or None))


def import_onnx(
    source: str | os.PathLike[str] | bytes | ModelProto, *, input_shapes: InputShapes | None = None
) -> Program:
    """The model as plain primitives, or a ConversionError that names what stands in the way."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    try:
        model = source if isinstance(source, ModelProto) else _parsed(source)
        return _program(model, path, input_shapes or {})
    except (ConversionError, OperandError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise ConversionError(f"cannot convert {path or 'the model'}: {cause}") from error
