"""Assembling the ONNX model, checking it, and writing its files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, checker, helper, numpy_helper
from onnx.shape_inference import InferenceError

from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.onnx_dependencies import subgraphs_of
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.exporters.onnx.graphs import write_nodes
from edgeflow_converter.exporters.onnx.lowering import lower
from edgeflow_converter.exporters.onnx.writer import (
    Namespace,
    Tensor,
    Writer,
    type_code,
    value_info,
)
from edgeflow_converter.ir import Array, Graph, Node, Program

_OLDEST_OPSET = 20
# A protocol buffer holds under 2 GiB, so beyond this the large weights go in a second file.
_MOST_BYTES_INSIDE = 3 << 29
_SMALLEST_OUTSIDE = 1 << 12
_PAGE = 1 << 12


def _all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs_of(node):
            yield from _all_nodes(graph.node)


def _opset_for(node: Node) -> int:
    """The oldest that will do, since engines lag behind ONNX."""
    if node.primitive is p.bitcast:
        return 26 if (node.operands.x.dtype.kind == "f") != (node.output.dtype.kind == "f") else 0
    if node.primitive in (p.quantize, p.dequantize):
        return 21 if node.attributes["block"] or node.operands.zero_point.dtype.itemsize == 2 else 0
    return 22 if node.attributes.get("padding") == p.Padding.CEIL else 0


def _graph(graph: Graph) -> tuple[GraphProto, dict[str, Array]]:
    """The graph and its weights. A state is an input with a default, and an output NAME_next."""
    inputs = [port.name for port in graph.input_ports]
    outputs = [port.name for port in graph.output_ports]
    write = Writer(namespace := Namespace({*inputs, *outputs}))
    for state in graph.states:
        inputs.append(namespace.fresh(state.name))
        outputs.append(namespace.fresh(f"{state.name}_next"))
        namespace.initializers[inputs[-1]] = state.initial
    # An optional input never changes, so it needs no such output.
    kept = [True] * len(graph.output_ports) + [not x.is_optional_input for x in graph.states]
    outputs = list(compress(outputs, kept))
    graph = replace(graph, outputs=tuple(compress(graph.outputs, kept)))
    taken, given = (
        [value_info(name, x.dtype, x.shape) for name, x in zip(names, values, strict=True)]
        for names, values in ((inputs, graph.inputs), (outputs, graph.outputs))
    )
    arguments = [Tensor(name, x.dtype) for name, x in zip(inputs, graph.inputs, strict=True)]
    proto = write.graph(taken, given, write_nodes(write, lower(graph), arguments))
    used = {*inputs, *(name for node in _all_nodes(proto.node) for name in node.input)}
    return proto, {name: x for name, x in namespace.initializers.items() if name in used}


def _check(model: ModelProto, outside: Mapping[str, Array]) -> None:
    """With the weights that go in a second file as inputs, before either file is written."""
    count = len(model.graph.input)
    model.graph.input.extend(value_info(name, x.dtype, x.shape) for name, x in outside.items())
    try:
        checker.check_model(model, full_check=True)
    except (checker.ValidationError, InferenceError) as error:
        raise ConversionError(f"the model has no valid form in ONNX: {error}") from None
    del model.graph.input[count:]


def _stored_outside(name: str, array: Array, file: BinaryIO, location: str) -> TensorProto:
    file.write(bytes(-file.tell() % _PAGE))
    tensor = TensorProto(name=name, data_type=type_code(array.dtype), dims=array.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": file.tell(), "length": array.nbytes}.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(np.ascontiguousarray(array).data)
    return tensor


def export_onnx(program: Program, path: str | os.PathLike[str]) -> None:
    """Writes a program of one signature. Weights of over 1.5 GiB go in PATH.data beside it."""
    if len(program.signatures) != 1:
        names = ", ".join(f'"{name}"' for name in program.signatures)
        raise ConversionError(f"an ONNX model has one signature, and this has {names}")
    (source,) = program.signatures.values()
    graph, weights = _graph(source)
    large = sum(x.nbytes for x in weights.values()) > _MOST_BYTES_INSIDE
    outside = {name: x for name, x in weights.items() if large and x.nbytes >= _SMALLEST_OUTSIDE}
    opsets = [helper.make_opsetid("", max([_OLDEST_OPSET, *map(_opset_for, source.all_nodes())]))]
    model = helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="edgeflow")
    helper.set_model_props(model, program.metadata | program.provenance.as_metadata())
    model.graph.initializer.extend(
        numpy_helper.from_array(x, name) for name, x in weights.items() if name not in outside
    )
    _check(model, outside)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_file(path))
        if outside:
            data_path = Path(f"{os.fspath(path)}.data")
            data = stack.enter_context(atomic_file(data_path))
            model.graph.initializer.extend(
                _stored_outside(name, x, data, data_path.name) for name, x in outside.items()
            )
        file.write(model.SerializeToString())
