"""A pipeline's transcription, to and from its table in the file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from edgeflow_converter.ir.transcription import CtcDecoding, Transcription, WhisperDecoding
from edgeflow_converter.serialization import model_generated as schema


def encode_transcription(
    transcription: Transcription, signatures: Sequence[str]
) -> schema.TranscriptionT:
    # The generated annotations do not allow arrays, which are much faster to write than lists.
    table: Any = schema.TranscriptionT()
    table.spellings = np.frombuffer(b"".join(transcription.spellings), np.uint8)
    table.ends = np.cumsum([len(each) for each in transcription.spellings], dtype=np.uint32)
    table.replaced = [old for old, _ in transcription.replacements]
    table.replacements = [new for _, new in transcription.replacements]
    decoding = transcription.decoding
    if isinstance(decoding, CtcDecoding):
        table.ctc = schema.CtcDecodingT()
        table.ctc.longestSeconds = decoding.longest_seconds
        table.ctc.windowSeconds = decoding.window_seconds
    else:
        table.whisper = _encode_whisper(decoding, signatures)
    result: schema.TranscriptionT = table
    return result


def _encode_whisper(
    decoding: WhisperDecoding, signatures: Sequence[str]
) -> schema.WhisperDecodingT:
    table = schema.WhisperDecodingT()
    table.encoder = signatures.index(decoding.encoder)
    table.decoder = signatures.index(decoding.decoder)
    table.prompt = list(decoding.prompt)
    table.languages = list(decoding.languages)
    table.languageTokens = list(decoding.languages.values())
    table.taskToken = decoding.task_token
    table.endToken = decoding.end_token
    table.noTimestampsToken = decoding.no_timestamps_token
    table.suppressed = list(decoding.suppressed)
    table.suppressedAtStart = list(decoding.suppressed_at_start)
    table.latestFirstTimestamp = decoding.latest_first_timestamp
    table.alwaysTimestamps = decoding.always_timestamps
    table.positions = decoding.positions
    table.mostNewTokens = decoding.most_new_tokens
    return table


def decode_transcription(stored: schema.Transcription, signatures: Sequence[str]) -> Transcription:
    table = schema.TranscriptionT.InitFromObj(stored)
    joined = b"" if table.spellings is None else np.asarray(table.spellings, np.uint8).tobytes()
    decoding: CtcDecoding | WhisperDecoding
    if table.whisper is not None:
        decoding = _decode_whisper(table.whisper, signatures)
    elif table.ctc is not None:
        decoding = CtcDecoding(table.ctc.longestSeconds, table.ctc.windowSeconds)
    else:
        raise ValueError("its transcription has no way of decoding that this version knows")
    return Transcription(
        spellings=tuple(joined[a:b] for a, b in pairwise([0, *_integers(table.ends)])),
        decoding=decoding,
        replacements=tuple(zip(_texts(table.replaced), _texts(table.replacements), strict=True)),
    )


def _decode_whisper(table: schema.WhisperDecodingT, signatures: Sequence[str]) -> WhisperDecoding:
    return WhisperDecoding(
        encoder=signatures[table.encoder],
        decoder=signatures[table.decoder],
        prompt=_integers(table.prompt),
        languages=dict(zip(_texts(table.languages), _integers(table.languageTokens), strict=True)),
        task_token=table.taskToken,
        end_token=table.endToken,
        no_timestamps_token=table.noTimestampsToken,
        suppressed=_integers(table.suppressed),
        suppressed_at_start=_integers(table.suppressedAtStart),
        latest_first_timestamp=table.latestFirstTimestamp,
        always_timestamps=table.alwaysTimestamps,
        positions=table.positions,
        most_new_tokens=table.mostNewTokens,
    )


def _integers(stored: Iterable[int] | None) -> tuple[int, ...]:
    return () if stored is None else tuple(map(int, stored))


def _texts(stored: Iterable[bytes | str | None] | None) -> tuple[str, ...]:
    """The generated classes declare strings, and read bytes."""
    return tuple(
        x.decode(errors="replace") if isinstance(x, bytes) else x or "" for x in stored or ()
    )
