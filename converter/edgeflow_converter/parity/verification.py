"""`verify`: choosing the reference, the data and the tolerance, and giving the verdict."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.downloads import local_source
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Program
from edgeflow_converter.parity import tracing
from edgeflow_converter.parity.comparison import Comparison, SourceRefusal
from edgeflow_converter.parity.engines import Engine, engine_for, with_feedback
from edgeflow_converter.parity.report import Report
from edgeflow_converter.parity.sources import source_graph, source_program, state_pairs
from edgeflow_converter.parity.tensors import known_signature
from edgeflow_converter.samples import Batch, Files, SampleError, batches, by_signature
from edgeflow_converter.samples.noise import noise_candidates
from edgeflow_converter.serialization import read_program

# Bounds on each output's relative error. "quantized" is a source that came quantized: there two
# right engines differ, since one tie rounded the other way moves every later layer by a step.
TOLERANCES = {
    "float32": 3e-4,
    "float16": 1e-2,
    "dynamic": 0.1,
    "int8": 0.05,
    "int4": 0.3,
    "quantized": 0.15,
}
_BATCH_SIZE = 16
_GIVE_INPUTS = "give real samples (--inputs)"


def verify(
    source: Any,
    model: str | os.PathLike[str] | bytes,
    inputs: Any = None,
    *,
    labels: Any = None,
    signature: str | None = None,
    tolerance: float | None = None,
    trace: bool = False,
    report: str | os.PathLike[str] | None = None,
    engine: Engine | None = None,
    source_name: str | None = None,
    model_name: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Report:
    """Compares a .eflow file with its source, on `inputs` or else on seeded noise.

    `inputs` may also be a dict from signatures' names to their data. A failure is traced to its
    layer; `trace` lists the layers in any case, as does `report`, the path of a page to write.
    `engine` and the names stand in for the usual ones; `progress` is told of each batch's samples.
    """
    from edgeflow_runtime import Interpreter

    if tolerance is not None and not tolerance >= 0:
        raise SampleError(f"the tolerance must be 0 or more, not {tolerance}")
    if labels is not None and inputs is None:
        raise SampleError("labels need the inputs that they belong to")
    source_name = source_name or _name_of(source, "the source")
    model_name = model_name or _name_of(model, "the model")
    source, model = local_source(source), local_source(model)
    interpreter = Interpreter(model)
    program = source_program(source, interpreter)
    engine = engine or engine_for(source, program)
    if pairs := state_pairs(interpreter):
        engine = with_feedback(engine, program, pairs)
    mode = interpreter.metadata.get("quantize") or _precision_of(program)
    if tolerance is None:
        usual = TOLERANCES.get(mode, TOLERANCES["int8"])
        tolerance = float(interpreter.metadata.get("max_error", usual))
    result = Report(
        status="unverified",
        source=source_name,
        model=model_name,
        mode=mode,
        tolerance=tolerance,
        reference=engine.name,
        data="noise" if inputs is None else _name_of(inputs, "the given data"),
        float_layers=tuple(json.loads(interpreter.metadata.get("float_layers", "[]"))),
    )
    comparisons, notes = [], [engine.caveat] if engine.caveat else []
    data = _data_by_signature(inputs, signature, program)
    for each in interpreter.signatures:
        comparison = Comparison(interpreter, engine, source_graph(program, interpreter, each), each)
        about = f'"{each}" is unverified: ' if len(interpreter.signatures) > 1 else ""
        if each not in data:
            notes += [] if signature else [f"{about}no data was given for it"]
        elif data[each] is not None:
            _reset(comparison)
            given = batches(
                data[each], comparison.inputs, labels=labels, batch_size=_BATCH_SIZE, finite=True
            )
            comparison.add(_counted(given, progress))
            comparisons.append(comparison)
        elif reason := _compare_on_noise(comparison, mode):
            notes.append(f"{about}{reason}; {_GIVE_INPUTS}")
        else:
            comparisons.append(comparison)
    result = _judged(replace(result, notes=tuple(notes)), comparisons)
    if labels is not None and all(y.accuracy_before is None for y in result.outputs):
        raise SampleError(
            "the labels fit no output: give each sample's class as a number, a one-hot row, "
            "or one of the class names that the model stores"
        )
    if comparisons and (trace or report or not result.passed):
        result = _traced(result, comparisons, read_program(model))
    if report:
        from edgeflow_converter.parity.page import write_page

        write_page(result, report)
    return result


def _name_of(item: Any, otherwise: str) -> str:
    if isinstance(item, Files):
        return ", ".join(map(str, item.paths))
    return os.fspath(item) if isinstance(item, str | os.PathLike) else otherwise


def _precision_of(program: Program) -> str:
    """The coarsest arithmetic in the source."""
    nodes = [node for graph in program.signatures.values() for node in graph.all_nodes()]
    if any(node.primitive in (p.quantize, p.dequantize) for node in nodes):
        return "quantized"
    halves = any(y.dtype == np.float16 for node in nodes for y in node.outputs)
    return "float16" if halves else "float32"


def _data_by_signature(inputs: Any, signature: str | None, program: Program) -> Mapping[str, Any]:
    """None stands for noise."""
    if signature is not None:
        return {known_signature(signature, program.signatures): inputs}
    return dict.fromkeys(program.signatures) if inputs is None else by_signature(inputs, program)


def _reset(comparison: Comparison) -> None:
    comparison.interpreter.reset_state()
    comparison.engine.reset()


def _counted(given: Iterable[Batch], progress: Callable[[int], None] | None) -> Iterator[Batch]:
    for batch in given:
        yield batch
        if progress:
            progress(batch.count)


def _compare_on_noise(comparison: Comparison, mode: str) -> str | None:
    """None, or why noise says nothing about this model."""
    from edgeflow_runtime import Error

    if mode == "int8":
        return "noise lies outside the ranges that the model was calibrated for"
    reason = None
    for noise in noise_candidates(comparison.graph, comparison.inputs):
        _reset(comparison)
        try:
            outputs = comparison.expected(noise[0].feeds)
            if any(y.dtype.kind == "f" and np.isnan(y).any() for y in outputs):
                reason = reason or "the source gives NaN for noise"
            elif noise[0].feeds and not any(y.any() for y in outputs):
                reason = reason or "the source gives nothing but zeros for noise"
            else:
                _reset(comparison)
                comparison.tallies, comparison.samples, comparison.worst = [], 0, None
                comparison.add(noise)
                return None
        except (SourceRefusal, Error) as error:
            reason = reason or f"noise is not a valid input ({error})"
    return reason


def _judged(result: Report, comparisons: list[Comparison]) -> Report:
    if not comparisons:
        return result
    outputs = tuple(tally.result(result.tolerance) for x in comparisons for tally in x.tallies)
    return replace(
        result,
        status="passed" if all(y.passed for y in outputs) else "failed",
        samples=sum(x.samples for x in comparisons),
        outputs=outputs,
    )


def _traced(result: Report, comparisons: list[Comparison], converted: Program) -> Report:
    worst = max(result.outputs, key=lambda y: (not y.passed, y.relative_error), default=None)
    comparison = next((x for x in comparisons if worst and x.signature == worst.signature), None)
    if comparison is None or comparison.worst is None:
        return result
    graph = converted.signatures[comparison.signature]
    missed = None if result.passed else result.tolerance
    try:
        found = tracing.trace(comparison, comparison.worst, graph, result.mode, missed)
    except (MemoryError, OperandError) as error:  # the verdict stands without its cause
        reason = "there is not enough memory" if isinstance(error, MemoryError) else error
        return replace(result, notes=(*result.notes, f"the layers could not be traced: {reason}"))
    return replace(result, layers=found.layers, culprit=found.culprit, advice=found.advice)
