"""The server's counters, in Prometheus's text format."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from edgeflow.serving.models import ServedModel
from edgeflow.serving.scheduler import Scheduler

CONTENT_TYPE = "text/plain; version=0.0.4"
_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_FAMILIES = {
    "requests_total": ("counter", "Inference requests, by HTTP status."),
    "request_seconds": ("histogram", "From a successful request's headers to its reply."),
    "runs_total": ("counter", "Runs of an interpreter."),
    "requests_run_total": ("counter", "Requests in those runs."),
    "queue_length": ("gauge", "Requests that wait for an interpreter."),
    "model_version": ("gauge", "The version being served."),
    "reloads_total": ("counter", "Changes of the model's file, by result."),
}


@dataclass
class Endpoint:
    """A model with its scheduler, and the record of its requests."""

    model: ServedModel
    scheduler: Scheduler
    statuses: Counter[int] = field(default_factory=Counter)
    buckets: list[int] = field(default_factory=lambda: [0] * (len(_BOUNDS) + 1))
    seconds: float = 0.0

    def record(self, status: int, seconds: float) -> None:
        self.statuses[status] += 1
        if status == 200:
            self.buckets[bisect.bisect_left(_BOUNDS, seconds)] += 1
            self.seconds += seconds

    def samples(self) -> Iterator[tuple[str, str, str, float | str]]:
        """Each one's family, suffix, further labels and value."""
        for status, count in sorted(self.statuses.items()):
            yield "requests_total", "", f',status="{status}"', count
        for bound, count in zip(
            (*_BOUNDS, "+Inf"), itertools.accumulate(self.buckets), strict=True
        ):
            yield "request_seconds", "_bucket", f',le="{bound}"', count
        yield "request_seconds", "_sum", "", self.seconds
        yield "request_seconds", "_count", "", sum(self.buckets)
        yield "runs_total", "", "", self.scheduler.runs
        yield "requests_run_total", "", "", self.scheduler.jobs_run
        yield "queue_length", "", "", self.scheduler.waiting
        yield "model_version", "", "", self.model.version.number
        for result, count in self.model.reloads.items():
            yield "reloads_total", "", f',result="{result}"', count


def exposition(endpoints: Mapping[str, Endpoint]) -> str:
    lines = {
        family: [f"# HELP edgeflow_{family} {text}", f"# TYPE edgeflow_{family} {kind}"]
        for family, (kind, text) in _FAMILIES.items()
    }
    for name, endpoint in endpoints.items():
        quoted = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        for family, suffix, labels, value in endpoint.samples():
            lines[family].append(f'edgeflow_{family}{suffix}{{model="{quoted}"{labels}}} {value}')
    return "".join(f"{line}\n" for group in lines.values() for line in group)
