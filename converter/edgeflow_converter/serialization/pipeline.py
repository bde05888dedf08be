"""A program's pipeline, to and from its table in the file."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter.ir.task import Answer, Medium, PipelineEntry
from edgeflow_converter.serialization import model_generated as schema
from edgeflow_converter.serialization.transcription import (
    decode_transcription,
    encode_transcription,
)


def encode_pipeline(entry: PipelineEntry, signatures: Sequence[str]) -> schema.PipelineT:
    table = schema.PipelineT()
    table.medium, table.answer = entry.medium, entry.answer
    table.signature = signatures.index(entry.signature)
    if entry.transcription:
        table.transcription = encode_transcription(entry.transcription, signatures)
    return table


def decode_pipeline(model: schema.Model) -> PipelineEntry | None:
    table = model.Pipeline()
    if table is None:
        return None
    if table.Signature() >= model.SignaturesLength():
        raise ValueError("its pipeline names no signature")
    stored_names = (model.Signatures(i).Name() or b"" for i in range(model.SignaturesLength()))
    names = [name.decode(errors="replace") for name in stored_names]
    transcription = table.Transcription()
    return PipelineEntry(
        Medium(table.Medium()),
        Answer(table.Answer()),
        names[table.Signature()],
        transcription and decode_transcription(transcription, names),
    )
