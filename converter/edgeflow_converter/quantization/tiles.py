"""Keeping cross-attention's keys and values in float16, since each token reads all of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Graph, Node, Program, State, Value, parameter
from edgeflow_converter.ir.rewrite import Inputs, Results, apply, inline, rewrite
from edgeflow_converter.passes.stages import each_graph


def with_float16_tiles(program: Program) -> Program:
    """Every `tiled_attention` reads float16, and the states that it reads are float16."""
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
