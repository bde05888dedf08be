"""From a SavedModel to a Program, and TensorFlow as its reference."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.importers.worker import Worker, WorkerError
from edgeflow_converter.ir import Graph, Port, Program, Value
from edgeflow_converter.ir.ports import InputShapes

_NO_TENSORFLOW = (
    "it is a TensorFlow SavedModel, which only TensorFlow can read. Install that "
    "(pip install tensorflow), or convert the Keras or TFLite file of the same model"
)


@dataclass(frozen=True)
class Signature:
    """Names in the source's order, and that of the saved function that the signature wraps."""

    inputs: list[str]
    outputs: list[str]
    inputs_without_rank: list[str]
    function: str


def _folder_of(source: str | os.PathLike[str]) -> Path:
    path = Path(source).absolute()
    return path if path.is_dir() else path.parent


def _worker(folder: Path) -> Worker:
    # oneDNN's kernels round differently from one processor to the next.
    environment = {"TF_ENABLE_ONEDNN_OPTS": "0"}
    return Worker(Path(__file__).with_name("worker.py"), folder, environment=environment)


@lru_cache(maxsize=1)
def _lowered(folder: Path, stamps: tuple[object, ...]) -> tuple[bytes, dict[str, Signature]]:
    """Kept while the files' `stamps` stay the same, since verifying imports the source again."""
    with closing(_worker(folder)) as worker:
        worker.reply()
        return worker.ask(("lower",))


def _stamps(folder: Path) -> tuple[object, ...]:
    files = [folder / "saved_model.pb", *sorted(folder.glob("variables/*"))]
    return tuple((file.name, file.stat().st_mtime_ns, file.stat().st_size) for file in files)


def _ordered(
    ports: Sequence[Port], values: Sequence[Value], names: Sequence[str]
) -> tuple[tuple[Port, ...], tuple[Value, ...]]:
    """The values of states stay behind those of the ports."""
    places = {port.name: place for place, port in enumerate(ports)}
    if places.keys() != set(names):
        raise ConversionError(f"TensorFlow's converter made {list(places)} of {list(names)}")
    order = [places[name] for name in names]
    return tuple(ports[i] for i in order), (*(values[i] for i in order), *values[len(ports) :])


def _in_source_order(graph: Graph, signature: Signature) -> Graph:
    input_ports, inputs = _ordered(graph.input_ports, graph.inputs, signature.inputs)
    output_ports, outputs = _ordered(graph.output_ports, graph.outputs, signature.outputs)
    return Graph(inputs, outputs, input_ports, output_ports, graph.states)


def _program(folder: Path, shapes: InputShapes) -> Program:
    from edgeflow_converter.importers.tflite import import_tflite

    if not find_spec("tensorflow"):
        raise ConversionError(_NO_TENSORFLOW)
    content, signatures = _lowered(folder, _stamps(folder))
    for signature in signatures.values():
        if unknown := [name for name in signature.inputs_without_rank if name not in shapes]:
            raise ConversionError(
                f'the input "{unknown[0]}" has no rank. Give its shape with input_shapes or --shape'
            )
    program = import_tflite(content, input_shapes=shapes)
    if lost := signatures.keys() - program.signatures.keys():
        raise ConversionError(f'TensorFlow\'s converter left out the signature "{min(lost)}"')
    graphs = {
        name: _in_source_order(program.signatures[name], signature)
        for name, signature in signatures.items()
    }
    default, *others = signatures
    aliases = tuple(name for name in others if signatures[name] == signatures[default])
    return replace(program, signatures=graphs, aliases=aliases)


def import_saved_model(source: str | os.PathLike[str], input_shapes: InputShapes | None) -> Program:
    """A signature for each of the model's. Variables that one of them changes become state."""
    try:
        return _program(_folder_of(source), input_shapes or {})
    except (ConversionError, WorkerError, OSError) as error:
        raise ConversionError(f"cannot convert {os.fspath(source)}: {error}") from None


def tensorflow_engine(source: str | os.PathLike[str], program: Program) -> Engine:
    worker = _worker(_folder_of(source))
    version = worker.reply()

    def run(signature: str, feeds: Arrays) -> Arrays:
        return dict(worker.ask(("run", signature, feeds)))

    def reset() -> None:
        if any(graph.states for graph in program.signatures.values()):
            worker.ask(("reset",))

    return Engine(f"TensorFlow {version}", run, reset=reset)
