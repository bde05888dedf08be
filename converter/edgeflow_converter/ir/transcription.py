"""How the runtime makes text of a speech model's results. model.fbs explains each field."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

# In Whisper's prompt, it stands for the language that is detected.
DETECTED_LANGUAGE = -1


@dataclass(frozen=True)
class CtcDecoding:
    longest_seconds: float
    window_seconds: float


@dataclass(frozen=True)
class WhisperDecoding:
    """`encoder` and `decoder` name signatures. `languages` maps codes such as "en" to tokens."""

    encoder: str
    decoder: str
    prompt: tuple[int, ...]
    languages: Mapping[str, int]
    task_token: int
    end_token: int
    no_timestamps_token: int
    suppressed: tuple[int, ...]
    suppressed_at_start: tuple[int, ...]
    latest_first_timestamp: int
    always_timestamps: bool
    positions: int
    most_new_tokens: int


@dataclass(frozen=True)
class Transcription:
    spellings: tuple[bytes, ...] = field(repr=False)
    decoding: CtcDecoding | WhisperDecoding
    replacements: tuple[tuple[str, str], ...] = ()
