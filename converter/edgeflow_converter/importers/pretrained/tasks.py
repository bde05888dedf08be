"""The tasks that a pretrained model may have, and the choice among them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained import sentences, speech, tensors, text, vision
from edgeflow_converter.importers.pretrained.loading import (
    TEXT_ENCODERS,
    has_head,
    model_class,
    require_packages,
)
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.repository import Repository
from edgeflow_converter.ir.ports import InputShapes

# A file's metadata keeps the choices under these keys, so that `verify` reads the source alike.
TASK_KEY = "source.task"
LANGUAGE_KEY = "source.language"
_SHAPES_KEY = "source.input_shapes"
_BASE_MODELS = ("MODEL_MAPPING_NAMES", TEXT_ENCODERS)
_NO_TASK = "none"
_SPEECH_TASK = "automatic-speech-recognition"

# By folder, task and language. It is set only within `reusing_imports`.
_kept: ContextVar[dict[tuple[Path, str | None, str | None], Reading]] = ContextVar("kept")


@dataclass(frozen=True)
class TaskReader:
    """A model suits the task if it has one of `heads`, which are tables of `has_head`.

    A task with no heads uses the base model, and suits every model whose input is `main_input`.
    """

    read: Callable[[Request], Reading]
    heads: tuple[str, ...] = ()
    main_input: str | None = None


# The names are those of transformers' pipelines.
TASKS: Mapping[str, TaskReader] = {
    "image-classification": TaskReader(
        vision.read_classifier, heads=("MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES",)
    ),
    "object-detection": TaskReader(
        vision.read_detector, heads=("MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES",)
    ),
    "text-classification": TaskReader(
        text.read_classifier, heads=("MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES",)
    ),
    _SPEECH_TASK: TaskReader(
        speech.read_recognizer, heads=(speech.CTC_HEAD, "MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES")
    ),
    "audio-classification": TaskReader(
        speech.read_classifier, heads=("MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING_NAMES",)
    ),
    "image-feature-extraction": TaskReader(vision.read_encoder, main_input="pixel_values"),
    "feature-extraction": TaskReader(text.read_encoder, main_input="input_ids"),
}


def _require_one_input(repository: Repository) -> None:
    """A network that is exported here reads one photo, text or sound, and nothing beside it."""
    config, name = repository.config, repository.architecture
    if "text_config" in config and "vision_config" in config:
        raise ConversionError(f"a {name} takes both a text and an image, which is not supported")
    if config.get("is_encoder_decoder") and model_class(repository).can_generate():
        raise ConversionError(
            f"a {name} writes text with an encoder and a decoder, "
            "and of such models only Whisper is supported"
        )


def _readers(repository: Repository) -> dict[str, Callable[[Request], Reading]]:
    """For the tasks that suit the model. The first is the one that it was made for."""
    kind = repository.sentence_model_type
    if kind == "SentenceTransformer":
        return {"feature-extraction": sentences.read_model, _NO_TASK: sentences.read_network}
    if kind is not None and (kind != "CrossEncoder" or repository.modules[1:]):
        modules = ", ".join(module.kind for module in repository.modules)
        raise ConversionError(f"sentence-transformers' {kind!r} of {modules} is not supported")
    main_input = model_class(repository).main_input_name
    by_head = {
        name: task.read
        for name, task in TASKS.items()
        if any(has_head(repository, head) for head in task.heads)
    }
    by_input = {name: task.read for name, task in TASKS.items() if task.main_input == main_input}
    if not by_head:
        _require_one_input(repository)
    if by_head or any(has_head(repository, table) for table in _BASE_MODELS):
        return by_head | by_input | {_NO_TASK: tensors.read_network}
    return {_NO_TASK: tensors.read_network} | by_input


@contextmanager
def reusing_imports() -> Iterator[None]:
    """Exporting is slow, so within this a verification gets the import that its conversion made."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def import_pretrained(
    folder: Path,
    input_shapes: InputShapes | None = None,
    task: str | None = None,
    language: str | None = None,
) -> Reading:
    """With the steps of `task`, or else of the task that the model was made for."""
    kept = _kept.get({})
    if (folder, task, language) in kept:
        return kept[folder, task, language]
    try:
        repository = Repository.read(folder)
        require_packages("torch", "transformers")
        readers = _readers(repository)
        name = task or next(iter(readers))
        if name not in readers:
            raise ConversionError(
                f"the task {name!r} does not suit a {repository.architecture}; "
                f"those that do are {', '.join(readers)}"
            )
        if language is not None and name != _SPEECH_TASK:
            raise ConversionError(f"language is for {_SPEECH_TASK}, and its task is {name}")
        reading = readers[name](Request(repository, input_shapes, language))
    except ConversionError as error:
        raise ConversionError(f"cannot convert {_name_of(folder)}: {error}") from error.__cause__
    if name == _NO_TASK and task is None:
        reading = reading.without_steps(f"edgeflow has no steps for a {repository.architecture}")
    choices = {TASK_KEY: name} | ({LANGUAGE_KEY: language} if language else {})
    if input_shapes:
        shapes = {port: list(shape) for port, shape in input_shapes.items()}
        choices[_SHAPES_KEY] = json.dumps(shapes, default=int)
    program = replace(reading.program, metadata=reading.program.metadata | choices)
    kept[folder, name, language] = replace(reading, program=program)
    return kept[folder, name, language]


def recorded_shapes(metadata: Mapping[str, str]) -> InputShapes | None:
    """Those that a conversion was given. A fixed length is also where its steps cut a text."""
    try:
        return json.loads(metadata.get(_SHAPES_KEY, "null"))
    except ValueError:
        raise ConversionError(f'the entry "{_SHAPES_KEY}" of the metadata is not JSON') from None


def _name_of(folder: Path) -> str:
    """The Hub's cache keeps a repository in models--OWNER--NAME/snapshots/COMMIT."""
    kind, *parts = folder.parent.parent.name.split("--")
    is_cached = folder.parent.name == "snapshots" and kind == "models"
    return f"hf://{'/'.join(parts)}" if is_cached else str(folder)
