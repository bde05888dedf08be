"""LiteRT, as the reference for TFLite sources."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.ir import Program

TfliteSource: TypeAlias = str | os.PathLike[str] | bytes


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

    def __init__(self, source: TfliteSource, program: Program, **options: int) -> None:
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

    def tensors(self, signature: str) -> Arrays:
        """Those of a signature's subgraph, after a run. A name that several share tells nothing."""
        subgraph = self.runners[signature]._subgraph_index if self.runners else 0
        details = self.interpreter.get_tensor_details(subgraph)
        uses = Counter(detail["name"] for detail in details)
        found = {}
        for detail in details:
            try:
                if uses[detail["name"]] == 1:
                    found[detail["name"]] = self.interpreter.get_tensor(detail["index"], subgraph)
            except ValueError:  # a resource, or scratch that was never allocated
                continue
        return found


def litert_engine(source: TfliteSource, program: Program) -> Engine:
    import ai_edge_litert

    model = LiteRT(source, program)

    def run(signature: str, feeds: Arrays) -> Arrays:
        return model.run(signature, feeds)

    def reset() -> None:
        nonlocal model
        if any(graph.states for graph in program.signatures.values()):
            model = LiteRT(source, program)

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        keeping = LiteRT(source, program, experimental_preserve_all_tensors=True)
        outputs = keeping.run(signature, feeds)
        return keeping.tensors(signature) | outputs

    name = f"LiteRT {getattr(ai_edge_litert, '__version__', '')}".strip()
    return Engine(name, run, intermediates, reset)
