"""`edgeflow inspect`."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, NotRequired, TypedDict

from typer import Argument, Option

from edgeflow.cli import options
from edgeflow.cli.checkpoints import is_checkpoint, print_checkpoint
from edgeflow.cli.terminal import say, say_json
from edgeflow_converter.base.text_tables import format_bytes, format_table, one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Node, Port, Program, Value

_LONGEST_VALUE = 80
# A file and arena above this fit few microcontrollers, and are slow to measure on their kernels.
_MICROCONTROLLER_BYTES = 4 << 20


class _Tensor(TypedDict):
    name: str
    dtype: str
    shape: Sequence[int | str | None]
    scale: NotRequired[float]
    zero_point: NotRequired[int]


class _Signature(TypedDict):
    """The optional parts are measured, for a .eflow file alone."""

    inputs: list[_Tensor]
    outputs: list[_Tensor]
    states: list[_Tensor]
    independent_rows: NotRequired[bool]
    microcontroller_arena_bytes: NotRequired[int]
    arena_bytes: NotRequired[int | None]
    arena_shapes: NotRequired[dict[str, tuple[int, ...]]]


class _Layer(TypedDict):
    name: str
    weight_bytes: int
    ops: list[str]
    tensors: list[str]


class Summary(TypedDict):
    """What --json prints."""

    format: str
    size: int
    weight_bytes: int
    language_model: bool
    task: str | None
    signatures: dict[str, _Signature]
    ops: dict[str, int]
    metadata: dict[str, str]
    layers: NotRequired[list[_Layer]]


def inspect(
    file: Annotated[str, Argument(metavar="FILE", help="A .eflow file, a source or a checkpoint.")],
    layers: Annotated[
        bool, Option("--layers", help="List a model's layers, with their weights and tensors.")
    ] = False,
    shape: options.Shapes = None,
    tensor: Annotated[
        list[str] | None, Option(metavar="NAME", help="Print this tensor of a checkpoint.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Describe a model or a checkpoint."""
    from edgeflow_converter.importers.downloads import local_source

    path = local_source(file)
    checkpoint = is_checkpoint(path) or (tensor and not os.path.isfile(path))
    options.require_with(checkpoint, "a checkpoint; for a model, use `edgeflow run`", tensor=tensor)
    options.require_with(not checkpoint, "a model", layers=layers or None, shape=shape)
    if checkpoint:
        print_checkpoint(path, tensor or (), as_json)
        return
    try:
        summary = model_summary(path, options.shapes(shape), layers)
    except ConversionError as error:
        raise ConversionError(str(error).replace("cannot convert", "cannot read", 1)) from None
    if as_json:
        say_json(summary)
    else:
        say(_as_text(file, summary))


def model_summary(path: str, shapes: options.InputShapes, with_layers: bool) -> Summary:
    from edgeflow.conversion import convertible
    from edgeflow_converter.analysis.weight_sizes import weight_bytes_by_layer
    from edgeflow_converter.importers.formats import source_kind
    from edgeflow_converter.importers.registry import load_source
    from edgeflow_converter.pipelines.options import task_name
    from edgeflow_converter.serialization import read_program

    kind = source_kind(path)
    program = read_program(path) if kind == "eflow" else load_source(convertible(path).source)
    graphs = program.signatures
    weights = weight_bytes_by_layer(graphs.values())
    nodes = [node for graph in graphs.values() for node in graph.all_nodes()]
    summary: Summary = {
        "format": kind,
        "size": os.path.getsize(path),
        "weight_bytes": sum(weights.values()),
        "language_model": program.text is not None and program.pipeline is None,
        "task": task_name(program),
        "signatures": {name: _signature(graph) for name, graph in graphs.items()},
        "ops": dict(Counter(node.primitive.name for node in nodes).most_common()),
        "metadata": dict(program.metadata),
    }
    if kind == "eflow":
        for name, signature in summary["signatures"].items():
            _add_measurements(signature, path, program, name, shapes)
    if with_layers:
        summary["layers"] = _layers(nodes, weights)
    return summary


def _layers(nodes: Sequence[Node], weight_bytes: Mapping[str, int]) -> list[_Layer]:
    layers: dict[str, _Layer] = {}
    for node in nodes:
        name = node.layer
        if name not in layers:
            layers[name] = _Layer(name=name, weight_bytes=weight_bytes[name], ops=[], tensors=[])
        layers[name]["ops"].append(node.primitive.name)
        layers[name]["tensors"] += [result.label.name for result in node.outputs if result.label]
    return list(layers.values())


def _signature(graph: Graph) -> _Signature:
    return {
        "inputs": _tensors(graph.input_ports, graph.inputs),
        "outputs": _tensors(graph.output_ports, graph.outputs),
        "states": [
            {"name": state.name, "dtype": state.initial.dtype.name, "shape": state.initial.shape}
            for state in graph.states
        ],
    }


def _tensors(ports: Sequence[Port], values: Sequence[Value]) -> list[_Tensor]:
    from edgeflow_converter.samples.batch import port_specs

    return [
        {
            "name": spec.name,
            "dtype": spec.dtype.name,
            "shape": spec.shape,
            "scale": spec.scale,
            "zero_point": spec.zero_point,
        }
        for spec in port_specs(ports, values)
    ]


def _add_measurements(
    signature: _Signature, path: str, program: Program, name: str, shapes: options.InputShapes
) -> None:
    """The arena depends on the inputs' sizes, so it is measured by a run."""
    from edgeflow.cli.arena import microcontroller_arena
    from edgeflow.cli.workload import shapes_for, trial_run
    from edgeflow_runtime import Error, Interpreter

    interpreter = Interpreter(path, threads=1)
    graph = program.signatures[name]
    signature["independent_rows"] = interpreter.signatures[name].independent_rows
    own_shapes = shapes_for(shapes, [graph], program.signatures.values())
    try:
        feeds = trial_run(interpreter, graph, name, own_shapes)
    except Error:
        signature["arena_bytes"] = None
        return
    if os.path.getsize(path) + interpreter.arena_bytes <= _MICROCONTROLLER_BYTES:
        signature["microcontroller_arena_bytes"] = microcontroller_arena(path, {name: feeds})
    signature["arena_bytes"] = interpreter.arena_bytes
    signature["arena_shapes"] = {key: array.shape for key, array in feeds.items()}


def _as_text(file: str, summary: Summary) -> str:
    size, weights = format_bytes(summary["size"]), format_bytes(summary["weight_bytes"])
    lines = [f"{one_line(file)}: {summary['format']}, {size}, with {weights} of weights"]
    if summary["language_model"]:
        lines.append("a language model, for `edgeflow chat`, `run --text` and `serve`")
    if summary["task"]:
        lines.append(f"a whole task, for `edgeflow run` and Pipeline: {summary['task']}")
    for name, signature in summary["signatures"].items():
        rows = [
            *(_tensor_row("input", tensor) for tensor in signature["inputs"]),
            *(_tensor_row("output", tensor) for tensor in signature["outputs"]),
            *(_tensor_row("state", tensor) for tensor in signature["states"]),
        ]
        lines += [f'signature "{one_line(name)}"', format_table(rows, left=4)]
        lines += _arena_lines(signature)
    counts = ", ".join(f"{count} {op}" for op, count in summary["ops"].items())
    lines.append(f"ops: {counts or 'none'}")
    for key, value in summary["metadata"].items():
        shortened = value if len(value) <= _LONGEST_VALUE else f"{value[:_LONGEST_VALUE]}..."
        lines.append(one_line(f"{key}: {shortened}"))
    if "layers" in summary:
        header = ["layer", "ops", "weights", "tensors"]
        lines.append(format_table([header, *map(_layer_row, summary["layers"])], left=4))
    return "\n".join(lines)


def _tensor_row(role: str, tensor: _Tensor) -> list[str]:
    sizes = ", ".join("?" if size is None else str(size) for size in tensor["shape"])
    quantization = ""
    if tensor.get("scale"):
        quantization = f"scale {tensor['scale']:g}, zero point {tensor['zero_point']}"
    return [role, tensor["name"], f"{tensor['dtype']}[{sizes}]", quantization]


def _arena_lines(signature: _Signature) -> list[str]:
    if "arena_bytes" not in signature:
        return []
    if signature["arena_bytes"] is None:
        return ["  arena: give the inputs' sizes with --shape to measure it"]
    lines = [f"  arena: {signature['arena_bytes']:,} bytes"]
    if shapes := signature["arena_shapes"].values():
        lines[0] += f" for {', '.join(str(list(shape)) for shape in shapes)}"
    if small := signature.get("microcontroller_arena_bytes"):
        lines.append(f"  arena on a microcontroller: {small:,} bytes")
    return lines


def _layer_row(layer: _Layer) -> list[str]:
    weights = format_bytes(layer["weight_bytes"]) if layer["weight_bytes"] else ""
    return [
        layer["name"],
        " ".join(dict.fromkeys(layer["ops"])),
        weights,
        " ".join(layer["tensors"]),
    ]
