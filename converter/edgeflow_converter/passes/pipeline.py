"""The order of the passes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.passes import (
    activations,
    arithmetic,
    attention,
    compressed,
    control,
    epilogues,
    folding,
    integer,
    layout,
    movement,
    norms,
    products,
    training,
    winograd,
)
from edgeflow_converter.passes.elementwise_fusion import fuse_elementwise
from edgeflow_converter.passes.legalize import legalize
from edgeflow_converter.passes.rewriter import Rules
from edgeflow_converter.passes.scheduling import schedule
from edgeflow_converter.passes.sharing import share_transposed

_SIMPLIFY = folding.RULES + movement.RULES + compressed.RULES + arithmetic.RULES + control.RULES
_PREPARE = _SIMPLIFY + attention.UNMERGING
_LAYOUT = _SIMPLIFY + attention.ARRANGING + layout.RULES
_SPECULATE = _LAYOUT + layout.SPECULATIVE + products.RESHAPING + epilogues.BIASES
_RECOGNISE = _SIMPLIFY + activations.RULES + norms.RULES + attention.RULES + attention.ARRANGING
_FUSE = _SIMPLIFY + movement.FINISHING + products.RULES + products.RESHAPING
_FUSE += arithmetic.FINISHING + epilogues.RULES + norms.EPILOGUES
_SPLIT = _FUSE + products.SPLITTING
_WIDEN_LITTLE = _SIMPLIFY + folding.SMALL_DEQUANTIZE + compressed.LOOKUPS


def _has(graph: Graph, *primitives: object) -> bool:
    return any(node.primitive in primitives for node in graph.all_nodes())


def _run(rules: Rules, graph: Graph) -> Graph:
    return schedule(rules(graph))


def _sunk(rules: Rules, graph: Graph) -> Graph:
    """Sinking is greedy, so its result is kept only if it moves no more elements than before."""
    sunk = _run(rules, graph)
    return sunk if layout.elements_transposed(sunk) <= layout.elements_transposed(graph) else graph


def channels_last(graph: Graph) -> Graph:
    graph = _sunk(_LAYOUT, graph)
    return _sunk(_SPECULATE, graph) if any(map(layout.may_speculate, graph.all_nodes())) else graph


def _fuse_graph(graph: Graph) -> Graph:
    graph = _run(_RECOGNISE, _run(_PREPARE, legalize(schedule(graph))))
    if _has(graph, p.transpose):
        # Attention is plainest as it was written, and a norm over channels once those are last.
        graph = _run(_RECOGNISE, channels_last(graph))
    graph = _run(_FUSE, graph)
    return _run(_SPLIT, graph) if any(map(products.is_split, graph.all_nodes())) else graph


def _finish_graph(graph: Graph) -> Graph:
    if any(map(integer.applies, graph.all_nodes())):
        graph = _run(_SIMPLIFY, graph)
        for stage in integer.STAGES:
            graph = _run(stage + _SIMPLIFY, graph)
    if _has(graph, p.dequantize):
        graph = _run(_WIDEN_LITTLE, graph)
    if any(map(winograd.gains, graph.all_nodes())):
        graph = _run(winograd.RULES, graph)
    if any(map(training.applies, graph.all_nodes())):
        graph = _run(training.RULES, graph)
    return graph


def each_graph(transform: Callable[[Graph], Graph], program: Program) -> Program:
    try:
        signatures = {name: transform(graph) for name, graph in program.signatures.items()}
    except OperandError as error:
        raise ConversionError(f"the model is not valid for its inputs' shapes: {error}") from None
    return replace(program, signatures=signatures)


def fuse(program: Program) -> Program:
    """The passes on floats. The quantizer works on their result."""
    return share_transposed(each_graph(_fuse_graph, program))


def finish(program: Program) -> Program:
    """The passes that choose what the runtime runs: no other may follow them."""
    return each_graph(fuse_elementwise, each_graph(_finish_graph, program))


def optimize(program: Program) -> Program:
    return finish(fuse(program))
