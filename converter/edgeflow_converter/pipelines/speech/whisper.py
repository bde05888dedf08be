"""The steps around Whisper. The runtime's loop runs its encoder and its decoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, dims
from edgeflow_converter.ir.task import Answer, Medium, NetworkInput, Prepared
from edgeflow_converter.ir.transcription import Transcription
from edgeflow_converter.pipelines.speech.audio import AudioSteps


@dataclass(frozen=True)
class WhisperFeatures:
    """The log-mel of a whole recording, of which the encoder then takes one window at a time."""

    _steps: AudioSteps
    medium: ClassVar[Medium] = Medium.AUDIO
    text: ClassVar[None] = None

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        (port,) = ports
        of_any_length = replace(port, shape=(*port.shape[:-1], dims.unknown()))
        return self._steps.apply(sample, [of_any_length])


@dataclass(frozen=True)
class WhisperLoop:
    """It adds nothing to a graph: `transcription` tells the runtime how to decode."""

    transcription: Transcription
    answer: ClassVar[Answer] = Answer.TRANSCRIPT

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        raise ConversionError("Whisper's decoding is a loop in the runtime, and no part of a graph")
