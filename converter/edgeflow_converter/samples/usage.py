"""What a graph does with an input, which says what values and sizes are valid for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Dim, Graph, Kind, Node, Value


@dataclass(frozen=True)
class Cache:
    """An input or a state that a run appends to."""

    axis: int
    # The shape of what is appended. But for `axis`, the cache must have the same.
    appended: tuple[Dim, ...]


def table_size(graph: Graph, value: Value) -> int | None:
    """The fewest rows of a table that the input indexes, as token ids do."""

    def keeps_indices(node: Node, x: Value) -> bool:
        # Exporters clamp indices, or wrap the negative ones with a `where`.
        adjusts = node.primitive in (p.minimum, p.maximum, p.select) and x.dtype.kind != "b"
        return adjusts or _keeps_values(node, x)

    sizes = (
        node.operands.x.shape[node.attributes["axis"]]
        for node, x in _uses(graph, value, keeps_indices)
        if node.primitive is p.gather and node.operands.indices is x
    )
    return min((size for size in sizes if isinstance(size, int) and size), default=None)


def holds_positions(graph: Graph, value: Value) -> bool:
    """Whether the input, times some frequencies, becomes the angles of a rotary embedding."""

    def scales(node: Node, x: Value) -> bool:
        return node.primitive in (p.multiply, p.matmul) or _keeps_values(node, x)

    readers = (node.primitive for node, _ in _uses(graph, value, scales))
    return value.dtype.kind in "iu" and any(each in (p.sin, p.cos) for each in readers)


def compared_with(graph: Graph, value: Value) -> list[int]:
    """The numbers that the input is tested for, such as the sample rates that a model knows."""
    constants = (
        other.array
        for node, _ in _uses(graph, value, _keeps_values)
        if node.primitive is p.equal
        for other in node.inputs
    )
    return sorted({int(x.item()) for x in constants if x is not None and x.size == 1})


def as_cache(graph: Graph, value: Value) -> Cache | None:
    """If the value is floats that are joined to others along a free axis."""

    def keeps_axes(node: Node, x: Value) -> bool:
        keeps = _keeps_values(node, x) and node.output.ndim == x.ndim
        return keeps and node.primitive not in (p.concatenate, p.transpose)

    if value.dtype.kind != "f":
        return None
    for node, x in _uses(graph, value, keeps_axes):
        if node.primitive is p.concatenate and node.operands.parts[0] is x:
            axis, appended = node.attributes["axis"], node.operands.parts[-1]
            if not isinstance(value.shape[axis], int) and appended.array is None:
                return Cache(axis, appended.shape)
        if node.primitive is p.cached_attention:
            named = node.operands
            for past, new in (named.past_keys, named.keys), (named.past_values, named.values):
                if past is x:
                    batch, tokens, heads, depth = new.shape
                    return Cache(axis=2, appended=(batch, heads, tokens, depth))
    return None


def _keeps_values(node: Node, x: Value) -> bool:
    return node.primitive.kind in (Kind.MOVEMENT, Kind.CAST) and x in node.data_inputs


def _uses(
    graph: Graph, value: Value, passes_on: Callable[[Node, Value], bool]
) -> Iterator[tuple[Node, Value]]:
    """Each node that reads the value, or a result that it was passed on to, with what it reads."""
    pending, seen = [value], {value}
    while pending:
        each = pending.pop()
        for node in filter(None, graph.users.get(each, ())):
            yield node, each
            if node.outputs and node.output not in seen and passes_on(node, each):
                seen.add(node.output)
                pending.append(node.output)
