"""What a reader of a task is given, and what it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.importers.pretrained.repository import Repository
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.ports import InputShapes
from edgeflow_converter.ir.task import RawSample, Task


@dataclass(frozen=True)
class Request:
    """A model's folder, and what the user said about it."""

    repository: Repository
    input_shapes: InputShapes | None = None
    # The language that is spoken, for a model that transcribes several.
    language: str | None = None


@dataclass(frozen=True)
class Reading:
    """A model as a program, and its own packages as the reference."""

    program: Program
    open_engine: Callable[[], Engine]

    def with_task(self, task: Task, answer: Callable[[RawSample], Arrays | str]) -> Reading:
        """`answer` takes a sample through the source's own processor."""
        return Reading(
            replace(self.program, task=task), lambda: replace(self.open_engine(), answer=answer)
        )

    def with_note(self, note: str) -> Reading:
        return replace(self, program=replace(self.program, notes=(*self.program.notes, note)))

    def with_labels(self, labels: tuple[str, ...]) -> Reading:
        provenance = replace(self.program.provenance, labels=labels)
        return replace(self, program=replace(self.program, provenance=provenance))

    def without_steps(self, reason: str) -> Reading:
        """Says why the file will have no pipeline, and what it has instead."""
        graph = next(iter(self.program.signatures.values()))
        inputs = ", ".join(port.name for port in graph.input_ports)
        outputs = ", ".join(port.name for port in graph.output_ports)
        return self.with_note(
            f"{reason}, so the network alone is imported: it takes {inputs} and gives {outputs}"
        )
