"""Comparing a pipeline with its source, from the photo, the text or the sound to the answer."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from edgeflow_converter.agreement import OutputParity, whole_answers
from edgeflow_converter.agreement.whole_answers import Gap
from edgeflow_converter.importers.engine import Engine, first_line
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.ir.task import Answer, PipelineEntry
from edgeflow_converter.ir.transcription import WhisperDecoding
from edgeflow_converter.parity.report import Report
from edgeflow_converter.parity.tolerances import OTHER_OUTPUTS, TOLERANCES
from edgeflow_converter.pipelines.feeding import Feeder
from edgeflow_converter.samples import SampleError
from edgeflow_converter.samples.made_up import made_up_noise, made_up_samples
from edgeflow_converter.samples.raw import Raw, raw_samples
from edgeflow_runtime import Pipeline

OUTPUT_NAME = "answer"
# Image libraries resize with different roundings, by one level of 255 here and there.
_LEAST_TOLERANCE = 0.01
# Scores of quantized models are compared as probabilities, which move further than their logits.
_SOFTMAX_GAIN = 4
# Each sample is run twice more, and a few dozen show a wrong step as well as thousands do.
_MOST_SAMPLES = 32


def _default_tolerance(answer: Answer, provenance: Provenance) -> float:
    of_mode = provenance.max_error or TOLERANCES[provenance.mode or "float32"]
    gain = _SOFTMAX_GAIN if answer in (Answer.CLASSES, Answer.DETECTIONS) else 1
    return max(_LEAST_TOLERANCE, gain * of_mode)


def with_answer(report: Report, answer: OutputParity) -> Report:
    """The report on the network, with a further row. Right steps cannot vouch for the network."""
    outputs = (*report.outputs, answer)
    if answer.passed:
        return replace(report, outputs=outputs if report.outputs else ())
    notes = report.notes
    if report.passed:
        notes += ("the network agrees with its source, so the steps around it are at fault",)
    return replace(report, status="failed", outputs=outputs, notes=notes)


class WholeWay:
    """Prepares the network's data, and compares the first samples' answers as they pass."""

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        entry: PipelineEntry,
        provenance: Provenance,
        feeder: Feeder,
        engine: Engine,
        source: Program,
    ) -> None:
        self._entry, self._provenance = entry, provenance
        self._feeder, self._engine = feeder, engine
        self._threshold = getattr(source.task and source.task.after, "threshold", 0.0)
        self._transcriber = Pipeline(model) if entry.answer is Answer.TRANSCRIPT else None
        self._gaps: list[tuple[Gap, str]] = []
        self._compares = engine.answer is not None and not provenance.changed_steps
        self.unchecked: list[str] = []
        if engine.answer is not None and provenance.changed_steps:
            self.unchecked.append(
                "the steps around the network are not compared with the source's, since the "
                f"conversion changed {', '.join(provenance.changed_steps)}"
            )

    def network_data(self, data: object) -> object:
        transcription = self._entry.transcription
        if data is None and transcription and isinstance(transcription.decoding, WhisperDecoding):
            # Random tokens after random features would be nothing like what its decoder reads.
            return self._feeder.batches([made_up_noise()])
        samples, data = raw_samples(data, self._entry.medium)
        return data if samples is None else self._feeder.batches(self._watching(samples))

    def finish(self, tolerances: Mapping[str, float]) -> OutputParity | None:
        """If no photo or text came by, made-up ones are compared."""
        if not self._compares:
            return None
        for raw in () if self._gaps else made_up_samples(self._entry.medium):
            self._gaps.append((self._gap(raw), raw.name))
        if not self._gaps:
            self.unchecked.append("the steps around the network need a recording (--inputs)")
            return None
        usual = _default_tolerance(self._entry.answer, self._provenance)
        others = max(usual, tolerances.get(OTHER_OUTPUTS, 0.0))
        return self._result(tolerances.get(OUTPUT_NAME, others))

    def _watching(self, samples: Iterable[Raw]) -> Iterator[Raw]:
        for raw in samples:
            if self._compares and len(self._gaps) < _MOST_SAMPLES:
                self._gaps.append((self._gap(raw), raw.name))
            yield raw

    def _result(self, tolerance: float) -> OutputParity:
        """Quantization hurts some samples more than others, so there their mean is what counts."""
        errors = np.nan_to_num([gap.error for gap, _ in self._gaps], nan=math.inf, posinf=math.inf)
        worst, name = self._gaps[int(errors.argmax())]
        error = float(errors.mean() if self._provenance.mode else errors.max())
        passed = error <= tolerance
        cause = worst.cause or f"is off by {worst.error:.1e}"
        return OutputParity(
            name=OUTPUT_NAME,
            signature=self._entry.signature,
            passed=passed,
            largest_error=max(gap.largest for gap, _ in self._gaps),
            relative_error=error,
            range=0.0,
            fault="" if passed else f"{cause}, for {name}",
            error_to_variation=error,
            tolerance=tolerance,
        )

    def _gap(self, raw: Raw) -> Gap:
        assert self._engine.answer is not None
        try:
            expected = self._engine.answer(raw.sample)
        except Exception as error:  # the engines have no common base class for their errors
            reason = f"{self._engine.name} cannot take it: {first_line(error)}"
            raise SampleError(f"{raw.name}: {reason}") from None
        if isinstance(expected, str):
            assert self._transcriber is not None and isinstance(raw.sample, tuple)
            sound, rate = raw.sample
            return whole_answers.gap_of_texts(
                str(self._transcriber(sound, sample_rate=rate)), expected
            )
        got = self._feeder.run(raw, self._entry.signature)
        if self._entry.answer is Answer.DETECTIONS:
            return whole_answers.gap_of_detections(got, expected, self._threshold)
        if self._entry.answer is Answer.CLASSES:
            # A lone score near 0 is "surely not", however many times larger the other side's is.
            return whole_answers.gap_of_values(got["scores"], expected["scores"], least_norm=0.1)
        return whole_answers.gap_of_values(got["values"], expected["values"])
