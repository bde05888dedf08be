"""A source's graph as imported, set beside the model that was converted from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import with_feedback
from edgeflow_converter.importers.pretrained.tasks import LANGUAGE_KEY, TASK_KEY, recorded_shapes
from edgeflow_converter.importers.registry import Imported, import_source
from edgeflow_converter.importers.torch.sources import ModuleCall
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.ir.ports import make_state
from edgeflow_converter.samples import SampleError, Spec
from edgeflow_converter.samples.batch import describe, names_of, port_specs
from edgeflow_runtime import Interpreter


def imported_like(source: object, interpreter: Interpreter) -> Imported:
    """A source that needed its shapes given takes them from the model."""
    if isinstance(source, ModuleCall):
        network = next(iter(interpreter.signatures.values()))
        return import_source(source, input_shapes={x.name: x.shape for x in network.inputs})
    metadata = interpreter.metadata
    task, language = metadata.get(TASK_KEY), metadata.get(LANGUAGE_KEY)
    try:
        given = recorded_shapes(metadata)
        return import_source(source, input_shapes=given, task=task, language=language)
    except ConversionError as error:
        shapes = {x.name: x.shape for each in interpreter.signatures.values() for x in each.inputs}
        try:
            return import_source(source, input_shapes=shapes, task=task, language=language)
        except ConversionError:
            raise error from None


def with_states(imported: Imported, pairs: Mapping[str, str]) -> Imported:
    """With the inputs and outputs that the conversion made into state."""
    if not pairs:
        return imported
    program = make_state(imported.program, pairs)
    return replace(
        imported,
        program=program,
        open_engine=lambda: with_feedback(imported.open_engine(), program, pairs),
    )


def source_graph(program: Program, interpreter: Interpreter, signature: str) -> Graph:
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
