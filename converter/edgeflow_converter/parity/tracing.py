"""Looking into the run that went worst: errors, ranges, sizes and times by source layer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter.ir import Graph, Value
from edgeflow_converter.parity import advice, metrics
from edgeflow_converter.parity.attribution import Attribution
from edgeflow_converter.parity.comparison import Comparison, Run
from edgeflow_converter.parity.engines import Arrays, arguments_of
from edgeflow_converter.parity.report import LayerParity
from edgeflow_converter.parity.tensors import (
    Observation,
    by_value,
    labelled_values,
    observe,
)
from edgeflow_converter.parity.weights import changed_weights
from edgeflow_converter.samples.fitting import as_real
from edgeflow_converter.sizes import weight_bytes_by_layer

# Tracing keeps every tensor of a run, about a hundred times the arena for a deep model.
_MOST_ARENA_BYTES = 4 << 20
_TIMED_RUNS = 3


@dataclass(frozen=True)
class Trace:
    layers: tuple[LayerParity, ...]
    culprit: str | None = None
    advice: tuple[str, ...] = ()


def trace(
    comparison: Comparison, run: Run, converted: Graph, mode: str, failed_at: float | None
) -> Trace:
    """`converted` is the file's graph. With the tolerance that was missed, it finds the cause."""
    source, interpreter = comparison.graph, comparison.interpreter
    feeds = _worst_rows(comparison, run)
    own_feeds, by_name = comparison.for_model(feeds), labelled_values(source)
    interpreter.set_state(run.state)
    found, outputs = observe(interpreter, converted, comparison.signature, own_feeds, by_name)
    seen = by_value(by_name, found)
    for value, theirs, ours in zip(
        source.outputs, comparison.outputs, comparison.ports.outputs, strict=False
    ):
        array = outputs[ours.name] if theirs.scale else as_real(outputs[ours.name], ours)
        seen[value] = replace(seen.get(value, Observation(array)), array=array)
    arguments = arguments_of(source, feeds, run.state)
    attribution = Attribution(source, arguments, seen)
    changed = None
    if failed_at is not None and mode == "float32" and (worst := attribution.worst()):
        counts = changed_weights(source, converted, worst.layers)
        worst.layers = tuple(sorted(worst.layers, key=lambda name: -counts[name]))
        changed = counts[worst.layers[0]]
    layers = _with_costs(attribution.rows(), comparison, converted, own_feeds, run.state)
    if failed_at is None:
        return Trace(layers)
    if _import_differs(comparison, attribution, feeds, max(failed_at, run.error / 2)):
        attribution = Attribution(source, arguments, _engine_tensors(comparison, feeds))
        culprit, sentences = advice.importer_fault(attribution, comparison.engine.name)
        return Trace(tuple(attribution.rows()) or layers, culprit, tuple(sentences))
    culprit, sentences = advice.diagnose(attribution, mode, failed_at, changed)
    return Trace(layers, culprit, tuple(sentences))


def _worst_rows(comparison: Comparison, run: Run) -> Arrays:
    """The batch, or as many of its worst rows as there is memory to trace."""
    rows, interpreter = run.row_errors, comparison.interpreter
    separable = rows is not None and all(
        len(x.shape) > 1 and not isinstance(x.shape[0], int) and len(run.feeds[x.name]) == len(rows)
        for x in comparison.inputs
    )
    if rows is None or not separable or comparison.graph.states:
        return run.feeds
    interpreter.run(comparison.for_model(run.feeds), comparison.signature)
    count = max(1, len(rows) * _MOST_ARENA_BYTES // max(interpreter.arena_bytes, 1))
    kept = np.sort(np.argsort(-rows, kind="stable")[:count])
    return {name: array[kept] for name, array in run.feeds.items()}


def _import_differs(
    comparison: Comparison, attribution: Attribution, feeds: Arrays, bound: float
) -> bool:
    """Whether the graph as imported already disagrees with the source's engine."""
    if comparison.graph.states:
        return False
    pairs = zip(comparison.graph.outputs, comparison.outputs, strict=True)
    imported = [as_real(attribution.array_of(value), spec) for value, spec in pairs]
    errors = map(metrics.relative_error, imported, comparison.expected(feeds))
    return max(errors, default=0.0) > bound


def _engine_tensors(comparison: Comparison, feeds: Arrays) -> dict[Value, Observation]:
    read = comparison.engine.intermediates
    try:
        arrays = read(comparison.signature, feeds) if read else {}
    except Exception:  # the verdict stands without them; only the layer's name is lost
        arrays = {}
    found = {name: Observation(np.asarray(array)) for name, array in arrays.items()}
    return by_value(labelled_values(comparison.graph), found)


def _with_costs(
    rows: list[LayerParity], comparison: Comparison, converted: Graph, feeds: Arrays, state: Arrays
) -> tuple[LayerParity, ...]:
    """A layer's weights and time go to the first row that names it."""
    profiles = []
    for _ in range(_TIMED_RUNS):
        comparison.interpreter.set_state(state)
        profiles.append(comparison.interpreter.profile(feeds, comparison.signature))
    seconds: dict[str, float] = defaultdict(float)
    for repeats in zip(*profiles, strict=True):
        seconds[repeats[0].layer] += min(node.seconds for node in repeats)
    sizes = weight_bytes_by_layer([converted])
    return tuple(
        replace(
            row,
            weight_bytes=sum(sizes.pop(name, 0) for name in (row.name, *row.fused)),
            seconds=sum(seconds.pop(name, 0.0) for name in (row.name, *row.fused)),
        )
        for row in rows
    )
