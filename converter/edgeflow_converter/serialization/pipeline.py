"""A program's pipeline, to and from its table in the file."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter.ir.task import Answer, Medium, PipelineEntry
from edgeflow_converter.serialization import model_generated as schema


def encode_pipeline(entry: PipelineEntry, signatures: Sequence[str]) -> schema.PipelineT:
    table = schema.PipelineT()
    table.medium, table.answer = entry.medium, entry.answer
    table.signature = signatures.index(entry.signature)
    return table


def decode_pipeline(model: schema.Model) -> PipelineEntry | None:
    table = model.Pipeline()
    if table is None:
        return None
    if table.Signature() >= model.SignaturesLength():
        raise ValueError("its pipeline names no signature")
    name = model.Signatures(table.Signature()).Name() or b""
    return PipelineEntry(
        Medium(table.Medium()), Answer(table.Answer()), name.decode(errors="replace")
    )
