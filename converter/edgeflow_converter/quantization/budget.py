"""`max_error`: finding the fewest layers that have to stay in float."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from edgeflow_converter.ir import Array, Program
from edgeflow_converter.parity.metrics import Tally
from edgeflow_converter.passes import finish
from edgeflow_converter.quantization.calibration import (
    Recording,
    Samples,
    interpreter_of,
    reporting_failure,
)
from edgeflow_converter.samples import Batch

# Enough to rank the layers. Whether the budget is met is decided on all the data.
_SAMPLES_TO_RANK = 16


def _real(array: Array, spec: Any) -> Array:
    return (array.astype(np.float32) - spec.zero_point) * spec.scale if spec.scale else array


def _fed(array: Array, spec: Any) -> Array:
    if array.dtype == spec.dtype:
        return array
    return np.clip(np.rint(array / spec.scale) + spec.zero_point, -128, 127).astype(np.int8)


def _results(interpreter: Any, name: str, samples: Samples) -> Iterator[Batch]:
    ports = interpreter.signatures[name]
    for batch in samples[name]:
        with reporting_failure():
            outputs = interpreter.run(
                {x.name: _fed(batch.feeds[x.name], x) for x in ports.inputs}, name
            )
        real = {y.name: batch.without_padding(_real(outputs[y.name], y)) for y in ports.outputs}
        yield Batch(real, batch.count)


class Judge:
    """Measures a program against the float one, as `verify` would on the same data."""

    def __init__(self, samples: Samples, expected: Mapping[str, Recording], budget: float) -> None:
        self._samples, self._expected, self._budget = samples, expected, budget

    def _outputs(self, program: Program, most_samples: float) -> list[Any]:
        interpreter = interpreter_of(finish(program))
        tallies: dict[tuple[str, str], Tally] = {}
        for name, expected in self._expected.items():
            seen = 0
            for got, right in zip(
                _results(interpreter, name, self._samples), expected, strict=True
            ):
                for output, array in got.feeds.items():
                    tally = tallies.setdefault((name, output), Tally(output, name))
                    tally.add(array, right.feeds[output])
                if (seen := seen + got.count) >= most_samples:
                    break
        return [tally.result(self._budget) for tally in tallies.values()]

    def error(self, program: Program, most_samples: float = np.inf) -> float:
        return float(
            max((y.relative_error for y in self._outputs(program, most_samples)), default=0)
        )

    def rough_error(self, program: Program) -> float:
        return self.error(program, _SAMPLES_TO_RANK)

    def accepts(self, program: Program) -> bool:
        return all(output.passed for output in self._outputs(program, np.inf))


@contextmanager
def judging(program: Program, samples: Samples, budget: float) -> Iterator[Judge]:
    interpreter = interpreter_of(finish(program))
    with ExitStack() as files:
        expected = {
            name: Recording(
                _results(interpreter, name, samples), files.enter_context(tempfile.TemporaryFile())
            )
            for name in samples
        }
        del interpreter
        yield Judge(samples, expected, budget)


def fewest_exceptions(
    count: int, harm: Callable[[int], float], suffices: Callable[[frozenset[int]], bool]
) -> frozenset[int] | None:
    """A set of the numbers below `count` that `suffices`, and would not without any one of them.

    The most harmful are tried first. None if even all of them do not suffice.
    """
    if suffices(frozenset()):
        return frozenset()
    if not suffices(frozenset(range(count))):
        return None
    ranked = sorted(range(count), key=lambda index: -harm(index))
    too_few, enough = 0, count
    while enough - too_few > 1:
        middle = min(2 * too_few + 1, (too_few + enough) // 2)
        too_few, enough = (
            (too_few, middle) if suffices(frozenset(ranked[:middle])) else (middle, enough)
        )
    kept = frozenset(ranked[:enough])
    for index in reversed(ranked[: enough - 1]):
        if suffices(kept - {index}):
            kept -= {index}
    return kept
