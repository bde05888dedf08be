"""From a Program to the bytes of a .eflow file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO, TypeVar

import flatbuffers
import numpy as np

from edgeflow_converter.analysis.caches import caches_of
from edgeflow_converter.analysis.independent_rows import has_independent_rows
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, Graph, Label, Node, Port, Primitive, Program, State, Value
from edgeflow_converter.ir.facts import PLAIN
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization.attributes import encode_attributes
from edgeflow_converter.serialization.container import (
    FIRST_CONSTANT,
    IDENTIFIER,
    LEFT_OUT,
    write_sections,
)
from edgeflow_converter.serialization.pipeline import encode_pipeline
from edgeflow_converter.serialization.provenance import encode_provenance
from edgeflow_converter.serialization.weights import Weights
from edgeflow_runtime import optional_inputs

_MOST_RESULTS = 2**16 - 1
_Table = TypeVar("_Table")


@dataclass(frozen=True)
class SelfTest:
    """Inputs of a signature, and the FNV-1a digest of the outputs that they must give."""

    signature: str
    inputs: Sequence[Array]
    digest: int


class _Builder(flatbuffers.Builder):
    """Stores each distinct string once: a layer and its result often have one long name."""

    def __init__(self) -> None:
        super().__init__()
        self._strings: dict[str, int] = {}

    def CreateString(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = super().CreateString(text, errors="replace")
        return self._strings[text]


def _table(kind: type[_Table], **fields: object) -> _Table:
    table = kind()
    vars(table).update(fields)
    return table


def _fixed_sizes(value: Value) -> list[int]:
    return [size if isinstance(size, int) else -1 for size in value.shape]


def _port(port: Port, value: Value) -> schema.PortT:
    names = ["" if isinstance(size, int) else size.name or "" for size in value.shape]
    return _table(
        schema.PortT,
        name=port.name,
        type=DTYPES.index(value.dtype),
        shape=_fixed_sizes(value),
        sizeNames=names if any(names) else None,
        scale=float(port.scale),
        zeroPoint=int(port.zero_point),
    )


def _label(label: Label, number: int) -> schema.LabelT:
    return _table(
        schema.LabelT,
        value=number,
        name=label.name,
        axes=label.axes,
        scale=label.scale or None,
        zeroPoint=label.zero_point,
    )


class _Encoder:
    def __init__(self) -> None:
        self.weights = Weights()
        self.graphs: list[schema.GraphT] = []
        # By primitive and version.
        self.operators: dict[tuple[Primitive, int], int] = {}
        self.layers = {"": 0}
        self.states: dict[str, schema.StateT] = {}

    def graph(self, graph: Graph) -> int:
        """Adds a graph, and after it its subgraphs. Gives its index."""
        index, stored = len(self.graphs), _table(schema.GraphT, inputCount=len(graph.inputs))
        self.graphs.append(stored)
        values = [*graph.inputs, *(y for node in graph.nodes for y in node.outputs)]
        numbers = {value: number for number, value in enumerate(values)}
        stored.nodes = [self._node(node, numbers) for node in graph.nodes]
        stored.outputs = [
            numbers[y] if y.array is None else FIRST_CONSTANT - self.weights.add(y.array, PLAIN)
            for y in graph.outputs
        ]
        stored.labels = [_label(x.label, number) for x, number in numbers.items() if x.label]
        return index

    def _node(self, node: Node, numbers: dict[Value, int]) -> schema.NodeT:
        if len(node.outputs) > _MOST_RESULTS:
            raise ConversionError(f'"{node.layer}" has more than {_MOST_RESULTS} results')
        stored = schema.NodeT()
        primitive = node.primitive
        version = primitive.version_needed(node.inputs, node.attributes)
        stored.operator = self.operators.setdefault((primitive, version), len(self.operators))
        stored.layer = self.layers.setdefault(node.layer, len(self.layers))
        stored.outputCount = len(node.outputs)
        stored.inputs = []
        later_operands = sum(spec.since > version for spec in primitive.fixed_operands)
        for place, x in enumerate(node.inputs[: len(node.inputs) - later_operands]):
            if x is not None and x.array is not None:
                stored.inputs.append(
                    FIRST_CONSTANT - self.weights.add(x.array, node.preferred_layout(place))
                )
            else:
                stored.inputs.append(LEFT_OUT if x is None else numbers[x])
        encode_attributes(node, version, stored, self.graph)
        return stored

    def _state(self, state: State, before: Value) -> int:
        if state.name not in self.states:
            self.states[state.name] = _table(
                schema.StateT,
                name=state.name,
                initial=self.weights.add(state.initial, PLAIN),
                shape=list(state.initial.shape),
            )
        stored = self.states[state.name]
        if len(stored.shape) != before.ndim:
            raise ConversionError(f'two signatures give the state "{state.name}" different ranks')
        # A size that the graph takes as fixed stays fixed, even if its new value's is not known.
        stored.shape = [
            size if size == taken else -1
            for size, taken in zip(stored.shape, _fixed_sizes(before), strict=True)
        ]
        return list(self.states).index(state.name)

    def signature(self, name: str, graph: Graph) -> schema.SignatureT:
        before = graph.inputs[len(graph.input_ports) :]
        return _table(
            schema.SignatureT,
            name=name,
            graph=self.graph(graph),
            inputs=list(map(_port, graph.input_ports, graph.inputs)),
            outputs=list(map(_port, graph.output_ports, graph.outputs)),
            states=list(map(self._state, graph.states, before)),
            independentRows=has_independent_rows(graph),
        )


def write_program(program: Program, file: BinaryIO, self_tests: Sequence[SelfTest] = ()) -> None:
    """Stores the graphs as they are, node for node. The weights are streamed."""
    encoder, model = _Encoder(), schema.ModelT()
    model.signatures = [encoder.signature(*entry) for entry in program.signatures.items()]
    model.selfTests = [
        _table(
            schema.SelfTestT,
            signature=list(program.signatures).index(test.signature),
            inputs=[encoder.weights.add(x, PLAIN) for x in test.inputs],
            digest=test.digest,
        )
        for test in self_tests
    ]
    model.operators = [
        _table(schema.OperatorT, opcode=primitive.opcode, name=primitive.name, version=version)
        for primitive, version in encoder.operators
    ]
    model.constants, model.graphs = encoder.weights.place(), encoder.graphs
    for name, kind in caches_of(program).items():
        encoder.states[name].cache = kind
    model.states, model.layers = list(encoder.states.values()), list(encoder.layers)
    metadata = program.metadata | program.provenance.as_metadata()
    states = (state for graph in program.signatures.values() for state in graph.states)
    if optional := [state.name for state in states if state.is_optional_input]:
        metadata[optional_inputs.METADATA_KEY] = json.dumps(optional, ensure_ascii=False)
    model.metadata = [_table(schema.EntryT, key=k, value=v) for k, v in metadata.items()]
    model.provenance = encode_provenance(program.provenance)
    if program.text:
        model.text = np.frombuffer(program.text, np.uint8)  # type: ignore[assignment]
    if program.pipeline:
        model.pipeline = encode_pipeline(program.pipeline, list(program.signatures))
    builder = _Builder()
    builder.Finish(model.Pack(builder), IDENTIFIER)
    write_sections(file, bytes(builder.Output()), encoder.weights.pieces())
