"""Translating a whole subgraph."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.handlers import Item
from edgeflow_converter.importers.tflite.model import ABSENT, Model
from edgeflow_converter.importers.tflite.ranks import squeeze_either_way, undecided_axis
from edgeflow_converter.importers.tflite.steps import Progress
from edgeflow_converter.ir import Value


def translate(
    model: Model, index: int, arguments: Sequence[Item], variables: dict[str, Value]
) -> list[Item]:
    """The results of a subgraph. Quantized tensors go in and come out as their integers."""
    subgraph = model.subgraphs[index]
    if len(arguments) != len(subgraph.inputs):
        raise ConversionError(f"the file is damaged: subgraph {index} gets the wrong operands")
    values: dict[int, Item] = {ABSENT: None, **dict(zip(subgraph.inputs, arguments, strict=True))}
    progress = Progress(model, subgraph, values, variables)
    while progress.position < len(subgraph.operators):
        if (axis := undecided_axis(progress)) is None:
            progress.step()
        else:
            squeeze_either_way(progress, axis)
    return [progress.value_of(index) for index in subgraph.outputs]
