"""The steps around Whisper. The runtime's loop runs its encoder and its decoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value, constant, dims
from edgeflow_converter.ir.task import Answer, Medium, NetworkInput, Prepared
from edgeflow_converter.ir.transcription import DETECTED_LANGUAGE, Transcription, WhisperDecoding
from edgeflow_converter.pipelines.speech.audio import AudioSteps


@dataclass(frozen=True)
class WhisperFeatures:
    """For a network that takes a window of features and the decoder's tokens."""

    steps: AudioSteps
    decoding: WhisperDecoding
    medium: ClassVar[Medium] = Medium.AUDIO
    text: ClassVar[None] = None

    def apply(self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]) -> Prepared:
        """The first window, and a prompt. One that would detect its language has the commonest."""
        features, tokens = ports
        commonest = min(self.decoding.languages.values())
        prompt = [commonest if x == DETECTED_LANGUAGE else x for x in self.decoding.prompt]
        ids = constant(np.array([[*prompt, self.decoding.no_timestamps_token]]))
        return Prepared({**self.steps.apply(sample, [features]).feeds, tokens.name: ids})

    def of_recording(
        self, sample: Mapping[str, Value], ports: Sequence[NetworkInput]
    ) -> Mapping[str, Value]:
        """All the features, of which the loop then gives the encoder one window at a time."""
        of_any_length = replace(ports[0], shape=(*ports[0].shape[:-1], dims.unknown()))
        return self.steps.apply(sample, [of_any_length]).feeds


@dataclass(frozen=True)
class WhisperLoop:
    """It adds nothing to a graph: `transcription` tells the runtime how to decode."""

    transcription: Transcription
    answer: ClassVar[Answer] = Answer.TRANSCRIPT

    def apply(self, results: Mapping[str, Value], context: Mapping[str, Value]) -> dict[str, Value]:
        raise ConversionError("Whisper's decoding is a loop in the runtime, and no part of a graph")
