"""The table that `Model.summary` prints."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from edgeflow.keras.engine.layer import Layer
from edgeflow_converter.base.text_tables import one_line


def _count(weights: Sequence[Any]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def summary_lines(title: str, layers: Sequence[Layer], model: Layer) -> Iterator[str]:
    rows = [("Layer (type)", "Output shape", "Params")]
    for layer in layers:
        shapes = "?" if layer._output_shapes is None else str(layer._output_shapes)
        count = f"{_count(layer.weights):,}" if layer.built else "unbuilt"
        rows.append((f"{one_line(layer.name)} ({type(layer).__name__})", shapes, count))
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    heading, *body = (f"{a:<{first}}   {b:<{second}}   {c:>{third}}" for a, b, c in rows)
    rule = "-" * len(heading)
    yield from (f'Model: "{one_line(title)}"', heading, rule, *body, rule)
    yield f"Total params: {_count(model.weights):,}"
    yield f"Trainable params: {_count(model.trainable_weights):,}"
    yield f"Non-trainable params: {_count(model.non_trainable_weights):,}"
