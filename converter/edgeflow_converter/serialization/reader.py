"""From a .eflow file back to a Program, whose nodes are the file's own, in the file's order."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.analysis.verifier import verify_program
from edgeflow_converter.base.files_in_use import open_replaceable
from edgeflow_converter.compose.subgraphs import build_subgraph
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import (
    Array,
    Graph,
    Label,
    Port,
    Primitive,
    Program,
    State,
    TextTables,
    Value,
    constant,
    layer,
    parameter,
)
from edgeflow_converter.ir.facts import Layout
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.ir.rebuilder import Inputs
from edgeflow_converter.ir.task import PipelineEntry
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.ir.value import unfolded_node
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization.attributes import decode_attributes
from edgeflow_converter.serialization.container import FIRST_CONSTANT, LEFT_OUT, read_sections
from edgeflow_converter.serialization.packing import packed_size, unpack
from edgeflow_converter.serialization.pipeline import decode_pipeline
from edgeflow_converter.serialization.provenance import decode_provenance

# What the generated classes and NumPy raise for offsets and indices that lead nowhere.
_MALFORMED = (LookupError, ValueError, TypeError, AttributeError, StopIteration, struct.error)


def _listed(vector: Any) -> list[Any]:
    """The generated tables give a vector as a list, as an array, or as None if it is empty."""
    if vector is None:
        return []
    return list(vector.tolist() if isinstance(vector, np.ndarray) else vector)


def _text(stored: bytes | str | None) -> str:
    return stored if isinstance(stored, str) else (stored or b"").decode(errors="replace")


def _primitive(operator: schema.OperatorT) -> Primitive:
    known = next((x for x in p.TABLE.values() if x.opcode == operator.opcode), None)
    if known is None or operator.version > known.latest_version:
        raise ConversionError(
            f'it needs version {operator.version} of the operator "{_text(operator.name)}"; '
            "upgrade edgeflow"
        )
    return known


def _text_tables(model: schema.Model) -> TextTables | None:
    return None if model.TextIsNone() else TextTables(model.TextAsNumpy().tobytes())


def _port(stored: schema.PortT) -> Port:
    return Port(_text(stored.name), stored.scale, stored.zeroPoint)


def _parameter(dtype: Any, shape: Any, names: Any = None) -> Value:
    sizes, names = _listed(shape), _listed(names)
    return parameter(
        dtype,
        [
            size if size >= 0 else (_text(names[axis]) if names else "") or None
            for axis, size in enumerate(sizes)
        ],
    )


class _Decoder:
    def __init__(self, model: schema.ModelT, weights: Array) -> None:
        self.model = model
        self.primitives = [_primitive(operator) for operator in _listed(model.operators)]
        self.layers = [_text(name) for name in _listed(model.layers)] or [""]
        self.arrays = [self._array(entry, weights) for entry in _listed(model.constants)]
        self.constants = list(map(constant, self.arrays))
        self.states = [State(_text(s.name), self.arrays[s.initial]) for s in _listed(model.states)]

    @staticmethod
    def _array(entry: schema.ConstantT, weights: Array) -> Array:
        dtype, shape = DTYPES[entry.type], tuple(_listed(entry.shape))
        layout = Layout(entry.layout)
        stored = weights[entry.offset : entry.offset + packed_size(dtype, shape, layout)]
        return unpack(stored, dtype, shape, layout)

    def graph(self, index: int, inputs: list[Value]) -> Graph:
        stored, values = self.model.graphs[index], list(inputs)
        if stored.inputCount != len(inputs):
            raise ValueError("a graph has the wrong number of inputs")

        def find(reference: int) -> Value:
            if reference == LEFT_OUT:
                raise ValueError("a graph's output is missing")
            return (
                values[reference] if reference >= 0 else self.constants[FIRST_CONSTANT - reference]
            )

        for node in _listed(stored.nodes):
            primitive = self.primitives[node.operator]
            operands: Inputs = [None if x == LEFT_OUT else find(x) for x in _listed(node.inputs)]
            version = self.model.operators[node.operator].version
            operands += [None for spec in primitive.fixed_operands if spec.since > version]
            attributes, graphs = decode_attributes(primitive, version, node)
            for name, inner in graphs.items():
                if inner <= index:
                    raise ValueError("a graph contains itself")
                build = partial(self.graph, inner)
                attributes[name] = build_subgraph(primitive, operands, attributes, build)
            with layer(self.layers[node.layer]):
                values += unfolded_node(primitive, operands, attributes).outputs
        for label in _listed(stored.labels):
            values[label.value].label = Label(
                _text(label.name),
                tuple(_listed(label.axes)) or None,
                tuple(_listed(label.scale)),
                label.zeroPoint,
            )
        return Graph(tuple(inputs), tuple(map(find, _listed(stored.outputs))))

    def signature(self, stored: schema.SignatureT) -> Graph:
        ports, states = _listed(stored.inputs), _listed(stored.states)
        inputs = [_parameter(DTYPES[port.type], port.shape, port.sizeNames) for port in ports]
        inputs += [
            _parameter(self.states[i].initial.dtype, self.model.states[i].shape) for i in states
        ]
        return replace(
            self.graph(stored.graph, inputs),
            input_ports=tuple(map(_port, ports)),
            output_ports=tuple(map(_port, _listed(stored.outputs))),
            states=tuple(self.states[i] for i in states),
        )


@contextmanager
def _opened(source: str | os.PathLike[str] | bytes) -> Iterator[Array]:
    """The file's bytes. Whatever goes wrong with them becomes one error that names the file."""
    name = "the model" if isinstance(source, bytes) else os.fspath(source)
    try:
        if isinstance(source, bytes):
            yield np.frombuffer(source, np.uint8)
        elif Path(source).stat().st_size:
            with open_replaceable(source) as file:
                mapped = np.memmap(file, mode="r")
            yield np.asarray(mapped)
        else:
            yield np.zeros(0, np.uint8)
    except OSError as error:
        raise ConversionError(f"cannot read {name}: {error.strerror}") from None
    except ConversionError as error:
        raise ConversionError(f"cannot read {name}: {error}") from None
    except (OperandError, RecursionError, OverflowError, *_MALFORMED) as error:
        raise ConversionError(f"cannot read {name}: it is damaged: {error}") from None


def read_program(source: str | os.PathLike[str] | bytes) -> Program:
    """Reads and checks a file or its bytes. Plain weights stay views of them."""
    with _opened(source) as contents:
        graph, weights = read_sections(contents)
        root = schema.Model.GetRootAs(graph)
        model = schema.ModelT.InitFromObj(root)
        decoder = _Decoder(model, weights)
        program = Program(
            {_text(each.name): decoder.signature(each) for each in _listed(model.signatures)},
            {_text(entry.key): _text(entry.value) for entry in _listed(model.metadata)},
            decode_provenance(root),
            _text_tables(root),
            pipeline=decode_pipeline(root),
        )
        verify_program(program)
    return program


def read_provenance(source: str | os.PathLike[str] | bytes) -> Provenance:
    """What edgeflow recorded in a file, without reading its weights."""
    with _opened(source) as contents:
        graph, _ = read_sections(contents, check_weights=False)
        return decode_provenance(schema.Model.GetRootAs(graph))


def read_pipeline(source: str | os.PathLike[str] | bytes) -> PipelineEntry | None:
    """What task a file holds, if any, without reading its weights."""
    with _opened(source) as contents:
        graph, _ = read_sections(contents, check_weights=False)
        return decode_pipeline(schema.Model.GetRootAs(graph))


def read_text_tables(source: str | os.PathLike[str] | bytes) -> TextTables | None:
    with _opened(source) as contents:
        graph, _ = read_sections(contents, check_weights=False)
        return _text_tables(schema.Model.GetRootAs(graph))
