"""From an ONNX model to a Program."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorShapeProto, ValueInfoProto

from edgeflow_converter import ir
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Graph, Label, Port, Program, State, Value
from edgeflow_converter.ir.graph import nodes_behind
from edgeflow_converter.onnx import operators, protos, support  # noqa: F401
from edgeflow_converter.onnx.scope import Scope, Shared
from edgeflow_converter.onnx.tensors import TensorReader, plain_dtype
from edgeflow_converter.signatures import InputShapes, pin_shapes

# Exporters give these to unrelated axes, whereas axes that share a real name must be equal.
_ANONYMOUS = re.compile(r"[\W\d_]*|none|unk(nown)?|dyn(amic)?|any", re.IGNORECASE)
RANDOM_STATE = "random_draw"


def _parsed(source: Any) -> ModelProto:
    try:
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        return ModelProto.FromString(data)
    except OSError as error:
        raise ConversionError(error.strerror) from None
    except DecodeError:
        raise ConversionError("it is not an ONNX or TFLite model, or it is cut short") from None


def _size(dim: TensorShapeProto.Dimension) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return None if _ANONYMOUS.fullmatch(dim.dim_param) else dim.dim_param


def _port_dtype(port: ValueInfoProto, role: str) -> ir.DType:
    if not port.type.HasField("tensor_type"):
        raise ConversionError(f'the {role} "{port.name}" is not a tensor')
    try:
        return plain_dtype(port.type.tensor_type.elem_type)
    except ConversionError as error:
        raise ConversionError(f'the {role} "{port.name}": {error}') from None


def _parameter(port: ValueInfoProto, shapes: InputShapes) -> Value:
    dtype, tensor = _port_dtype(port, "input"), port.type.tensor_type
    if tensor.HasField("shape"):
        return ir.parameter(dtype, [_size(dim) for dim in tensor.shape.dim], port.name)
    if port.name not in shapes:
        raise ConversionError(
            f'the input "{port.name}" has no rank. Give its shape with input_shapes or --shape'
        )
    return ir.parameter(dtype, [None] * len(shapes[port.name]), port.name)


def _inputs(graph: GraphProto, shapes: InputShapes) -> dict[str, Value]:
    """An input that has an initializer is a weight, as older exporters list them."""
    stored = {each.name for each in graph.initializer}
    stored.update(each.values.name for each in graph.sparse_initializer)
    inputs = {x.name: _parameter(x, shapes) for x in graph.input if x.name not in stored}
    bare = Graph(tuple(inputs.values()), (), tuple(map(Port, inputs)))
    (pinned,) = pin_shapes(Program({"": bare}), shapes).signatures.values()
    return dict(zip(inputs, pinned.inputs, strict=True))


def _outputs(graph: GraphProto, scope: Scope) -> dict[str, Value]:
    names = protos.output_names(graph)
    outputs = dict(zip(names, scope.run(graph.node, names), strict=True))
    for port in graph.output:
        item = outputs[port.name]
        if not isinstance(item, Value):
            raise ConversionError(f'the output "{port.name}" is not a tensor')
        if port.type.tensor_type.elem_type and item.dtype != _port_dtype(port, "output"):
            raise ConversionError(
                f'the output "{port.name}" is {item.dtype}, not its declared type'
            )
    return outputs


def _program(model: ModelProto, path: Path | None, shapes: InputShapes) -> Program:
    # The versions follow the graph in a file, so one that is cut between the two lacks them.
    if not model.graph.output or not model.opset_import:
        raise ConversionError("it is not a whole ONNX model: it has no outputs or no opset")
    for graph_or_function in model.graph, *model.functions:
        if any(isinstance(name, bytes) for name in protos.names_in(graph_or_function)):
            raise ConversionError("it is damaged: one of its names is not text")
    support.require_supported(model)
    inputs, draw = _inputs(model.graph, shapes), ir.parameter(np.int64, ())
    shared = Shared(TensorReader(path), support.local_functions(model))
    scope = Scope(shared, protos.opset_versions(model.opset_import), draw).enter(
        model.graph, inputs
    )
    outputs = _outputs(model.graph, scope)
    for name, item in scope.names.items():
        if name and isinstance(item, Value) and item.label is None:
            item.label = Label(name)
    random = any(x is draw for node in nodes_behind(outputs.values()) for x in node.inputs)
    graph = Graph(
        (*inputs.values(), *[draw] * random),
        (*outputs.values(), *[draw + 1] * random),
        tuple(map(Port, inputs)),
        tuple(map(Port, outputs)),
        (State(RANDOM_STATE, np.zeros((), np.int64)),) * random,
    )
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Program({ir.DEFAULT_SIGNATURE: graph}, metadata)


def import_onnx(
    source: str | os.PathLike[str] | bytes | ModelProto, *, input_shapes: InputShapes | None = None
) -> Program:
    """The model as plain primitives, or a ConversionError that names what stands in the way."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    try:
        model = source if isinstance(source, ModelProto) else _parsed(source)
        return _program(model, path, input_shapes or {})
    except (ConversionError, OperandError) as error:
        raise ConversionError(f"cannot convert {path or 'the model'}: {error}") from error
