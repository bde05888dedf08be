"""Looking into the run that went worst: errors, ranges, sizes and times by source layer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from edgeflow_converter.agreement.norms import error_to_variation
from edgeflow_converter.analysis.weight_sizes import weight_bytes_by_layer
from edgeflow_converter.ir import Graph
from edgeflow_converter.parity import advice
from edgeflow_converter.parity.advice import Situation
from edgeflow_converter.parity.attribution import Attribution
from edgeflow_converter.parity.clock import Clock
from edgeflow_converter.parity.inspection import Inspection
from edgeflow_converter.parity.report import LayerParity
from edgeflow_converter.parity.weights import changed_weights

_TIMED_RUNS = 3


@dataclass(frozen=True)
class Trace:
    layers: tuple[LayerParity, ...] = ()
    culprit: str | None = None
    advice: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def trace(situation: Situation, converted: Graph, clock: Clock) -> Trace:
    """`converted` is the file's graph. If the verdict is a failure, this finds the cause."""
    verdict = situation.verdict
    source, run = verdict.comparison.graph, verdict.comparison.worst
    if run is None:
        return Trace()
    inspection = Inspection(verdict.comparison, run, converted)
    attribution = Attribution(source, inspection.model_side, clock)
    changed = None
    if not verdict.passed and situation.mode == "float32" and (worst := attribution.worst()):
        counts = changed_weights(source, converted, worst.layers)
        worst.layers = tuple(sorted(worst.layers, key=lambda name: -counts[name]))
        changed = counts[worst.layers[0]]
    cut_short = f"tracing stopped after {clock.seconds:g} s, so not every effect was measured"
    notes = () if attribution.is_complete else (cut_short,)
    layers = _with_costs(attribution.rows(), inspection)
    if verdict.passed:
        return Trace(layers, notes=notes)
    if _import_differs(situation, inspection, attribution):
        attribution = Attribution(source, inspection.engine_side, clock)
        layers = tuple(attribution.rows()) or layers
        culprit, sentences = advice.importer_fault(situation, attribution)
    else:
        culprit, sentences = advice.diagnose(situation, attribution, changed)
    return Trace(layers, culprit, tuple(sentences), notes)


def _import_differs(situation: Situation, inspection: Inspection, attribution: Attribution) -> bool:
    """Whether the graph as imported already disagrees with the source's engine."""
    verdict, source = situation.verdict, inspection.comparison.graph
    if verdict.departure is not None or verdict.unstable:
        return verdict.departure is not None and verdict.departure.is_in_import
    if source.states:
        return False
    for y, value in zip(verdict.outputs, source.outputs, strict=True):
        imported, theirs = attribution.array_of(value), inspection.engine_side.seen[value].array
        if not y.passed and error_to_variation(imported, theirs) > y.error_to_variation / 2:
            return True
    return False


def _with_costs(rows: list[LayerParity], inspection: Inspection) -> tuple[LayerParity, ...]:
    """A layer's weights and time go to the first row that names it."""
    comparison, profiles = inspection.comparison, []
    for _ in range(_TIMED_RUNS):
        comparison.interpreter.set_state(inspection.run.state)
        feeds = comparison.for_model(inspection.feeds)
        profiles.append(comparison.interpreter.profile(feeds, comparison.signature))
    seconds: dict[str, float] = defaultdict(float)
    for repeats in zip(*profiles, strict=True):
        seconds[repeats[0].layer] += min(node.seconds for node in repeats)
    sizes = weight_bytes_by_layer([inspection.converted])
    return tuple(
        replace(
            row,
            weight_bytes=sum(sizes.pop(name, 0) for name in (row.name, *row.fused)),
            seconds=sum(seconds.pop(name, 0.0) for name in (row.name, *row.fused)),
        )
        for row in rows
    )
