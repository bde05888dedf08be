"""Telling the loss that quantizing causes from a fault of the same size.

"dynamic" and "int4" have wide tolerances, because some models do lose that much. Both need no data,
so what they cost this very source can be measured: it is quantized again, and set beside its own
float conversion. A file that errs by much more than that has another cause.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from edgeflow_converter.agreement import OutputParity
from edgeflow_converter.importers.engine import Arrays, Engine
from edgeflow_converter.ir import Program
from edgeflow_converter.parity.comparison import Comparison
from edgeflow_converter.passes import finish, fuse
from edgeflow_converter.quantization import Recipe, quantize_program
from edgeflow_converter.quantization.calibration import interpreter_of
from edgeflow_runtime import Interpreter

_MODES_WITHOUT_DATA = ("dynamic", "int4")
# An error that rounding does not explain fails from here on.
_MOST_UNEXPLAINED = 0.04
# Calibration and equalization give another rounding, whose error may be this much larger.
_OTHER_ROUNDING = 1.25


def with_loss_explained(
    comparison: Comparison, program: Program, outputs: list[OutputParity]
) -> list[OutputParity]:
    """`outputs`, but failed where they lose much more than quantizing the source `program` does."""
    mode = comparison.provenance.mode
    doubtful = [
        y.passed and not bound.is_given and y.error_to_variation > _MOST_UNEXPLAINED
        for y, bound in zip(outputs, comparison.bounds, strict=True)
    ]
    if mode not in _MODES_WITHOUT_DATA or not any(doubtful):
        return outputs
    fused = fuse(program)
    in_float = _as_engine(interpreter_of(finish(fused)))
    quantized_again = interpreter_of(quantize_program(fused, Recipe(mode, equalize=False), {}))
    actual = _errors(replace(comparison), comparison)
    usual = _errors(replace(comparison, interpreter=quantized_again, engine=in_float), comparison)
    judged = []
    for y, is_doubtful, error, usual_error in zip(outputs, doubtful, actual, usual, strict=True):
        if is_doubtful and error > math.hypot(_OTHER_ROUNDING * usual_error, _MOST_UNEXPLAINED):
            fault = f'is off by {error:.1e}, of which "{mode}" explains only {usual_error:.1e}'
            y = replace(y, passed=False, fault=fault)
        judged.append(y)
    return judged


def _errors(fresh: Comparison, done: Comparison) -> Iterator[float]:
    fresh.run(done.first_batches)
    return (y.error_to_variation for y in fresh.results())


def _as_engine(interpreter: Interpreter) -> Engine:
    def run(signature: str, feeds: Arrays) -> Arrays:
        return interpreter.run(feeds, signature)

    return Engine("the float conversion", run, reset=interpreter.reset_state)
