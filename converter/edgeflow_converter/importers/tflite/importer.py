"""From a TFLite file to a Program."""

from __future__ import annotations

import mmap
import os
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter.analysis.verifier import verify_program
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.tflite import operators as _operators  # noqa: F401 (fills HANDLERS)
from edgeflow_converter.importers.tflite.handlers import HANDLERS
from edgeflow_converter.importers.tflite.metadata import with_metadata
from edgeflow_converter.importers.tflite.model import (
    NARROW_BITS,
    Model,
    Signature,
    Tensor,
)
from edgeflow_converter.importers.tflite.reader import read_model
from edgeflow_converter.importers.tflite.support import reachable, require_supported
from edgeflow_converter.importers.tflite.translation import translate
from edgeflow_converter.importers.tflite.variables import uses_of
from edgeflow_converter.ir import Array, Graph, Port, Program, State, Value
from edgeflow_converter.ir.ports import InputShapes


def supported_operators() -> list[str]:
    """The names of the builtin operators (in capitals) and the custom ones that are imported."""
    return sorted(HANDLERS, key=lambda name: (not name.isupper(), name))


def _initial_values(model: Model) -> dict[str, Array]:
    """Every variable's value once the initializing subgraphs have run."""
    once = [i for _, op in reachable(model) if op.name == "CALL_ONCE" for i in op.callees]
    entries = [signature.subgraph.index for signature in model.signatures]
    touched = uses_of(model, once + entries).touched
    variables = {name: ir.constant(array) for name, array in touched.items()}
    for index in dict.fromkeys(once):
        translate(model, index, [], variables)
    return {name: np.asarray(ir.constant_of(value)) for name, value in variables.items()}


def _port(name: str, tensor: Tensor) -> Port:
    if tensor.dtype is None or tensor.type in NARROW_BITS:
        raise ConversionError(f'"{name}" is {tensor.type}, which no input or output can be')
    if tensor.quantization is None:
        return Port(name)
    if tensor.quantization.scale.ndim:
        raise ConversionError(f'"{name}" has a scale for each channel; an input or output has one')
    return Port(name, float(tensor.quantization.scale), int(tensor.quantization.zero_point))


def _parameter(name: str, tensor: Tensor, shapes: InputShapes) -> Value:
    """As with LiteRT's resize_tensor_input, a given size may override a fixed one too."""
    declared, given = tensor.free_shape, shapes.get(name, tensor.free_shape)
    if declared and len(given) != len(declared):  # a file writes an unknown rank as no axes
        raise ConversionError(
            f'the input "{name}" has the shape {list(declared)}, not {list(given)}'
        )
    pairs = zip_longest(declared, given)
    shape = [old if new in (None, -1) else new for old, new in pairs]
    assert tensor.dtype is not None  # `_port` has refused any other
    return ir.parameter(tensor.dtype, shape, tensor.name or name)


def _graph(
    model: Model,
    signature: Signature,
    shapes: InputShapes,
    constants: dict[str, Value],
    states: Mapping[str, State],
) -> Graph:
    subgraph = signature.subgraph
    input_ports, output_ports = (
        tuple(_port(name, subgraph.tensors[index]) for name, index in side.items())
        for side in (signature.inputs, signature.outputs)
    )
    inputs = {
        i: _parameter(name, subgraph.tensors[i], shapes) for name, i in signature.inputs.items()
    }
    own = [states[name] for name in uses_of(model, [subgraph.index]).touched if name in states]
    before = {state.name: ir.parameter(state.initial.dtype, state.initial.shape) for state in own}
    variables = constants | before
    results = translate(model, subgraph.index, [inputs[i] for i in subgraph.inputs], variables)
    outputs = [results[subgraph.outputs.index(index)] for index in signature.outputs.values()]
    outputs += [variables[name] for name in before]
    tensors = tuple(output for output in outputs if isinstance(output, Value))
    if len(tensors) != len(outputs):
        raise ConversionError("an output or a variable is complex or a resource")
    arguments = (*inputs.values(), *before.values())
    return Graph(arguments, tensors, input_ports, output_ports, tuple(own))


def _content(source: str | os.PathLike[str] | bytes) -> bytes | mmap.mmap:
    if not isinstance(source, str | os.PathLike):
        return source
    try:
        with open(source, "rb") as file:
            empty = os.fstat(file.fileno()).st_size == 0
            return b"" if empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise ConversionError(f"cannot read {source}: {error.strerror}") from None


def import_tflite(
    source: str | os.PathLike[str] | bytes, *, input_shapes: InputShapes | None = None
) -> Program:
    """A signature for each of the file's. Variables that no signature changes become constants."""
    content, shapes = _content(source), input_shapes or {}
    model = read_model(content, Path(source) if isinstance(source, str | os.PathLike) else None)
    require_supported(model)
    names = list(dict.fromkeys(name for each in model.signatures for name in each.inputs))
    if unknown := [name for name in shapes if name not in names]:
        raise ConversionError(f'there is no input "{unknown[0]}"; there are: {", ".join(names)}')
    try:
        initial = _initial_values(model)
    except OperandError as error:
        raise ConversionError(f"its variables cannot be initialized: {error}") from None
    changed = uses_of(model, [each.subgraph.index for each in model.signatures]).changed
    states = {name: State(name, initial[name]) for name in changed}
    constants = {name: ir.constant(array) for name, array in initial.items()}
    signatures = {s.name: _graph(model, s, shapes, constants, states) for s in model.signatures}
    program = Program(signatures)
    verify_program(program)
    return with_metadata(program, model.signatures[0], content)
