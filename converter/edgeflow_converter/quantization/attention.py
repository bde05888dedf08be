"""What quantization does to attention, which has no weights."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Node, Program, State, Value, dims, parameter
from edgeflow_converter.ir.rewrite import Inputs, Results, apply, inline, rewrite
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.stages import each_graph
from edgeflow_converter.primitives.integer_attention import MOST_DEPTH, MOST_KEYS

# With fewer keys, attention is too small a part of a model's time to be worth any error.
_FEWEST_ROUNDED_KEYS = 1024


def with_rounded_attention(program: Program, exempt: Collection[str]) -> Program:
    """Unmasked attention over many keys, as in Whisper's encoder, multiplies int16.

    It stays float if an `exempt` layer is part of it, as its projections are.
    """

    def rule(node: Node, operands: Inputs) -> Results:
        if not _is_worth_rounding(node) or any(name.startswith(node.layer) for name in exempt):
            return None
        return p.rounded_attention(*operands[:3], scale=node.attributes["scale"])

    def transform(graph: Graph) -> Graph:
        return rewrite(graph, rule) if any(map(_is_worth_rounding, graph.nodes)) else graph

    return each_graph(transform, program)


def _is_worth_rounding(node: Node) -> bool:
    if node.primitive is not p.attention or node.operands.mask is not None:
        return False
    sizes = dims.static(node.operands.keys.shape[1:])
    if sizes is None or any(node.attributes["heads_first"]) or node.output.dtype != FLOAT32:
        return False
    keys, heads, depth = sizes
    fits = _FEWEST_ROUNDED_KEYS <= keys <= MOST_KEYS and 0 < depth <= MOST_DEPTH
    return fits and heads == node.operands.queries.shape[2]


def with_float16_tiles(program: Program) -> Program:
    """Each token reads all the tiles of a `tiled_attention`, so their states become float16."""
    if not any(_readers(graph) for graph in program.signatures.values()):
        return program
    narrowed = {
        state.name: State(state.name, state.initial.astype(np.float16))
        for graph in program.signatures.values()
        for state, x in zip(graph.states, graph.inputs[len(graph.input_ports) :], strict=True)
        if any(user in _readers(graph) for user in graph.users.get(x, ()))
    }
    return each_graph(lambda graph: rewrite(_with_states(graph, narrowed), _read_halves), program)


def _readers(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.primitive is p.tiled_attention]


def _halves(x: Value) -> Value:
    widening = x.made_by(p.cast)
    if widening and widening.operands.x.dtype == np.float16:
        return widening.operands.x
    return arrays.cast(x, np.float16)


def _read_halves(node: Node, operands: Inputs) -> Results:
    if node.primitive is not p.tiled_attention:
        return None
    named = node.named(operands)
    return apply(node, operands, keys=_halves(named.keys), values=_halves(named.values))


def _with_states(graph: Graph, narrowed: dict[str, State]) -> Graph:
    """With these in place of the states of the same names."""
    places = [i for i, state in enumerate(graph.states) if state.name in narrowed]
    inputs = [x.stand_in() for x in graph.inputs]
    for place in places:
        at = len(graph.input_ports) + place
        inputs[at] = parameter(np.float16, inputs[at].shape)
    widened = [arrays.cast(new, old.dtype) for new, old in zip(inputs, graph.inputs, strict=True)]
    outputs = list(inline(graph, widened))
    for place in places:
        at = len(graph.output_ports) + place
        outputs[at] = _halves(outputs[at])
    states = tuple(narrowed.get(state.name, state) for state in graph.states)
    return replace(graph, inputs=tuple(inputs), outputs=tuple(outputs), states=states)
