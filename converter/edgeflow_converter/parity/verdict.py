"""Judging one comparison: its outputs' errors, and whether rounding explains those that miss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from edgeflow_converter.agreement import OutputParity
from edgeflow_converter.ir import Program
from edgeflow_converter.parity.clock import Clock
from edgeflow_converter.parity.comparison import Comparison
from edgeflow_converter.parity.expected_loss import with_loss_explained
from edgeflow_converter.parity.inspection import Inspection
from edgeflow_converter.parity.stability import Departure, first_departure

_MOST_SECONDS_ON_LAYERS = 300.0


@dataclass(frozen=True)
class Verdict:
    comparison: Comparison
    outputs: list[OutputParity]
    # Outputs miss their tolerance although every layer agrees.
    unstable: bool = False
    departure: Departure | None = None
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return all(y.passed for y in self.outputs)


def judge(
    comparison: Comparison,
    source: Program,
    converted: Callable[[], Program],
    least_error: float = 0.0,
) -> Verdict:
    """`converted` reads the file's graphs. A layer may err by `least_error` in any case."""
    verdict = Verdict(comparison, comparison.results())
    if comparison.provenance.mode is not None:
        return replace(verdict, outputs=with_loss_explained(comparison, source, verdict.outputs))
    if verdict.passed or comparison.worst is None:
        return verdict
    graph = converted().signatures[comparison.signature]
    try:
        inspection = Inspection(comparison, comparison.worst, graph)
        departure = first_departure(inspection, Clock(_MOST_SECONDS_ON_LAYERS), least_error)
    except (MemoryError, TimeoutError) as error:
        reason = "there is not enough memory" if isinstance(error, MemoryError) else error
        return replace(verdict, notes=(f"the layers could not be checked one by one: {reason}",))
    if departure is not None:
        return replace(verdict, departure=departure)
    outputs = [
        y if bound.is_given else replace(y, passed=True)
        for y, bound in zip(verdict.outputs, comparison.bounds, strict=True)
    ]
    return replace(verdict, outputs=outputs, unstable=True)
