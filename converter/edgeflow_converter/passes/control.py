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
    flag, operands = node.operands.flag, node.operands.operands
    if flag.array is None:
        return None
    return inline(node.attributes["if_true" if flag.array else "if_false"], operands)


@RULES.on(p.check)
def passed_check(node: Node, rewriter: Rewriter) -> Results:
    return node.operands.x if scalar_of(node.operands.flag) else None


def _own_copy(weights: Value) -> Value:
    if weights.node is None:
        return weights
    copy: Value = apply(weights.node, list(map(_own_copy, weights.node.inputs)))[0]
    return copy


@RULES.on(p.cond, p.while_loop, p.scan)
def fewer_operands(node: Node, rewriter: Rewriter) -> Results:
    """Drops unused operands, and moves weights into the subgraph, where they can be packed."""
    arguments, graphs = arguments_of(node.primitive, node.inputs), subgraphs(node)
    start = first_captured(node.attributes)

    def is_used(place: int) -> bool:
        return any(graph.users.get(graph.inputs[place]) for graph in graphs.values())

    kept = [
        place
        for place, x in enumerate(arguments)
        if place < start or (not is_stored(x) and is_used(place))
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

    flag = [] if node.primitive is p.scan else [node.operands.flag]
    changes = {name: narrowed(graph) for name, graph in graphs.items()}
    return apply(node, [*flag, *(arguments[place] for place in kept)], **changes)
