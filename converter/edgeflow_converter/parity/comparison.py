"""Running a converted model and its source's engine on the same batches."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgeflow_converter.ir import Graph
from edgeflow_converter.parity import metrics
from edgeflow_converter.parity.engines import Arrays, Engine, first_line
from edgeflow_converter.samples import Batch, InputSpec, SampleError
from edgeflow_converter.samples.batch import port_specs
from edgeflow_converter.samples.fitting import as_real, with_dtype


class SourceRefusal(SampleError):
    """The source's engine could not run a batch."""


@dataclass(frozen=True)
class Run:
    """A batch with what the model's state was before it, and each row's error if rows have one."""

    feeds: Arrays
    state: Arrays
    error: float
    row_errors: np.ndarray | None


@dataclass
class Comparison:
    """One signature of the model, beside the same one of the source."""

    interpreter: Any
    engine: Engine
    graph: Graph
    signature: str
    tallies: list[metrics.Tally] = field(default_factory=list)
    samples: int = 0
    worst: Run | None = None

    def __post_init__(self) -> None:
        self.ports = self.interpreter.signatures[self.signature]
        inputs = port_specs(self.graph.input_ports, self.graph.inputs)
        self.outputs = port_specs(self.graph.output_ports, self.graph.outputs)
        # Data has the source's types, and the model's shapes, which may have been pinned.
        self.inputs = [
            InputSpec(x.name, x.dtype, tuple(own.shape), x.scale, x.zero_point)
            for x, own in zip(inputs, self.ports.inputs, strict=True)
        ]

    def for_model(self, feeds: Arrays) -> Arrays:
        return {
            own.name: feeds[x.name]
            if x.dtype == own.dtype
            else with_dtype(as_real(feeds[x.name], x), own)
            for x, own in zip(self.inputs, self.ports.inputs, strict=True)
        }

    def expected(self, feeds: Arrays) -> list[np.ndarray]:
        try:
            results = self.engine.run(self.signature, feeds)
            return [as_real(np.asarray(results[y.name]), y) for y in self.outputs]
        except Exception as error:  # the engines have no common base class for their errors
            reason = f"{self.engine.name} cannot run the source on this data: {first_line(error)}"
            raise SourceRefusal(reason) from None

    def add(self, batches: Iterable[Batch]) -> None:
        class_names = json.loads(self.interpreter.metadata.get("labels", "[]"))
        self.tallies = self.tallies or [metrics.Tally(y.name, self.signature) for y in self.outputs]
        for batch in batches:
            state = self.interpreter.get_state()
            results = self.interpreter.run(self.for_model(batch.feeds), self.signature)
            got = [as_real(results[y.name], y) for y in self.ports.outputs]
            pairs = [
                (batch.without_padding(a), batch.without_padding(b))
                for a, b in zip(got, self.expected(batch.feeds), strict=True)
            ]
            labels = (
                None if batch.labels is None else metrics.class_numbers(batch.labels, class_names)
            )
            for tally, pair in zip(self.tallies, pairs, strict=True):
                tally.add(*pair, labels)
            self.samples += batch.count
            error = max((metrics.relative_error(*pair) for pair in pairs), default=0.0)
            if self.worst is None or error > self.worst.error:
                self.worst = Run(batch.feeds, state, error, _row_errors(pairs, batch.count))


def _row_errors(pairs: Sequence[tuple[np.ndarray, np.ndarray]], count: int) -> np.ndarray | None:
    if not pairs or not all(a.shape == b.shape and a.shape[:1] == (count,) for a, b in pairs):
        return None
    return np.array(
        [max(metrics.relative_error(a[i], b[i]) for a, b in pairs) for i in range(count)]
    )
