"""`edgeflow run` for a file that holds a whole task."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np

from edgeflow.cli.results import CLASSES_SHOWN, Ranking, Results, described, rounded
from edgeflow.cli.terminal import array_text, progress, say, say_json, warn
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir import Array
from edgeflow_converter.ir.task import Answer, Medium, PipelineEntry
from edgeflow_converter.samples import Batch, SampleError
from edgeflow_runtime import InputError, Interpreter, Model, Pipeline

if TYPE_CHECKING:
    from edgeflow_converter.samples.raw import Raw
    from edgeflow_runtime.pipeline import Result

_Detection: TypeAlias = tuple[str, float, tuple[float, float, float, float]]


@dataclass(frozen=True)
class Request:
    """The command's options."""

    output: str | None
    top: int | None
    language: str | None
    threads: int | None
    as_json: bool


def run_pipeline(
    model: Model, entry: PipelineEntry, samples: Iterable[Raw], request: Request
) -> None:
    pipeline, collected = Pipeline(model, request.threads), Results()
    keeps_arrays = bool(request.output) or request.as_json
    network = _Network(model, request.threads) if keeps_arrays and _saves_network(entry) else None
    answers, names = [], []
    with progress("running", "samples") as advance:
        for raw in samples:
            result = _result(pipeline, raw, request.language)
            names.append(raw.name)
            if keeps_arrays:
                arrays = (network.outputs(raw) if network else {}) | _arrays(entry, result, request)
                collected.add(Batch({}, names=(raw.name,)), arrays)
            answers.append(_answer(entry.answer, raw.name, result, request))
            advance(1)
    if not names:
        raise SampleError("the data is empty: it has no samples")
    if request.output:
        collected.save(request.output)
    if request.as_json:
        _say_as_json(entry.answer, collected, names, answers, with_values=not request.output)
        return
    for answer in filter(None, answers):
        say(answer)
    if request.output:
        say(f"wrote {one_line(request.output)}")


def _saves_network(entry: PipelineEntry) -> bool:
    """For a photo, the arrays are the network's own outputs, as they are for any other model."""
    return entry.medium is Medium.IMAGE and entry.answer is not Answer.VALUES


class _Network:
    def __init__(self, model: Model, threads: int | None) -> None:
        from edgeflow_converter.pipelines.feeding import Feeder

        self._interpreter = Interpreter(model, threads=threads)
        self._feeder = Feeder(self._interpreter, Medium.IMAGE, None)

    def outputs(self, raw: Raw) -> dict[str, Array]:
        from edgeflow_converter.samples import batches

        inputs = next(iter(self._interpreter.signatures.values())).inputs
        (batch,) = batches(self._feeder.batches([raw]), inputs)
        return self._interpreter.run(batch.feeds)


def _result(pipeline: Pipeline, raw: Raw, language: str | None) -> Result:
    sample, rate = raw.sample if isinstance(raw.sample, tuple) else (raw.sample, None)
    try:
        (result,) = pipeline._results(sample, rate, language)
    except InputError as error:
        raise SampleError(f"{raw.name}: {error}") from None
    if result.dropped_tokens:
        total = result.read_tokens + result.dropped_tokens
        cut = f"it was truncated from {total} tokens to the model's {result.read_tokens}"
        warn(one_line(f"warning: {raw.name}: {cut}"))
    return result


def _arrays(entry: PipelineEntry, result: Result, request: Request) -> dict[str, Array]:
    """What -o saves of an answer."""
    if entry.answer is Answer.VALUES:
        return {"values": result.values[None]}
    if entry.answer is Answer.TRANSCRIPT:
        return {"text": np.array([result.text])} if request.output else {}
    if entry.medium is not Medium.IMAGE:
        return {"scores": result.values[None]}
    if entry.answer is Answer.CLASSES or (request.output or ".npy").lower().endswith(".npy"):
        return {}
    labels, scores, boxes = (
        zip(*result.predictions, strict=True) if result.predictions else [()] * 3
    )
    return {
        "detected_labels": np.array(labels, str),
        "detected_scores": np.array(scores, np.float32),
        "detected_boxes": np.array(boxes, np.float32).reshape(-1, 4),
    }


@dataclass(frozen=True)
class _Detections:
    sample: str
    objects: list[tuple[str, float | None, list[float]]]

    def as_json(self) -> dict[str, object]:
        objects = [{"class": name, "score": score, "box": box} for name, score, box in self.objects]
        return {"sample": self.sample, "objects": objects}

    def __str__(self) -> str:
        count = len(self.objects)
        lines = [f"{self.sample}: {count or 'no'} object{'' if count == 1 else 's'}"]
        lines += [f"  {name} ({score}) at {box}" for name, score, box in self.objects]
        return "\n".join(map(one_line, lines))


@dataclass(frozen=True)
class _Transcript:
    sample: str
    text: str

    def as_json(self) -> dict[str, object]:
        return {"sample": self.sample, "text": self.text}

    def __str__(self) -> str:
        return one_line(f"{self.sample}: {self.text.strip()}")


def _answer(
    kind: Answer, name: str, result: Result, request: Request
) -> Ranking | _Detections | _Transcript | str:
    if kind is Answer.CLASSES:
        best = result.predictions[: request.top or CLASSES_SHOWN]
        return Ranking(name, [(label, rounded(score)) for label, score, *_ in best])
    if kind is Answer.DETECTIONS:
        objects = [
            (label, rounded(score), [round(edge, 1) for edge in box])
            for label, score, box in cast(list[_Detection], result.predictions)[: request.top]
        ]
        return _Detections(name, objects)
    if kind is Answer.TRANSCRIPT:
        return _Transcript(name, result.text)
    if request.output:
        return ""
    values = result.values
    return f"{one_line(name)}: {values.dtype.name}{list(values.shape)}\n{array_text(values)}"


def _say_as_json(
    kind: Answer,
    collected: Results,
    names: list[str],
    answers: list[Ranking | _Detections | _Transcript | str],
    *,
    with_values: bool,
) -> None:
    outputs = {name: described(x, with_values) for name, x in collected.joined().items()}
    report: dict[str, object] = {"outputs": outputs, "samples": names, "classes": []}
    keys = {
        Answer.CLASSES: "classes",
        Answer.DETECTIONS: "detections",
        Answer.TRANSCRIPT: "transcripts",
    }
    if kind in keys:
        report[keys[kind]] = [each.as_json() for each in answers if not isinstance(each, str)]
    say_json(report)
