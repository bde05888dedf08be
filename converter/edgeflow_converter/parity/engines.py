"""The engines that a converted model is compared with: each source's own, where it can run."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.formats import source_kind
from edgeflow_converter.ir import Array, Graph, Program, evaluate

Arrays: TypeAlias = dict[str, Array]


@dataclass(frozen=True)
class Engine:
    """An independent implementation of a model. Its functions take a signature's name and feeds.

    `run` gives the outputs by name, and keeps any state until `reset`. `intermediates` gives
    as many of the source's named tensors as it can. `caveat` says what it leaves unchecked.
    """

    name: str
    run: Callable[[str, Arrays], Arrays]
    intermediates: Callable[[str, Arrays], Arrays] | None = None
    reset: Callable[[], None] = lambda: None
    caveat: str = ""


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def engine_for(source: Any, program: Program) -> Engine:
    is_file = isinstance(source, str | os.PathLike | bytes)
    if not is_file and type(source).__name__ != "ModelProto":
        return numpy_engine(program)
    is_tflite = is_file and source_kind(source) == "tflite"
    name = "LiteRT" if is_tflite else "ONNX Runtime"
    nodes = (node for graph in program.signatures.values() for node in graph.all_nodes())
    if any(node.primitive is p.random_uniform for node in nodes):
        return numpy_engine(program, f"{name} draws other random numbers")
    try:
        return _litert(source, program) if is_tflite else _onnxruntime(source)
    except ImportError:
        package = "ai-edge-litert" if is_tflite else "onnxruntime"
        return numpy_engine(program, f"{name} is not installed (pip install {package})")
    except Exception as error:  # neither engine has one base class for its errors
        return numpy_engine(program, f"{name} cannot load the source ({first_line(error)})")


def numpy_engine(program: Program, reason: str = "") -> Engine:
    state: Arrays = {}

    def run(signature: str, feeds: Arrays) -> Arrays:
        graph = program.signatures[signature]
        results = evaluate(graph, arguments_of(graph, feeds, state))
        names = [port.name for port in graph.output_ports]
        state.update(zip((x.name for x in graph.states), results[len(names) :], strict=True))
        return dict(zip(names, results, strict=False))

    caveat = (
        reason
        and f"{reason}, so the graph as imported is the reference: the importer is unverified"
    )
    return Engine("the NumPy reference", run, reset=state.clear, caveat=caveat)


def arguments_of(graph: Graph, feeds: Arrays, state: Mapping[str, Array]) -> list[Array]:
    inputs = [feeds[port.name] for port in graph.input_ports]
    return inputs + [state.get(each.name, each.initial) for each in graph.states]


def with_feedback(engine: Engine, program: Program, pairs: Mapping[str, str]) -> Engine:
    """Feeds outputs back to inputs, as `program` does, whose states those pairs became."""
    state: Arrays = {}

    def run(signature: str, feeds: Arrays) -> Arrays:
        held = [x for x in program.signatures[signature].states if x.name in pairs]
        results = engine.run(
            signature, feeds | {x.name: state.get(x.name, x.initial) for x in held}
        )
        state.update({x.name: results[pairs[x.name]] for x in held})
        return results

    def reset() -> None:
        state.clear()
        engine.reset()

    return replace(engine, run=run, reset=reset, intermediates=None)


def onnxruntime_session(source: Any, *, optimize: bool, threads: int = 0, folder: str = "") -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, folder)
    options.add_session_config_entry("session.load_model_format", "ONNX")
    model = source.SerializeToString() if hasattr(source, "SerializeToString") else source
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _session_outputs(session: Any, feeds: Arrays) -> Arrays:
    results = zip(session.get_outputs(), session.run(None, feeds), strict=True)
    return {output.name: array for output, array in results if isinstance(array, np.ndarray)}


def _onnxruntime(source: Any) -> Engine:
    """Unoptimized, so that it computes what the specification says, operator by operator."""
    session = onnxruntime_session(source, optimize=False)

    def intermediates(_: str, feeds: Arrays) -> Arrays:
        import onnx

        model, folder = onnx.ModelProto(), ""
        if isinstance(source, onnx.ModelProto):
            model.CopyFrom(source)
        elif isinstance(source, bytes):
            model.ParseFromString(source)
        else:
            model.ParseFromString(Path(source).read_bytes())
            folder = str(Path(source).absolute().parent)
        present = {"", *(output.name for output in model.graph.output)}
        names = [name for node in model.graph.node for name in node.output if name not in present]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return _session_outputs(onnxruntime_session(model, optimize=False, folder=folder), feeds)

    name = f"ONNX Runtime {sys.modules['onnxruntime'].__version__}"
    return Engine(name, lambda _, feeds: _session_outputs(session, feeds), intermediates)


@contextmanager
def _without_native_logs() -> Iterator[None]:
    """LiteRT announces its delegate on the process's standard error, and has no switch for it."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class LiteRT:
    """A .tflite model in LiteRT, under the names that the importer gave its inputs and outputs."""

    def __init__(self, source: Any, program: Program, **options: Any) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self.program = program
        model = (
            {"model_content": source}
            if isinstance(source, bytes)
            else {"model_path": os.fspath(source)}
        )
        with _without_native_logs():
            self.interpreter = Interpreter(**model, **options)
            self.interpreter.allocate_tensors()
        keys = list(self.interpreter.get_signature_list())
        self.runners = {
            name: self.interpreter.get_signature_runner(name)
            for name in program.signatures
            if len(keys) > 1 and name in keys
        }
        self.inputs = self._indices(self.interpreter.get_input_details(), "input")
        self.outputs = self._indices(self.interpreter.get_output_details(), "output")
        self.shapes: dict[str, tuple[int, ...]] = {}

    def _indices(self, details: list[dict[str, Any]], side: str) -> dict[str, int]:
        """Ports are named after the one signature's keys, else after the tensors."""
        if self.runners:
            return {}
        (graph,) = self.program.signatures.values()
        known = {detail["name"]: detail["index"] for detail in details}
        for key in self.interpreter.get_signature_list():
            keyed = getattr(self.interpreter.get_signature_runner(key), f"get_{side}_details")()
            known |= {name: detail["index"] for name, detail in keyed.items()}
        ports = zip(getattr(graph, f"{side}_ports"), details, strict=True)
        return {port.name: known.get(port.name, detail["index"]) for port, detail in ports}

    def run(self, signature: str, feeds: Arrays) -> Arrays:
        if self.runners:
            with _without_native_logs():
                return dict(self.runners[signature](**feeds))
        if (shapes := {name: x.shape for name, x in feeds.items()}) != self.shapes:
            for name, shape in shapes.items():
                self.interpreter.resize_tensor_input(self.inputs[name], list(shape))
            with _without_native_logs():
                self.interpreter.allocate_tensors()
            self.shapes = shapes
        for name, array in feeds.items():
            self.interpreter.set_tensor(self.inputs[name], array)
        self.interpreter.invoke()
        return {name: self.interpreter.get_tensor(index) for name, index in self.outputs.items()}

    def tensors(self) -> Arrays:
        found = {}
        for detail in self.interpreter.get_tensor_details():
            try:
                found[detail["name"]] = self.interpreter.get_tensor(detail["index"])
            except ValueError:  # a resource, or scratch that was never allocated
                continue
        return found


def _litert(source: Any, program: Program) -> Engine:
    import ai_edge_litert

    models = [LiteRT(source, program)]

    def reset() -> None:
        if any(graph.states for graph in program.signatures.values()):
            models[0] = LiteRT(source, program)

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        keeping = LiteRT(source, program, experimental_preserve_all_tensors=True)
        keeping.run(signature, feeds)
        return keeping.tensors()

    name = f"LiteRT {getattr(ai_edge_litert, '__version__', '')}".strip()
    return Engine(name, lambda *given: models[0].run(*given), intermediates, reset)
