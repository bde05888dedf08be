"""Running a converted model and its source's engine on the same batches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeflow_converter.agreement import OutputParity, Tally, output_traits
from edgeflow_converter.agreement.answers import class_numbers
from edgeflow_converter.agreement.norms import relative_error
from edgeflow_converter.importers.engine import Arrays, Engine, first_line
from edgeflow_converter.ir import Array, Graph
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.parity.tolerances import Bound
from edgeflow_converter.samples import Batch, InputSpec, SampleError
from edgeflow_converter.samples.batch import port_specs
from edgeflow_converter.samples.fitting import as_real, retyped
from edgeflow_runtime import Interpreter

# Looking into a run keeps every tensor of it, about a hundred times the arena for a deep model.
_MOST_ARENA_BYTES = 4 << 20
_BATCHES_KEPT = 4


class SourceRefusal(SampleError):
    """The source's engine could not run a batch."""


@dataclass(frozen=True)
class Run:
    """A batch with what the model's state was before it, and each row's error if rows have one."""

    feeds: Arrays
    state: Arrays
    error: float
    row_errors: Array | None


@dataclass
class Comparison:
    """One signature of the model, beside the same one of the source, on one set of data."""

    interpreter: Interpreter
    provenance: Provenance
    engine: Engine
    graph: Graph
    signature: str
    bounds: Sequence[Bound]
    made_up: bool = False
    samples: int = field(default=0, init=False)
    worst: Run | None = field(default=None, init=False)
    first_batches: list[Batch] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.ports = self.interpreter.signatures[self.signature]
        inputs = port_specs(self.graph.input_ports, self.graph.inputs)
        self.outputs = port_specs(self.graph.output_ports, self.graph.outputs)
        # Data has the source's types, and the model's shapes, which may have been pinned.
        self.inputs = [
            InputSpec(x.name, x.dtype, tuple(own.shape), x.scale, x.zero_point)
            for x, own in zip(inputs, self.ports.inputs, strict=True)
        ]
        lossy = self.provenance.mode is not None
        self.traits = output_traits(self.graph, lossy=lossy, made_up=self.made_up)
        self._tallies = [
            Tally(y.name, self.signature, traits)
            for y, traits in zip(self.outputs, self.traits, strict=True)
        ]

    def for_model(self, feeds: Arrays) -> Arrays:
        pairs = zip(self.inputs, self.ports.inputs, strict=True)
        return {own.name: retyped(feeds[x.name], x, own) for x, own in pairs}

    def reset(self) -> None:
        self.interpreter.reset_state()
        self.engine.reset()

    def expected(self, feeds: Arrays) -> list[Array]:
        try:
            results = self.engine.run(self.signature, feeds)
            return [as_real(np.asarray(results[y.name]), y) for y in self.outputs]
        except Exception as error:  # the engines have no common base class for their errors
            reason = f"{self.engine.name} cannot run the source on this data: {first_line(error)}"
            raise SourceRefusal(reason) from None

    def run(self, batches: Iterable[Batch]) -> None:
        """Both sides start from their initial state."""
        self.reset()
        for batch in batches:
            state = self.interpreter.get_state()
            results = self.interpreter.run(self.for_model(batch.feeds), self.signature)
            got = [as_real(results[y.name], y) for y in self.ports.outputs]
            pairs = [
                (batch.without_padding(ours), batch.without_padding(theirs))
                for ours, theirs in zip(got, self.expected(batch.feeds), strict=True)
            ]
            labels = batch.labels
            if labels is not None:
                labels = class_numbers(labels, self.provenance.labels or ())
            for tally, pair in zip(self._tallies, pairs, strict=True):
                tally.add(*pair, labels)
            self.samples += batch.count
            if len(self.first_batches) < _BATCHES_KEPT:
                self.first_batches.append(batch)
            error = max((relative_error(*pair) for pair in pairs), default=0.0)
            if self.worst is None or error > self.worst.error:
                self.worst = Run(batch.feeds, state, error, _row_errors(pairs, batch.count))

    def results(self) -> list[OutputParity]:
        pairs = zip(self._tallies, self.bounds, strict=True)
        return [tally.result(bound.tolerance) for tally, bound in pairs]

    def worst_rows(self, run: Run) -> Arrays:
        """The run's batch, or as many of its worst rows as there is memory to look into."""
        rows = run.row_errors
        if rows is None or self.graph.states:
            return run.feeds
        for x in self.inputs:
            if (
                len(x.shape) < 2
                or isinstance(x.shape[0], int)
                or len(run.feeds[x.name]) != len(rows)
            ):
                return run.feeds
        self.interpreter.run(self.for_model(run.feeds), self.signature)
        count = max(1, len(rows) * _MOST_ARENA_BYTES // max(self.interpreter.arena_bytes, 1))
        kept = np.sort(np.argsort(-rows, kind="stable")[:count])
        return {name: array[kept] for name, array in run.feeds.items()}


def _row_errors(pairs: Sequence[tuple[Array, Array]], count: int) -> Array | None:
    if not pairs or not all(a.shape == b.shape and a.shape[:1] == (count,) for a, b in pairs):
        return None
    return np.array([max(relative_error(a[i], b[i]) for a, b in pairs) for i in range(count)])
