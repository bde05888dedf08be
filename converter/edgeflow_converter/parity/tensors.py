"""Reading the source's named tensors out of a run of the converted model."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Graph, Label, Value
from edgeflow_converter.samples import SampleError
from edgeflow_runtime import Interpreter


@dataclass(frozen=True)
class Observation:
    """A tensor in the source's layout and units. `channel_axis` is the one that was last.

    `limits`, where it was quantized, has two rows: the least and the most that its integers can
    stand for, in every channel or in each.
    """

    array: Array
    channel_axis: int = -1
    limits: Array | None = None


def labelled_values(graph: Graph) -> dict[str, Value]:
    """The values by their labels' names. Of several with one name, it gives the last."""
    values = (*graph.inputs, *(y for node in graph.nodes for y in node.outputs))
    return {value.label.name: value for value in values if value.label}


def observation(array: Array, label: Label) -> Observation:
    limits = None
    if label.scale:
        scale = np.asarray(label.scale, np.float32)
        if array.dtype.kind != "f":
            ends = np.array([[np.iinfo(array.dtype).min], [np.iinfo(array.dtype).max]])
            limits = np.sort((ends - label.zero_point) * scale, axis=0)
        array = (array.astype(np.float32) - label.zero_point) * scale.squeeze()
    if not label.axes:
        return Observation(np.array(array), limits=limits)
    return Observation(array.transpose(label.axes).copy(), label.axes.index(array.ndim - 1), limits)


def observe(
    interpreter: Interpreter,
    graph: Graph,
    signature: str,
    feeds: Mapping[str, ArrayLike],
    names: Collection[str],
) -> tuple[dict[str, Observation], dict[str, Array]]:
    """The tensors `names` and the outputs of one run. `graph` is the file's own."""
    wanted = {value for name, value in labelled_values(graph).items() if name in names}
    found: dict[str, Observation] = {}

    def keep(values: Sequence[Value], arrays: Sequence[ArrayLike]) -> None:
        for value, array in zip(values, arrays, strict=False):
            if value in wanted and value.label:
                found[value.label.name] = observation(np.asarray(array, value.dtype), value.label)

    outputs = interpreter.trace(
        dict(feeds), lambda index, arrays: keep(graph.nodes[index].outputs, arrays), signature
    )
    keep(graph.inputs, [feeds[port.name] for port in graph.input_ports])
    return found, outputs


def by_value(
    by_name: Mapping[str, Value], found: Mapping[str, Observation]
) -> dict[Value, Observation]:
    """In the layouts of the source graph's own values."""
    seen = {}
    for name in found.keys() & by_name.keys():
        value, each = by_name[name], found[name]
        if value.label and (axes := value.label.axes) and len(axes) == each.array.ndim:
            array = each.array.transpose(np.argsort(axes))
            each = replace(each, array=array, channel_axis=axes[each.channel_axis])
        seen[value] = each
    return seen


def known_signature(name: str | None, signatures: Collection[str]) -> str:
    """The first if `name` is None."""
    if name is not None and name not in signatures:
        listed = ", ".join(f'"{each}"' for each in signatures)
        raise SampleError(f'the model has no signature "{name}"; it has {listed}')
    return name or next(iter(signatures))


def zero_point_of(value: Value) -> int:
    """The zero point of a tensor that the source quantized, to subtract before taking a norm."""
    node = value.made_by(p.quantize)
    zero_point = node.operands.zero_point.array if node else None
    return int(zero_point.flat[0]) if zero_point is not None and zero_point.size else 0
