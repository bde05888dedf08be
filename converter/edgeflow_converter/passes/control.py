"""Control flow that is decided at conversion, and operands that a subgraph does not need."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.subgraphs import arguments_of, first_captured
from edgeflow_converter.ir import Graph, Node, Value
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.ir.rewrite import apply, inline, rewrite
from edgeflow_converter.passes.matching import is_stored, scalar_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


@RULES.on(p.cond)
def known_branch(node: Node, rewriter: Rewriter) -> Results:
    flag, *operands = node.inputs
    if flag.array is None:
        return None
    return inline(node.attributes["if_true" if flag.array else "if_false"], operands)


@RULES.on(p.check)
def passed_check(node: Node, rewriter: Rewriter) -> Results:
    return node.inputs[0] if scalar_of(node.inputs[1]) else None


def _own_copy(weights: Value) -> Value:
    if weights.node is None:
        return weights
    return apply(weights.node, list(map(_own_copy, weights.node.inputs)))[0]


@RULES.on(p.cond, p.while_loop, p.scan)
def fewer_operands(node: Node, rewriter: Rewriter) -> Results:
    """Unused operands go. Weights move into the subgraph, so that its products see them."""
    arguments, graphs = arguments_of(node.primitive, node.inputs), subgraphs(node)
    start = first_captured(node.attributes)
    kept = [
        place
        for place, x in enumerate(arguments)
        if place < start
        or (
            not is_stored(x)
            and any(graph.users.get(graph.inputs[place]) for graph in graphs.values())
        )
    ]
    if len(kept) == len(arguments):
        return None

    def narrowed(graph: Graph) -> Graph:
        inputs = [
            _own_copy(x) if place >= start and is_stored(x) else graph.inputs[place]
            for place, x in enumerate(arguments)
        ]
        outputs = rewrite(graph, inputs=inputs).outputs
        return Graph(tuple(graph.inputs[place] for place in kept), outputs)

    flag = node.inputs[: len(node.inputs) - len(arguments)]
    changes = {name: narrowed(graph) for name, graph in graphs.items()}
    return apply(node, [*flag, *(arguments[place] for place in kept)], **changes)
