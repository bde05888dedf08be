"""Marks that the trainer leaves in a graph: for gradients, and for parity by layer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from edgeflow.core import nest
from edgeflow.core.frames import Body, current
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import TensorLike
from edgeflow_converter.ir import (
    Array,
    Graph,
    IntegerForm,
    Kind,
    Label,
    MultiResult,
    Node,
    TensorType,
)
from edgeflow_converter.ir.facts import EVERY_TYPE
from edgeflow_converter.ir.rewrite import everywhere, rewrite
from edgeflow_converter.ir.types import Typed
from edgeflow_converter.ir.value import current_layer, layer
from edgeflow_converter.primitives import axes

Outputs = TypeVar("Outputs")


class Marker(MultiResult):
    """Passes its first `count` operands on. It is not in the table, and never reaches a file.

    Being a node, it is still there when a loop's body is differentiated later.
    """

    def __init__(
        self,
        name: str,
        rule: Callable[..., tuple[TensorType, ...]],
        reference: Callable[..., Sequence[Array]],
        *,
        foldable: bool = True,
    ) -> None:
        super().__init__(
            name,
            -1,
            rule,
            reference,
            kind=Kind.CONTROL,
            axes=axes.mixes_all,
            native_dtypes=EVERY_TYPE,
            numpy_exact=True,
            integer_form=IntegerForm.NONE,
            layouts={},
            in_place=(),
            alike=(),
            foldable=foldable,
        )

    def __post_init__(self) -> None:
        pass


def _rule(
    *operands: Typed, count: int, backward: Callable[..., object] | None = None
) -> tuple[TensorType, ...]:
    return tuple(TensorType(x.dtype, x.shape) for x in operands[:count])


def _reference(
    *operands: Array, count: int, backward: Callable[..., object] | None
) -> tuple[Array, ...]:
    return operands[:count]


# An identity with a custom gradient: the first `count` operands pass through and get no gradient,
# and `backward` gives those of the other operands. Without a `backward` it is `stop_gradient`.
detour = Marker("detour", _rule, _reference)


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    tensor = operand(input)
    return detour(tensor, count=1)[0] if tensor.dtype.kind == "f" else tensor


def without_markers(graph: Graph) -> Graph:
    def drop(node: Node, operands: list[Any]) -> list[Any] | None:
        return operands[: len(node.outputs)] if node.primitive is detour else None

    if not any(node.primitive is detour for node in graph.all_nodes()):
        return graph
    return everywhere(lambda each: rewrite(each, drop), graph)


def mark(name: str, outputs: Outputs) -> Outputs:
    """Name a layer's outputs: as labels in a graph, or to the observer of an eager run."""
    frame = current.frame
    if isinstance(frame, Body) or not (frame.traced or frame.observer):
        return outputs
    for tensor in nest.flatten(outputs):
        if not isinstance(tensor, Tensor):
            continue
        unique = f"{name}:{frame.marks[name]}" if frame.marks[name] else name
        frame.marks[name] += 1
        value = tensor.read().graph_value
        if frame.observer:
            frame.observer(unique, tensor.array)
        elif value.node and not value.label:
            value.label = Label(unique)
    return outputs


@contextmanager
def name_scope(name: str) -> Iterator[str]:
    """Operations in this block have the name as their layer, in errors, profiles and reports."""
    with layer(f"{current_layer()}/{name}" if current_layer() else name):
        yield f"{current_layer()}/"


@contextmanager
def observing(callback: Callable[[str, Array], None]) -> Iterator[None]:
    """Call `callback(name, array)` for each `mark` of one eager run."""
    frame = current.frame
    before, frame.observer = frame.observer, callback
    frame.marks.clear()
    try:
        yield
    finally:
        frame.observer = before
