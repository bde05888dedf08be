"""The table that `Model.summary` prints."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from edgeflow.keras.engine.layer import Layer
from edgeflow_converter.base.text_tables import one_line


def _count(weights: Sequence[Any]) -> int:
    return sum(math.prod(weight.shape) for weight in weights)


def _rows(model: Layer, expand_nested: bool, indent: str = "") -> Iterator[tuple[str, ...]]:
    for layer in model.layers:  # type: ignore[attr-defined]
        shapes = "?" if layer._output_shapes is None else str(layer._output_shapes)
        count = f"{_count(layer.weights):,}" if layer.built else "unbuilt"
        trainable = "-" if not layer.weights else "Y" if layer.trainable else "N"
        yield f"{indent}{one_line(layer.name)} ({type(layer).__name__})", shapes, count, trainable
        if expand_nested and layer._is_model:
            yield from _rows(layer, expand_nested, indent + "  ")


def summary_lines(model: Layer, *, expand_nested: bool, show_trainable: bool) -> Iterator[str]:
    rows = [("Layer (type)", "Output shape", "Params", "Trainable"), *_rows(model, expand_nested)]
    first, second, third, fourth = (max(map(len, column)) for column in zip(*rows, strict=True))
    heading, *body = (
        f"{a:<{first}}   {b:<{second}}   {c:>{third}}" + f"   {d:>{fourth}}" * show_trainable
        for a, b, c, d in rows
    )
    rule = "-" * len(heading)
    yield from (f'Model: "{one_line(model.name)}"', heading, rule, *body, rule)
    yield f"Total params: {_count(model.weights):,}"
    yield f"Trainable params: {_count(model.trainable_weights):,}"
    yield f"Non-trainable params: {_count(model.non_trainable_weights):,}"
