"""What a source's graph says about an output, beyond its numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Kind, Node, Value


@dataclass(frozen=True)
class Traits:
    """How the errors of one output are to be weighed."""

    # The distance between neighbouring values, where the source itself quantizes the output.
    step: float = 0.0
    # Some or all of it comes from a sigmoid or a softmax.
    has_probabilities: bool = False
    # The model under test was quantized by edgeflow, so it is meant to differ from its source.
    lossy: bool = False
    # The data is noise, to which many models give almost one answer.
    made_up: bool = False


def output_traits(graph: Graph, *, lossy: bool, made_up: bool = False) -> list[Traits]:
    """For each output port of a signature's graph."""
    return [
        Traits(port.scale or step_of(value), has_probabilities(value), lossy, made_up)
        for port, value in zip(graph.output_ports, graph.outputs, strict=False)
    ]


def step_of(value: Value) -> float:
    """The distance between neighbouring values of a quantized tensor; 0 for any other."""
    steps = []
    for maker in _makers(value, through=(Kind.MOVEMENT,)):
        if maker.primitive is p.quantize or maker.primitive is p.quantize_dynamically:
            steps.append(float(value.dtype.kind in "iu"))
        elif maker.primitive is p.dequantize and _is_rounded_activation(maker):
            steps.append(float(np.max(np.asarray(maker.operands.scale.array))))
        else:
            return 0.0
    return max(steps, default=0.0)


def _is_rounded_activation(dequantize: Node) -> bool:
    """Weights are dequantized too, but nothing rounds them as the model runs."""
    operands = dequantize.operands
    return operands.scale.array is not None and bool(step_of(operands.x))


def has_probabilities(value: Value) -> bool:
    return any(
        maker.primitive is p.softmax or maker.attributes.get("activation") == p.Activation.SIGMOID
        for maker in _makers(value, through=(Kind.MOVEMENT, Kind.CAST, Kind.QUANTIZATION))
    )


def _makers(value: Value, through: tuple[Kind, ...]) -> Iterator[Node]:
    """The nodes that compute a value's elements, looking back past nodes of the given kinds."""
    pending, seen = [value], set()
    while pending:
        node = pending.pop().node
        if node is None or node in seen:
            continue
        seen.add(node)
        if node.primitive.kind in through:
            pending.extend(node.data_inputs)
        else:
            yield node
