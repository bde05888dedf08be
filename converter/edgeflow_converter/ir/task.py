"""A whole task: what goes before and after a network, and how a file records that it has one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NewType, Protocol, TypeAlias

from edgeflow_converter.ir.dims import Shape
from edgeflow_converter.ir.transcription import Transcription, WhisperDecoding
from edgeflow_converter.ir.types import Array, DType
from edgeflow_converter.ir.value import Value

# From a sample to its answer, and from a sample to the network's inputs.
PIPELINE_SIGNATURE = "pipeline"
PREPROCESS_SIGNATURE = "preprocess"
# In the context of an image's steps: the photo's height and width, as int32.
IMAGE_SIZE = "image_size"

# A tokenizer, and a language model's chat template, as a FlatBuffer of runtime/schema/text.fbs.
TextTables = NewType("TextTables", bytes)

# uint8 pixels of [height, width, 3], a text, or mono float32 sound with its rate in Hz.
RawSample: TypeAlias = Array | str | tuple[Array, int]


class Medium(IntEnum):
    """What a pipeline takes. runtime/schema/model.fbs lists the inputs of each."""

    IMAGE = 0
    TEXT = 1
    AUDIO = 2


class Answer(IntEnum):
    """What a pipeline gives. runtime/schema/model.fbs lists the outputs of each."""

    CLASSES = 0
    DETECTIONS = 1
    VALUES = 2
    TRANSCRIPT = 3


@dataclass(frozen=True)
class NetworkInput:
    """An input of the source. If it has a scale, it takes real numbers as well as its integers."""

    name: str
    dtype: DType
    shape: Shape
    scale: float = 0.0
    zero_point: int = 0


@dataclass(frozen=True)
class Prepared:
    """The network's inputs for a batch of one, and what else the steps after it need to know."""

    feeds: Mapping[str, Value]
    context: Mapping[str, Value] = field(default_factory=dict)


class Preprocessing(Protocol):
    """The steps from one sample to the network's inputs. A misfit raises ConversionError."""

    @property
    def medium(self) -> Medium: ...

    @property
    def text(self) -> TextTables | None:
        """The tables that the runtime needs to read or write text."""

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared: ...


class Postprocessing(Protocol):
    """The steps from the network's results, as real numbers for a batch of one, to the answer."""

    @property
    def answer(self) -> Answer: ...

    def apply(
        self, results: Mapping[str, Value], context: Mapping[str, Value]
    ) -> Mapping[str, Value]: ...


@dataclass(frozen=True)
class Task:
    """The steps around a network, and the names of its classes."""

    before: Preprocessing
    after: Postprocessing
    labels: Sequence[str] | None = None


@dataclass(frozen=True)
class PipelineEntry:
    """Says that a signature of the program is a whole task."""

    medium: Medium
    answer: Answer
    signature: str = PIPELINE_SIGNATURE
    transcription: Transcription | None = None


def network_signatures(names: Iterable[str], pipeline: PipelineEntry | None) -> list[str]:
    """The signatures that came from the source."""
    added = (pipeline.signature, PREPROCESS_SIGNATURE) if pipeline else ()
    decoding = pipeline.transcription.decoding if pipeline and pipeline.transcription else None
    if isinstance(decoding, WhisperDecoding):
        return [name for name in names if name not in (*added, decoding.encoder, decoding.decoder)]
    return [name for name in names if name not in added]
