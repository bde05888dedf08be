"""`edgeflow inspect`."""

from __future__ import annotations

import json
import os
from collections import Counter
from typing import Annotated, Any

from typer import Argument, Option

from edgeflow.cli import options
from edgeflow.cli.checkpoints import checkpoint_report, is_checkpoint
from edgeflow.cli.terminal import say, say_json
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.text_tables import format_bytes, format_table

_LONGEST_VALUE = 80
# A file and arena above this fit few microcontrollers, and are slow to measure on their kernels.
_MICROCONTROLLER_BYTES = 4 << 20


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
    from edgeflow_converter.downloads import local_source

    path = local_source(file)
    checkpoint = is_checkpoint(path) or (tensor and not os.path.isfile(path))
    options.require_with(checkpoint, "a checkpoint; for a model, use `edgeflow run`", tensor=tensor)
    options.require_with(not checkpoint, "a model", layers=layers or None, shape=shape)
    if checkpoint:
        result = checkpoint_report(path, tensor or (), as_json)
    else:
        try:
            summary = model_summary(path, options.shapes(shape), layers)
        except ConversionError as error:
            raise ConversionError(str(error).replace("cannot convert", "cannot read", 1)) from None
        result = summary if as_json else _as_text(file, summary)
    say_json(result) if as_json else say(result)


def model_summary(path: str, shapes: dict[str, Any], with_layers: bool) -> dict[str, Any]:
    from edgeflow.conversion import convertible
    from edgeflow_converter.conversion import load_source
    from edgeflow_converter.formats import source_kind
    from edgeflow_converter.serialization import read_program
    from edgeflow_converter.sizes import weight_bytes_by_layer

    kind = source_kind(path)
    program = read_program(path) if kind == "eflow" else load_source(convertible(path)[0])
    graphs = program.signatures
    weights = weight_bytes_by_layer(graphs.values())
    nodes = [node for graph in graphs.values() for node in graph.all_nodes()]
    summary: dict[str, Any] = {
        "format": kind,
        "size": os.path.getsize(path),
        "weight_bytes": sum(weights.values()),
        "signatures": {name: _signature(graph) for name, graph in graphs.items()},
        "ops": dict(Counter(node.primitive.name for node in nodes).most_common()),
        "metadata": program.metadata,
    }
    if kind == "eflow":
        for name, signature in summary["signatures"].items():
            signature |= _needs(path, program, name, shapes)
    if with_layers:
        rows: dict[str, dict[str, Any]] = {}
        for node in nodes:
            empty = {
                "name": node.layer,
                "weight_bytes": weights[node.layer],
                "ops": [],
                "tensors": [],
            }
            row = rows.setdefault(node.layer, empty)
            row["ops"].append(node.primitive.name)
            row["tensors"] += [y.label.name for y in node.outputs if y.label]
        summary["layers"] = list(rows.values())
    return summary


def _signature(graph: Graph) -> dict[str, Any]:
    from edgeflow_converter.samples.batch import port_specs

    def listed(ports: Any, values: Any) -> list[dict[str, Any]]:
        return [vars(x) | {"dtype": x.dtype.name} for x in port_specs(ports, values)]

    return {
        "inputs": listed(graph.input_ports, graph.inputs),
        "outputs": listed(graph.output_ports, graph.outputs),
        "states": [
            {"name": x.name, "dtype": x.initial.dtype.name, "shape": x.initial.shape}
            for x in graph.states
        ],
    }


def _needs(path: str, program: Program, signature: str, shapes: dict[str, Any]) -> dict[str, Any]:
    """The arena depends on the inputs' sizes, so it is measured by a run."""
    from edgeflow.cli.arena import microcontroller_arena
    from edgeflow.cli.workload import shapes_for, trial_run
    from edgeflow_runtime import Error, Interpreter

    interpreter = Interpreter(path, threads=1)
    graph = program.signatures[signature]
    needs: dict[str, Any] = {"independent_rows": interpreter.signatures[signature].independent_rows}
    own = shapes_for(shapes, [graph], program.signatures.values())
    try:
        feeds = trial_run(interpreter, graph, signature, own)
    except Error:
        return needs | {"arena_bytes": None}
    if os.path.getsize(path) + interpreter.arena_bytes <= _MICROCONTROLLER_BYTES:
        needs["microcontroller_arena_bytes"] = microcontroller_arena(path, {signature: feeds})
    sizes = {name: array.shape for name, array in feeds.items()}
    return needs | {"arena_bytes": interpreter.arena_bytes, "arena_shapes": sizes}


def _tensor_row(role: str, tensor: dict[str, Any]) -> list[str]:
    sizes = ", ".join("?" if size is None else str(size) for size in tensor["shape"])
    scale = tensor.get("scale") and f"scale {tensor['scale']:g}, zero point {tensor['zero_point']}"
    return [role, tensor["name"], f"{tensor['dtype']}[{sizes}]", scale or ""]


def _as_text(file: str, summary: dict[str, Any]) -> str:
    size, weights = format_bytes(summary["size"]), format_bytes(summary["weight_bytes"])
    lines = [f"{file}: {summary['format']}, {size}, with {weights} of weights"]
    for name, signature in summary["signatures"].items():
        roles = ("input", "output", "state")
        rows = [_tensor_row(role, x) for role in roles for x in signature[f"{role}s"]]
        lines += [f'signature "{name}"', format_table(rows, left=4)]
        if signature.get("arena_bytes") is not None:
            shapes = ", ".join(str(list(shape)) for shape in signature["arena_shapes"].values())
            arena = signature["arena_bytes"]
            lines.append(f"  arena: {arena:,} bytes{shapes and ' for '}{shapes}")
            if small := signature.get("microcontroller_arena_bytes"):
                lines.append(f"  arena on a microcontroller: {small:,} bytes")
        elif "arena_bytes" in signature:
            lines.append("  arena: give the inputs' sizes with --shape to measure it")
    lines.append(f"ops: {', '.join(f'{n} {op}' for op, n in summary['ops'].items()) or 'none'}")
    for key, value in summary["metadata"].items():
        text = json.dumps(value, ensure_ascii=False) if "\n" in value else value
        lines.append(f"{key}: {text[:_LONGEST_VALUE]}{'...' * (len(text) > _LONGEST_VALUE)}")
    if "layers" in summary:
        rows = [
            [
                x["name"],
                " ".join(dict.fromkeys(x["ops"])),
                format_bytes(x["weight_bytes"]) if x["weight_bytes"] else "",
                " ".join(x["tensors"]),
            ]
            for x in summary["layers"]
        ]
        lines.append(format_table([["layer", "ops", "weights", "tensors"], *rows], left=4))
    return "\n".join(lines)
