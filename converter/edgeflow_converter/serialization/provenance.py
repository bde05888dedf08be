"""A program's provenance, to and from its table in the file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from edgeflow_converter.ir.provenance import Provenance, Scaling
from edgeflow_converter.serialization import model_generated as schema

_NO_BUDGET = -1.0


def encode_provenance(provenance: Provenance) -> schema.ProvenanceT:
    # The generated annotations do not allow None, which is how a field is left out.
    table: Any = schema.ProvenanceT()
    table.mode = provenance.mode
    table.maxError = _NO_BUDGET if provenance.max_error is None else provenance.max_error
    table.floatLayers = list(provenance.float_layers) or None
    table.stateInputs = list(provenance.state_pairs) or None
    table.stateOutputs = list(provenance.state_pairs.values()) or None
    table.labels = None if provenance.labels is None else list(provenance.labels)
    scaling = provenance.scaling
    table.sampleScale = None if scaling.scale is None else [scaling.scale]
    table.sampleMean = list(scaling.mean) or None
    table.sampleStd = list(scaling.std) or None
    table.scalesImages = bool(scaling.for_images)
    table.changedSteps = list(provenance.changed_steps) or None
    return table


def decode_provenance(model: schema.Model) -> Provenance:
    if model.Provenance() is None:
        entries = [model.Metadata(index) for index in range(model.MetadataLength())]
        keys, texts = _texts(x.Key() for x in entries), _texts(x.Value() for x in entries)
        return Provenance.from_metadata(dict(zip(keys, texts, strict=True)))
    table = schema.ProvenanceT.InitFromObj(model.Provenance())
    return Provenance(
        mode=table.mode.decode(errors="replace") if table.mode else None,
        max_error=None if table.maxError == _NO_BUDGET else table.maxError,
        float_layers=_texts(table.floatLayers),
        state_pairs=dict(zip(_texts(table.stateInputs), _texts(table.stateOutputs), strict=True)),
        labels=None if table.labels is None else _texts(table.labels),
        scaling=Scaling(
            scale=next(iter(_numbers(table.sampleScale)), None),
            mean=_numbers(table.sampleMean),
            std=_numbers(table.sampleStd),
            for_images=table.scalesImages,
        ),
        changed_steps=_texts(table.changedSteps),
    )


def _numbers(stored: Iterable[float] | None) -> tuple[float, ...]:
    return () if stored is None else tuple(map(float, stored))


def _texts(stored: Iterable[bytes | None] | None) -> tuple[str, ...]:
    return tuple((each or b"").decode(errors="replace") for each in stored or ())
