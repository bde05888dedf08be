"""Which states are caches: keys or values that an interpreter can append to in place."""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Kind, Program, State, Value
from edgeflow_converter.primitives.caches import LENGTH_AXIS


class CacheKind(IntEnum):
    """As in the schema."""

    NONE = 0
    KEYS = 1
    VALUES = 2


def _kind_in(graph: Graph, state: State, before: Value, after: Value) -> CacheKind:
    """The runtime has neither the old value nor the new one as a tensor that others could read."""
    node = after.node
    if node is None or node.primitive is not p.cached_attention:
        return CacheKind.NONE
    readers = [
        user for user in graph.users[before] if not user or user.primitive.kind != Kind.SHAPE
    ]
    if readers != [node] or graph.users[after] != [None] or state.initial.shape[LENGTH_AXIS]:
        return CacheKind.NONE
    _, present_keys, present_values = node.outputs
    if before is node.operands.past_keys and after is present_keys:
        return CacheKind.KEYS
    if before is node.operands.past_values and after is present_values:
        return CacheKind.VALUES
    return CacheKind.NONE


def caches_of(program: Program) -> dict[str, CacheKind]:
    """The states that start empty, and that every signature only extends by `cached_attention`."""
    kinds: dict[str, set[CacheKind]] = defaultdict(set)
    for graph in program.signatures.values():
        befores = graph.inputs[len(graph.input_ports) :]
        afters = graph.outputs[len(graph.output_ports) :]
        for state, before, after in zip(graph.states, befores, afters, strict=True):
            grows = before.ndim == 4 and not isinstance(before.shape[LENGTH_AXIS], int)
            kinds[state.name].add(
                _kind_in(graph, state, before, after) if grows else CacheKind.NONE
            )
    agreed = {name: found.pop() for name, found in kinds.items() if len(found) == 1}
    return {name: kind for name, kind in agreed.items() if kind != CacheKind.NONE}
