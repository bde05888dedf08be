"""The task that a conversion stores, from the source's own and the options of `convert`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypeVar

from edgeflow_converter.base.keywords import OptionError, checked_keywords
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.task import Answer, Medium, Postprocessing, Preprocessing, Task
from edgeflow_converter.pipelines import detection, speech
from edgeflow_converter.pipelines.assembly import network_inputs
from edgeflow_converter.pipelines.classification import RawOutput, classification_steps
from edgeflow_converter.pipelines.images import ImageSteps
from edgeflow_converter.pipelines.text_options import embedding_steps, text_steps
from edgeflow_converter.pipelines.user_steps import FunctionAfter, FunctionBefore, Traced

Options: TypeAlias = Mapping[str, object]
# What `preprocess` and `postprocess` take.
Steps: TypeAlias = Options | Traced | None
_Steps = TypeVar("_Steps")

NO_TASK = "none"
# The names are those of transformers' pipelines.
TASKS = {
    "image-classification": (Medium.IMAGE, Answer.CLASSES),
    "object-detection": (Medium.IMAGE, Answer.DETECTIONS),
    "image-feature-extraction": (Medium.IMAGE, Answer.VALUES),
    "text-classification": (Medium.TEXT, Answer.CLASSES),
    "feature-extraction": (Medium.TEXT, Answer.VALUES),
    "audio-classification": (Medium.AUDIO, Answer.CLASSES),
    "audio-feature-extraction": (Medium.AUDIO, Answer.VALUES),
    "automatic-speech-recognition": (Medium.AUDIO, Answer.TRANSCRIPT),
}
_DETECTORS: Mapping[str, Callable[..., Postprocessing]] = {
    "detr": detection.DetrDetection,
    "yolo": detection.YoloDetection,
    "anchors": detection.AnchorDetection,
    "decoded": detection.DecodedDetection,
}


def task_name(program: Program) -> str | None:
    """Of a source that knows its task, or of a file that holds one."""
    if program.pipeline:
        kind = (program.pipeline.medium, program.pipeline.answer)
    elif program.task:
        kind = (program.task.before.medium, program.task.after.answer)
    else:
        return None
    return next((name for name, each in TASKS.items() if each == kind), None)


def require_valid_options(task: str | None, preprocess: object, postprocess: object) -> None:
    """What can be checked before the source is read."""
    if task is not None and task != NO_TASK and task not in TASKS:
        raise ConversionError(f'there is no task "{task}"; there are {", ".join(TASKS)} and none')
    for role, steps in (("preprocess", preprocess), ("postprocess", postprocess)):
        if not isinstance(steps, Mapping | Traced | None):
            raise ConversionError(
                f"{role} takes a dict of options or an ef.function, not a {type(steps).__name__}"
            )
        if steps is not None and task == NO_TASK:
            raise ConversionError(f'{role} has no effect with the task "none"')


def with_task(source: Program, name: str | None, preprocess: Steps, postprocess: Steps) -> Program:
    """Options change the source's own steps if it has some, and else describe new ones."""
    own = source.task
    # A model that takes a text is of no use without its tokenizer, so it needs no task named.
    takes_text = source.preprocessing is not None and source.preprocessing.medium is Medium.TEXT
    if name == NO_TASK:
        return replace(
            source, task=None, preprocessing=None if takes_text else source.preprocessing
        )
    if name is None and preprocess is None and postprocess is None and not takes_text:
        return source
    if source.pipeline:
        if preprocess is not None or postprocess is not None:
            raise ConversionError("this model's steps are part of it, and cannot be changed")
        return source

    implied = (Medium.TEXT, None) if takes_text else _implied(own, preprocess)
    medium, answer = TASKS[name] if name else implied
    keeps_before = own is not None and own.before.medium is medium
    keeps_after = own is not None and keeps_before and answer in (None, own.after.answer)
    if isinstance(preprocess, Traced):
        before: Preprocessing = _function_before(preprocess, medium)
    elif own and keeps_before:
        before = _changed(own.before, preprocess, "preprocess")
    elif source.preprocessing and source.preprocessing.medium is medium:
        before = _changed(source.preprocessing, preprocess, "preprocess")
    else:
        before = _new_before(source, medium, preprocess or {})
    if isinstance(postprocess, Traced):
        after: Postprocessing = _function_after(postprocess, answer)
    elif own and keeps_after:
        after = _changed(own.after, postprocess, "postprocess")
    else:
        after = _new_after(source, medium, answer, postprocess or {})

    changed: list[str] = []
    if own:
        changed += [] if keeps_after else ["task"]
    if own or takes_text:
        changed += _names_of(preprocess, "preprocess") + _names_of(postprocess, "postprocess")
    provenance = replace(source.provenance, changed_steps=tuple(changed))
    return replace(source, task=Task(before, after), provenance=provenance)


def _names_of(steps: Steps, role: str) -> list[str]:
    return [role] if isinstance(steps, Traced) else list(steps or ())


def _implied(own: Task | None, preprocess: Steps) -> tuple[Medium, None]:
    """The medium where no task is named. The answer is then the source's, or its plain output."""
    if own:
        return own.before.medium, None
    if isinstance(preprocess, Traced):
        return Medium.AUDIO if len(preprocess.parameters) == 2 else Medium.IMAGE, None
    if "tokenizer" in (preprocess or {}):
        return Medium.TEXT, None
    return Medium.AUDIO if "sample_rate" in (preprocess or {}) else Medium.IMAGE, None


def _built(make: Callable[..., _Steps], options: Options, role: str) -> _Steps:
    try:
        return make(**checked_keywords(make, options))
    except OptionError as error:
        raise ConversionError(f"{role}: {error}") from None


def _changed(steps: _Steps, options: Options | None, role: str) -> _Steps:
    if not options:
        return steps
    assert dataclasses.is_dataclass(steps) and not isinstance(steps, type)
    try:
        return replace(steps, **checked_keywords(type(steps), options, complete=False))
    except OptionError as error:
        raise ConversionError(f"{role}: {error}") from None


def _function_before(function: Traced, medium: Medium) -> FunctionBefore:
    if medium is Medium.TEXT:
        raise ConversionError("for text, preprocess takes options with a tokenizer, not a function")
    return FunctionBefore(function, medium)


def _function_after(function: Traced, answer: Answer | None) -> FunctionAfter:
    if answer is Answer.TRANSCRIPT:
        raise ConversionError("for speech recognition, postprocess takes options, not a function")
    return FunctionAfter(function, Answer.VALUES if answer is None else answer)


def _new_before(source: Program, medium: Medium, options: Options) -> Preprocessing:
    makers: Mapping[Medium, Callable[..., Preprocessing]] = {
        Medium.IMAGE: ImageSteps,
        Medium.TEXT: partial(text_steps, network_inputs(source)),
        Medium.AUDIO: speech.AudioSteps,
    }
    return _built(makers[medium], options, "preprocess")


def _new_after(
    source: Program, medium: Medium, answer: Answer | None, options: Options
) -> Postprocessing:
    make: Callable[..., Postprocessing]
    if answer is Answer.CLASSES:
        make = partial(classification_steps, source)
    elif answer is Answer.DETECTIONS:
        form = options.get("form")
        if not isinstance(form, str) or form not in _DETECTORS:
            raise ConversionError(
                "say how the network gives its boxes, with the postprocess option form: "
                + ", ".join(_DETECTORS)
            )
        make, options = _DETECTORS[form], {k: v for k, v in options.items() if k != "form"}
    elif answer is Answer.TRANSCRIPT:
        make = partial(speech.ctc_steps, source.provenance.labels)
    elif medium is Medium.TEXT and (answer is Answer.VALUES or "pooling" in options):
        make = embedding_steps
    else:
        make = RawOutput
    return _built(make, options, "postprocess")
