"""A source's graph as imported, set beside the model that was converted from it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from edgeflow_converter.conversion import load_source
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.samples import SampleError, Spec
from edgeflow_converter.samples.batch import describe, names_of, port_specs
from edgeflow_converter.signatures import make_state


def state_pairs(interpreter: Any) -> dict[str, str]:
    """The inputs and outputs of the source that conversion made into state."""
    return dict(json.loads(interpreter.metadata.get("state", "{}")))


def source_program(source: Any, interpreter: Any) -> Program:
    """With the model's states. A source that needed its shapes given takes them from the model."""
    try:
        program = load_source(source)
    except ConversionError as error:
        shapes = {x.name: x.shape for each in interpreter.signatures.values() for x in each.inputs}
        try:
            program = load_source(source, input_shapes=shapes)
        except ConversionError:
            raise error from None
    pairs = state_pairs(interpreter)
    return make_state(program, pairs) if pairs else program


def source_graph(program: Program, interpreter: Any, signature: str) -> Graph:
    """The signature's graph, if its inputs and outputs are the model's."""
    graph, ports = program.signatures.get(signature), interpreter.signatures[signature]
    if graph is None:
        problem: str | None = f'the source has no signature "{signature}"'
    else:
        problem = _difference(
            port_specs(graph.input_ports, graph.inputs), ports.inputs, "inputs"
        ) or _difference(port_specs(graph.output_ports, graph.outputs), ports.outputs, "outputs")
    if graph is None or problem:
        raise SampleError(f"the model was not converted from this source: {problem}")
    return graph


def _difference(source: Sequence[Spec], model: Sequence[Spec], what: str) -> str | None:
    if [x.name for x in source] != [x.name for x in model]:
        return f"its {what} are {names_of(model)}, and the source's are {names_of(source)}"
    for theirs, ours in zip(source, model, strict=True):
        if len(theirs.shape) != len(ours.shape):
            return f'its "{ours.name}" is {describe(ours)}, and the source\'s {describe(theirs)}'
    return None
