"""One copy of a matrix that is used both as it is and transposed, as tied embeddings are."""

from __future__ import annotations

from dataclasses import replace

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Program, Value
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.passes import compressed, folding
from edgeflow_converter.passes.matching import is_stored
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

# A second copy of a smaller matrix is worth the speed of packed weights.
_LEAST_SHARED_BYTES = 1 << 16


def _matrix(value: Value) -> Array | None:
    """The stored elements of large weights of two axes, which may be compressed."""
    if value.ndim != 2 or not is_stored(value):
        return None
    while value.node:
        value = value.node.operands.x
    assert value.array is not None
    return value.array if value.array.nbytes >= _LEAST_SHARED_BYTES else None


def _looked_up(node: Node) -> Array | None:
    takes_rows = node.primitive is p.gather and node.attributes["axis"] == 0
    return _matrix(node.operands.x) if takes_rows else None


def _multiplied(node: Node) -> Array | None:
    plain = node.primitive is p.matmul and not node.attributes["transpose_b"]
    return _matrix(node.operands.weights) if plain else None


def _transposed_copies(program: Program, distinct: ArraySet) -> set[int]:
    """The ids of the matrices whose transposes are stored already, as a product's weights."""
    nodes = [node for graph in program.signatures.values() for node in graph.all_nodes()]
    kept, copies = set(), set()
    for find in _multiplied, _looked_up:
        for matrix in map(find, nodes):
            if matrix is None:
                continue
            matrix = distinct.add(matrix)
            if id(matrix) in kept:
                continue
            if id(distinct.add(matrix.T)) in kept:
                copies.add(id(matrix))
            elif find is _multiplied:
                kept.add(id(matrix))
    return copies


def share_transposed(program: Program) -> Program:
    distinct = ArraySet()
    copies = _transposed_copies(program, distinct)
    if not copies:
        return program
    rules = Rules()

    @rules.on(p.gather, p.matmul)
    def read_transposed(node: Node, rewriter: Rewriter) -> Results:
        lookup = node.primitive is p.gather
        matrix = _looked_up(node) if lookup else _multiplied(node)
        if matrix is None or id(distinct.add(matrix)) not in copies:
            return None
        if not lookup:
            weights = p.transpose(node.operands.weights, axes=(1, 0))
            return changed(node, weights=weights, transpose_b=True)
        columns = changed(node, x=p.transpose(node.operands.x, axes=(1, 0)), axis=1)
        return p.transpose(columns, axes=(*range(1, columns.ndim), 0))

    rules = folding.RULES + compressed.RULES + rules
    return replace(program, signatures={name: rules(g) for name, g in program.signatures.items()})
