"""Recognising a decoder's cache: states that are extended by `concatenate` and then attended to.

    before                                          after
    keys = concatenate(past_keys, k, axis=2)
    values = concatenate(past_values, v, axis=2)    y, keys, values = cached_attention(
    y = attention(q, keys, values, mask)                past_keys, past_values, q, k, v, mask)

The mask stays as the source computes it, so the result is right for whatever the caller passes.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Node, Value
from edgeflow_converter.ir.rewrite import Inputs, Results, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.primitives.caches import CACHE_DTYPES, LENGTH_AXIS


@dataclass(frozen=True)
class _Growth:
    """A state, and how a run extends it."""

    past: Value
    joining: Node
    # Among the graph's outputs.
    place: int


def _uncast(x: Value) -> Value:
    """A float16 model has casts between its cache and the attention, which is in float32."""
    cast = x.made_by(p.cast)
    return cast.operands.x if cast and {x.dtype, cast.operands.x.dtype} <= CACHE_DTYPES else x


def _readers(graph: Graph, x: Value) -> list[Node | None]:
    """Those that read its elements, directly or through a cast. None is an output of the graph."""
    found: list[Node | None] = []
    for user in graph.users[x]:
        if user and _uncast(user.output) is x:
            found += _readers(graph, user.output)
        elif not user or user.primitive is not p.shape_of:
            found.append(user)
    return found


def _growth(graph: Graph, attention: Node, present: Value) -> _Growth | None:
    joining = _uncast(present).made_by(p.concatenate)
    if not joining or len(joining.inputs) != 2 or joining.attributes["axis"] != LENGTH_AXIS:
        return None
    past, new = _uncast(joining.inputs[0]), joining.inputs[1]
    states = graph.inputs[len(graph.inputs) - len(graph.states) :]
    if past not in states or _readers(graph, past) != [joining]:
        return None
    place = len(graph.outputs) - len(states) + states.index(past)
    readers = _readers(graph, joining.output)
    is_kept = _uncast(graph.outputs[place]) is joining.output
    if not is_kept or len(readers) != 2 or attention not in readers:
        return None
    tokens = attention.operands.queries.shape[2 if attention.attributes["heads_first"][0] else 1]
    return _Growth(past, joining, place) if new.shape[LENGTH_AXIS] == tokens else None


def _growths(graph: Graph, node: Node) -> tuple[_Growth, _Growth] | None:
    if node.primitive is not p.attention or node.attributes["heads_first"][1:3] != (1, 1):
        return None
    keys, values = (_growth(graph, node, x) for x in (node.operands.keys, node.operands.values))
    return (keys, values) if keys and values else None


def _tokens_first(x: Value) -> Value:
    return arrays.move_axis(arrays.cast(x, FLOAT32), 1, 2)


def _for_every_key(mask: Value, key_count: Value) -> Value:
    mask = arrays.expand_dims(mask, *range(4 - mask.ndim))
    return arrays.broadcast(mask, [*arrays.sizes(mask)[:3], key_count])


def recognise_caches(graph: Graph) -> Graph:
    found = {node: pair for node in graph.nodes if (pair := _growths(graph, node))}
    growths = {growth.joining: growth for pair in found.values() for growth in pair}
    # In the new graph: what each `concatenate` appends, and the present for each output.
    appended: dict[Node, Value] = {}
    presents: dict[int, Value] = {}

    def present_shape(growth: _Growth) -> Value:
        """The present is no longer there to be measured."""
        is_length = (np.arange(4) == LENGTH_AXIS).astype(np.int64)
        return p.shape_of(growth.past) + p.shape_of(appended[growth.joining]) * is_length

    def attend(node: Node, inputs: Inputs) -> Value:
        keys, values = found[node]
        queries, _, _, mask = inputs
        queries_flag, *_, result_flag = node.attributes["heads_first"]
        if mask is not None:
            mask = _for_every_key(mask, p.gather(present_shape(keys), LENGTH_AXIS))
        y, presents[keys.place], presents[values.place] = p.cached_attention(
            keys.past,
            values.past,
            _tokens_first(queries) if queries_flag else queries,
            _tokens_first(appended[keys.joining]),
            _tokens_first(appended[values.joining]),
            None,
            None,
            mask,
            scale=node.attributes["scale"],
            causal=False,
        )
        return arrays.move_axis(y, 1, 2) if result_flag else y

    def replacement(node: Node, inputs: Inputs) -> Results:
        if node in growths:
            appended[node] = inputs[1]
        elif node.primitive is p.shape_of and (maker := _uncast(node.inputs[0]).node) in growths:
            return present_shape(growths[maker])
        elif node.primitive is p.shape_of:
            return p.shape_of(_uncast(inputs[0]))
        return attend(node, inputs) if node in found else None

    if not found:
        return graph
    graph = rewrite(graph, replacement)
    return replace(graph, outputs=tuple(presents.get(i, y) for i, y in enumerate(graph.outputs)))
