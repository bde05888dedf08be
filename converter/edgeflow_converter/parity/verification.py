"""`verify`: choosing the reference and the data, and putting the report together."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.downloads import convertible_source, local_source
from edgeflow_converter.importers.engine import Engine
from edgeflow_converter.importers.formats import is_language_folder
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.task import network_signatures
from edgeflow_converter.parity import made_up, tracing, whole_way
from edgeflow_converter.parity.advice import Situation
from edgeflow_converter.parity.clock import Clock
from edgeflow_converter.parity.comparison import Comparison
from edgeflow_converter.parity.language import LanguageVerification
from edgeflow_converter.parity.report import Report
from edgeflow_converter.parity.sources import imported_like, source_graph, with_states
from edgeflow_converter.parity.tensors import known_signature
from edgeflow_converter.parity.tolerances import (
    Tolerance,
    given_tolerances,
    output_bounds,
    precision_of,
)
from edgeflow_converter.parity.verdict import Verdict, judge
from edgeflow_converter.parity.whole_way import WholeWay
from edgeflow_converter.pipelines.feeding import Feeder, with_stored_scaling
from edgeflow_converter.samples import Batch, Files, SampleError, batches, by_signature
from edgeflow_converter.serialization import read_pipeline, read_program, read_provenance
from edgeflow_runtime import Interpreter

_TRACE_SECONDS = 60.0
_BATCH_SIZE = 16

Progress = Callable[[int], None] | None


def verify(
    source: object,
    model: str | os.PathLike[str] | bytes,
    inputs: object = None,
    *,
    trace: bool = False,
    report: str | os.PathLike[str] | None = None,
    trace_seconds: float | None = None,
    **options: Any,
) -> Report:
    """Compares a .eflow file with its source, on `inputs` or else on seeded noise.

    A failure is traced to its layer, for at most `trace_seconds`. `trace` lists the layers in any
    case, as does `report`, the path of a page to write. `options` are `Verification`'s.
    """
    return verification_of(source, model, inputs, **options).traced(trace, report, trace_seconds)


def verification_of(
    source: object, model: str | os.PathLike[str] | bytes, inputs: object = None, **options: Any
) -> AnyVerification:
    """A language model is compared on text, and any other model on its inputs."""
    folder = convertible_source(source)
    if not is_language_folder(folder):
        return Verification(source, model, inputs, **options)
    names = (
        options.pop("source_name", None) or _name_of(source, "the source"),
        options.pop("model_name", None) or _name_of(model, "the model"),
        "a built-in passage" if inputs is None else _name_of(inputs, "the given text"),
    )
    options.pop("trainable", None)  # it only chooses among advice that does not apply here
    return LanguageVerification(folder, model, inputs, names=names, **options)


class Verification:
    """The verdict, in `report`. The search for a cause is slower, so it is a step of its own.

    `inputs` may also be a dict from signatures' names to their data. `engine` and the names stand
    in for the usual ones, and `trainable` says that the user can train the source with edgeflow.
    `progress` is told of each batch's samples.
    """

    def __init__(
        self,
        source: object,
        model: str | os.PathLike[str] | bytes,
        inputs: object = None,
        *,
        labels: ArrayLike | None = None,
        signature: str | None = None,
        tolerance: Tolerance = None,
        engine: Engine | None = None,
        trainable: bool = False,
        source_name: str | None = None,
        model_name: str | None = None,
        progress: Progress = None,
    ) -> None:
        if labels is not None and inputs is None:
            raise SampleError("labels need the inputs that they belong to")
        names = (
            source_name or _name_of(source, "the source"),
            model_name or _name_of(model, "the model"),
        )
        # Where the file is. A caller that moves it before tracing says so here.
        self.model = local_source(model)
        self._converted = cache(lambda: read_program(self.model))
        self._trainable = trainable
        interpreter, provenance = Interpreter(self.model), read_provenance(self.model)
        outputs = [y.name for each in interpreter.signatures.values() for y in each.outputs]
        entry = read_pipeline(self.model)
        outputs += [whole_way.OUTPUT_NAME] if entry else []
        given = given_tolerances(tolerance, dict.fromkeys(outputs))
        imported = imported_like(source, interpreter)
        if engine is not None:
            imported = replace(imported, open_engine=lambda: engine)
        imported = with_states(imported, provenance.state_pairs)
        self._source, reference = imported.program, imported.open_engine()

        steps = None
        if entry and not provenance.scaling.for_images:
            feeder = Feeder.of_file(self.model, interpreter, entry)
            steps = WholeWay(self.model, entry, provenance, feeder, reference, self._source)
        prepared = steps.network_data(inputs) if steps else inputs
        prepared = with_stored_scaling(prepared, provenance.scaling)
        data = _data_by_signature(prepared, signature, self._source)
        self._verdicts: list[Verdict] = []
        unchecked, tolerances = list(reference.unchecked), []
        for name in network_signatures(interpreter.signatures, entry):
            graph = source_graph(self._source, interpreter, name)
            bounds = output_bounds(graph, provenance, given)
            tolerances += [bound.tolerance for bound in bounds]
            comparison = Comparison(interpreter, provenance, reference, graph, name, bounds)
            about = f'"{name}" is unverified: ' if len(self._source.signatures) > 1 else ""
            if name not in data:
                unchecked += [] if signature else [f"{about}no data was given for it"]
            elif data[name] is not None:
                self._verdicts.append(
                    self._judged_on_data(comparison, data[name], labels, progress)
                )
            else:
                try:
                    self._verdicts.append(self._judged_on_noise(comparison))
                except made_up.Unverifiable as reason:
                    unchecked.append(f"{about}{reason}; give real samples (--inputs)")

        whole = steps.finish(given) if steps else None
        unchecked += steps.unchecked if steps else []
        blank = Report(
            "unverified",
            *names,
            mode=provenance.mode or precision_of(self._source),
            tolerance=max(tolerances, default=0.0),
            reference=reference.name,
            data="noise" if inputs is None else _name_of(inputs, "the given data"),
            float_layers=provenance.float_layers,
            notes=tuple(unchecked),
            unchecked=tuple(unchecked),
        )
        self.report = _with_verdicts(blank, self._verdicts)
        if whole:
            self.report = whole_way.with_answer(self.report, whole)
        if labels is not None and all(y.accuracy_before is None for y in self.report.outputs):
            raise SampleError(
                "the labels fit no output: give each sample's class as a number, a one-hot row, "
                "or one of the class names that the model stores"
            )

    def _judged_on_data(
        self, comparison: Comparison, data: object, labels: ArrayLike | None, progress: Progress
    ) -> Verdict:
        given = batches(data, comparison.inputs, labels=labels, batch_size=_BATCH_SIZE, finite=True)
        comparison.run(_counted(given, progress))
        return judge(comparison, self._source, self._converted)

    def _judged_on_noise(self, blank: Comparison) -> Verdict:
        """The figures are those of ordinary noise, unless only large values show a fault."""
        verdict = judge(made_up.compared_on_noise(blank), self._source, self._converted)
        large = made_up.compared_on_large_values(verdict.comparison) if verdict.passed else None
        if large is None:
            return verdict
        on_large = judge(large, self._source, self._converted, made_up.LARGE_VALUES_TOLERANCE)
        if on_large.departure is None:
            return verdict
        return replace(on_large, notes=("it agrees on noise up to 1, but not on larger values",))

    def traced(
        self,
        always: bool = False,
        page: str | os.PathLike[str] | None = None,
        seconds: float | None = None,
        progress: Progress = None,
    ) -> Report:
        """The report with its layers and advice, if it failed or they are asked for.

        `progress` is told of each operation that is evaluated.
        """
        report = self.report
        if self._verdicts and (always or page or not report.passed):
            try:
                report = self._with_trace(
                    Clock(_TRACE_SECONDS if seconds is None else seconds, progress)
                )
            except (MemoryError, OperandError, TimeoutError) as error:  # the verdict stands
                reason = "there is not enough memory" if isinstance(error, MemoryError) else error
                note = f"the layers could not be traced: {reason}"
                report = replace(report, notes=(*report.notes, note))
        if page:
            from edgeflow_converter.parity.page import write_page

            write_page(report, page)
        return report

    def _with_trace(self, clock: Clock) -> Report:
        def badness(verdict: Verdict) -> tuple[bool, float]:
            errors = (y.error_to_variation for y in verdict.outputs)
            return not verdict.passed, max(errors, default=0.0)

        verdict = max(self._verdicts, key=badness)
        situation = Situation(self.report.mode, verdict, self._trainable)
        converted = self._converted().signatures[verdict.comparison.signature]
        found = tracing.trace(situation, converted, clock)
        return replace(
            self.report,
            layers=found.layers,
            culprit=found.culprit,
            advice=found.advice,
            notes=(*self.report.notes, *found.notes),
        )


AnyVerification: TypeAlias = Verification | LanguageVerification


def _name_of(item: object, otherwise: str) -> str:
    if isinstance(item, Files):
        return ", ".join(map(str, item.paths))
    return os.fspath(item) if isinstance(item, str | os.PathLike) else otherwise


def _data_by_signature(
    inputs: object, signature: str | None, program: Program
) -> Mapping[str, object]:
    """None stands for noise."""
    if signature is not None:
        return {known_signature(signature, program.signatures): inputs}
    return dict.fromkeys(program.signatures) if inputs is None else by_signature(inputs, program)


def _counted(given: Iterable[Batch], progress: Progress) -> Iterator[Batch]:
    for batch in given:
        yield batch
        if progress:
            progress(batch.count)


def _with_verdicts(report: Report, verdicts: list[Verdict]) -> Report:
    if not verdicts:
        return report
    outputs = tuple(y for verdict in verdicts for y in verdict.outputs)
    notes = [*report.notes, *(note for verdict in verdicts for note in verdict.notes)]
    unstable = any(verdict.unstable for verdict in verdicts)
    if unstable:
        notes.append(
            f"given the same inputs, every layer agrees with {report.reference} to within "
            "rounding. The source amplifies that rounding, so any two engines may differ this much"
        )
    return replace(
        report,
        status="passed" if all(y.passed for y in outputs) else "failed",
        tolerance=max((y.tolerance for y in outputs), default=report.tolerance),
        samples=sum(verdict.comparison.samples for verdict in verdicts),
        outputs=outputs,
        notes=tuple(notes),
        unstable=unstable,
    )
