"""Joining a task's steps and a finished network into further signatures.

The steps are optimized apart from the network, whose nodes are then copied as they are. So the
steps are never quantized, and the network gives the same bytes inside the pipeline as alone.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import (
    Dim,
    Graph,
    Label,
    Node,
    Port,
    Program,
    Value,
    constant,
    dims,
    layer,
    parameter,
)
from edgeflow_converter.ir.rebuilder import Rebuilder
from edgeflow_converter.ir.rewrite import inline
from edgeflow_converter.ir.task import (
    IMAGE_SIZE,
    PIPELINE_SIGNATURE,
    PREPROCESS_SIGNATURE,
    Answer,
    Medium,
    NetworkInput,
    PipelineEntry,
    Postprocessing,
    Prepared,
    Preprocessing,
    Task,
)
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes import optimize
from edgeflow_converter.pipelines.speech import Ctc, WhisperFeatures, WhisperLoop

_OUTPUT_NAMES = {
    Answer.CLASSES: ("scores",),
    Answer.DETECTIONS: ("classes", "scores", "boxes"),
    Answer.VALUES: ("values",),
}


def sample_inputs(medium: Medium) -> dict[str, Value]:
    """New parameters for one sample."""
    if medium is Medium.IMAGE:
        return {"pixels": parameter(np.uint8, ("image_height", "image_width", 3))}
    if medium is Medium.TEXT:
        return {"ids": parameter(np.int32, ("token_count",))}
    return {
        "samples": parameter(np.float32, ("sample_count",)),
        "sample_rate": parameter(np.int32, ()),
    }


def network_inputs(program: Program) -> list[NetworkInput]:
    """Those of the default signature."""
    graph = next(iter(program.signatures.values()))
    return [
        NetworkInput(port.name, x.dtype, x.shape, port.scale, port.zero_point)
        for port, x in zip(graph.input_ports, graph.inputs, strict=False)
    ]


def preprocessing_graph(steps: Preprocessing, source: Program) -> Graph:
    """From a sample to the source's inputs, as a finished signature."""
    sample = sample_inputs(steps.medium)
    feeds = _prepared(steps, sample, source).feeds
    return _optimized(_signature(sample, feeds))


def with_pipeline(finished: Program, source: Program, task: Task) -> Program:
    """`finished` was made from `source`, whose inputs the task's steps are written for."""
    for name in (PIPELINE_SIGNATURE, PREPROCESS_SIGNATURE):
        if name in finished.signatures:
            raise ConversionError(f'a pipeline needs the name "{name}", which a signature has')
    entry = PipelineEntry(task.before.medium, task.after.answer)
    if isinstance(task.before, WhisperFeatures) and isinstance(task.after, WhisperLoop):
        return replace(
            finished,
            signatures=finished.signatures | _whisper_signatures(task.before, source),
            pipeline=replace(entry, transcription=task.after.transcription),
        )
    network = next(iter(finished.signatures.values()))
    sample = sample_inputs(task.before.medium)
    copy = _Unlabelled()
    context = _add_preprocessing(copy, network, _prepared(task.before, sample, source), sample)
    states = [x.stand_in() for x in network.inputs[len(network.input_ports) :]]
    copy.record(network.inputs[len(network.input_ports) :], states)
    try:
        copy.replay(node for node in network.nodes if node.output not in copy)
    except OperandError as error:
        raise ConversionError(f"the network does not take what its steps give: {error}") from None
    results = [copy[y] for y in network.outputs]
    whole = _signature(sample, _answers(task.after, network.output_ports, results, context))
    if task.after.answer is Answer.CLASSES:
        _require_label_count(whole.outputs[0].shape[0], finished.provenance.labels)
    whole = replace(
        whole,
        inputs=(*whole.inputs, *states),
        outputs=(*whole.outputs, *results[len(network.output_ports) :]),
        states=network.states,
    )
    if isinstance(task.after, Ctc):
        entry = replace(entry, transcription=task.after.transcription(context))
    added = {
        PIPELINE_SIGNATURE: whole,
        PREPROCESS_SIGNATURE: preprocessing_graph(task.before, source),
    }
    return replace(
        finished,
        signatures=finished.signatures | added,
        text=task.before.text,
        pipeline=entry,
    )


def _require_label_count(classes: Dim, labels: Sequence[str] | None) -> None:
    if labels and not dims.may_equal(classes, len(labels)):
        raise ConversionError(f"there are {len(labels)} class names for {classes} scores")


def _whisper_signatures(steps: WhisperFeatures, source: Program) -> dict[str, Graph]:
    """The runtime's loop joins the network to the features, so no graph holds both."""
    sample = sample_inputs(steps.medium)
    with layer("preprocess"):
        features = steps.of_recording(sample, network_inputs(source))
    return {
        PIPELINE_SIGNATURE: _optimized(_signature(sample, features)),
        PREPROCESS_SIGNATURE: preprocessing_graph(steps, source),
    }


class _Unlabelled(Rebuilder):
    """Parity reads the source's tensors from the network's own signature, so a copy needs none."""

    def hand_on(self, label: Label, new: Value) -> None:
        pass


def _signature(inputs: Mapping[str, Value], outputs: Mapping[str, Value]) -> Graph:
    return Graph(
        tuple(inputs.values()),
        tuple(outputs.values()),
        tuple(map(Port, inputs)),
        tuple(map(Port, outputs)),
    )


def _optimized(graph: Graph) -> Graph:
    return optimize(Program({PIPELINE_SIGNATURE: graph})).signatures[PIPELINE_SIGNATURE]


def _optimized_values(inputs: Sequence[Value], outputs: Sequence[Value]) -> Graph:
    def numbered(values: Sequence[Value]) -> dict[str, Value]:
        return {str(place): x for place, x in enumerate(values)}

    return _optimized(_signature(numbered(inputs), numbered(outputs)))


def _prepared(steps: Preprocessing, sample: Mapping[str, Value], source: Program) -> Prepared:
    """The steps' result, with one feed for each of the source's inputs, in their order."""
    ports = network_inputs(source)
    try:
        with layer("preprocess"):
            prepared = steps.apply(sample, ports)
            feeds = {port.name: _fitted(prepared.feeds, port) for port in ports}
    except OperandError as error:
        raise ConversionError(f"the steps before the network do not fit it: {error}") from None
    context = {name: constant(x) for name, x in prepared.context.items()}
    if steps.medium is Medium.IMAGE:
        height_and_width = arrays.size_vector(arrays.sizes(sample["pixels"])[:2])
        context.setdefault(IMAGE_SIZE, arrays.cast(constant(height_and_width), np.int32))
    return Prepared(feeds, context)


def _fitted(feeds: Mapping[str, Value], port: NetworkInput) -> Value:
    if port.name not in feeds:
        raise ConversionError(f'the steps before the network do not give its input "{port.name}"')
    x = constant(feeds[port.name])
    if x.ndim != len(port.shape) or not all(map(dims.may_equal, x.shape, port.shape)):
        raise ConversionError(
            f'the steps give "{port.name}" the shape {list(x.shape)}, '
            f"but the network takes {list(port.shape)}"
        )
    if x.dtype.kind == "f" and port.dtype.kind != "f" and not port.scale:
        raise ConversionError(
            f'the steps give "{port.name}" floats, but the network takes {port.dtype.name}'
        )
    return _as_input(x, Port(port.name, port.scale, port.zero_point), port.dtype)


def _as_input(x: Value, port: Port, dtype: np.dtype[np.generic]) -> Value:
    if port.scale and x.dtype.kind == "f":
        scale, zero_point = np.float32(port.scale), np.asarray(port.zero_point, dtype)
        return p.quantize(arrays.cast(x, FLOAT32), scale, zero_point)
    return arrays.cast(x, dtype)


def _as_real(y: Value, port: Port) -> Value:
    if port.scale:
        return p.dequantize(y, np.float32(port.scale), np.asarray(port.zero_point, y.dtype))
    return arrays.cast(y, FLOAT32) if y.dtype.kind == "f" else y


def _entry_nodes(network: Graph) -> list[Node]:
    """The nodes that only bring the inputs into the network's own layout and type."""
    reached, found = set(network.inputs[: len(network.input_ports)]), []
    for node in network.nodes:
        converts = node.primitive in (p.transpose, p.quantize)
        if converts and all(x in reached or x.array is not None for x in node.inputs):
            reached.add(node.output)
            found.append(node)
    return found


def _add_preprocessing(
    copy: Rebuilder, network: Graph, prepared: Prepared, sample: Mapping[str, Value]
) -> dict[str, Value]:
    """Tells `copy` what stands for the network's inputs, and gives the finished context.

    The network's entry nodes are optimized with the steps. So where the steps move the channels
    first and the network moves them back, neither is left.
    """
    inputs, entry = network.inputs[: len(network.input_ports)], _entry_nodes(network)
    with layer("preprocess"):
        feeds = [
            _as_input(prepared.feeds[port.name], port, x.dtype)
            for port, x in zip(network.input_ports, inputs, strict=True)
        ]
    draft = _Unlabelled(inputs, feeds)
    draft.replay(entry)
    replaced = [*inputs, *(node.output for node in entry)]
    needed = [x for x in replaced if any(user not in entry for user in network.users.get(x, ()))]
    graph = _optimized_values(
        list(sample.values()), [*(draft[x] for x in needed), *prepared.context.values()]
    )
    values = inline(graph, list(sample.values()))
    # The others are recorded too, so that no entry node is copied. Nothing will read them.
    copy.record(replaced, [draft[x] for x in replaced])
    copy.record(needed, values[: len(needed)])
    return dict(zip(prepared.context, values[len(needed) :], strict=True))


def _answers(
    steps: Postprocessing,
    ports: Sequence[Port],
    results: Sequence[Value],
    context: Mapping[str, Value],
) -> dict[str, Value]:
    given = [*results[: len(ports)], *context.values()]
    stand_ins = {x: x.stand_in() for x in given if x.array is None}
    try:
        with layer("postprocess"):
            real = {
                port.name: _as_real(stand_ins.get(y, y), port)
                for port, y in zip(ports, results, strict=False)
            }
            answers = steps.apply(real, {name: stand_ins.get(x, x) for name, x in context.items()})
    except OperandError as error:
        raise ConversionError(f"the steps after the network do not fit it: {error}") from None
    names = _OUTPUT_NAMES.get(steps.answer, tuple(answers))
    graph = _optimized_values(list(stand_ins.values()), [constant(answers[x]) for x in names])
    return dict(zip(names, inline(graph, list(stand_ins)), strict=True))
