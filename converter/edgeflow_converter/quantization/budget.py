"""`max_error`: measuring a quantized program against the float one."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from edgeflow_converter.agreement import OutputParity, Tally, output_traits
from edgeflow_converter.ir import Program
from edgeflow_converter.passes import finish
from edgeflow_converter.quantization.calibration import (
    Recording,
    Samples,
    interpreter_of,
    reporting_failure,
)
from edgeflow_converter.samples import Batch, input_specs
from edgeflow_converter.samples.fitting import as_real, retyped
from edgeflow_runtime import Interpreter

# Enough to rank the layers. Whether the budget is met is decided on all the data.
_SAMPLES_TO_RANK = 16


def with_margin(budget: float, samples: int) -> float:
    """What to aim for on the calibration data, so that the budget holds on fresh data.

    The ranges were fitted to these very samples, and a few samples measure the error roughly. This
    aims at 80% of the budget with 100 samples, and at 60% with 8.
    """
    return budget / (1.1 + 1.5 / math.sqrt(samples))


class Judge:
    """Measures a program against `source`, the float one, as `verify` would on the same data."""

    def __init__(
        self, source: Program, samples: Samples, expected: Mapping[str, Recording]
    ) -> None:
        self._source, self._samples, self._expected = source, samples, expected
        self.sample_count = min(sum(batch.count for batch in each) for each in expected.values())

    def _outputs(
        self, program: Program, tolerance: float, most_samples: float
    ) -> Iterator[OutputParity]:
        interpreter = interpreter_of(finish(program))
        for name, expected in self._expected.items():
            graph, seen = self._source.signatures[name], 0
            ports = zip(graph.output_ports, output_traits(graph, lossy=True), strict=True)
            tallies = [Tally(port.name, name, traits) for port, traits in ports]
            results = _results(interpreter, self._source, name, self._samples)
            for got, right in zip(results, expected, strict=True):
                for tally in tallies:
                    tally.add(got.feeds[tally.name], right.feeds[tally.name])
                if (seen := seen + got.count) >= most_samples:
                    break
            yield from (tally.result(tolerance) for tally in tallies)

    def error(self, program: Program, most_samples: float = math.inf) -> float:
        outputs = self._outputs(program, math.inf, most_samples)
        return max((y.error_to_variation for y in outputs), default=0.0)

    def rough_error(self, program: Program) -> float:
        return self.error(program, _SAMPLES_TO_RANK)

    def accepts(self, program: Program, tolerance: float) -> bool:
        return all(y.passed for y in self._outputs(program, tolerance, math.inf))


@contextmanager
def judging(source: Program, samples: Samples) -> Iterator[Judge]:
    interpreter = interpreter_of(finish(source))
    with ExitStack() as files:
        expected = {
            name: Recording(
                _results(interpreter, source, name, samples),
                files.enter_context(tempfile.TemporaryFile()),
            )
            for name in samples
        }
        del interpreter
        yield Judge(source, samples, expected)


def _results(
    interpreter: Interpreter, source: Program, name: str, samples: Samples
) -> Iterator[Batch]:
    """The outputs as real numbers. The samples have the types of `source`'s inputs."""
    ports = interpreter.signatures[name]
    inputs = list(zip(input_specs(source.signatures[name]), ports.inputs, strict=True))
    for batch in samples[name]:
        feeds = {own.name: retyped(batch.feeds[x.name], x, own) for x, own in inputs}
        with reporting_failure():
            outputs = interpreter.run(feeds, name)
        real = {y.name: batch.without_padding(as_real(outputs[y.name], y)) for y in ports.outputs}
        yield Batch(real, batch.count)
