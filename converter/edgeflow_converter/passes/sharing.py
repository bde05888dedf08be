"""One copy of a matrix that is used both as it is and transposed, as tied embeddings are."""

from __future__ import annotations

from dataclasses import replace

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Program, Value
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.ir.rewrite import apply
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
        value = value.node.inputs[0]
    assert value.array is not None
    return value.array if value.array.nbytes >= _LEAST_SHARED_BYTES else None


def _looked_up(node: Node) -> Array | None:
    table = node.inputs[0]
    return _matrix(table) if node.primitive is p.gather and not node.attributes["axis"] else None


def _multiplied(node: Node) -> Array | None:
    plain = node.primitive is p.matmul and not node.attributes["transpose_b"]
    return _matrix(node.inputs[1]) if plain else None


def share_transposed(program: Program) -> Program:
    nodes = [node for graph in program.signatures.values() for node in graph.all_nodes()]
    distinct, kept, mirrored = ArraySet(), set(), set()
    for find in _multiplied, _looked_up:
        for matrix in map(find, nodes):
            if matrix is None or id(matrix := distinct.add(matrix)) in kept:
                continue
            if id(distinct.add(matrix.T)) in kept:
                mirrored.add(id(matrix))
            elif find is _multiplied:
                kept.add(id(matrix))
    if not mirrored:
        return program
    rules = Rules()

    @rules.on(p.gather, p.matmul)
    def read_transposed(node: Node, rewriter: Rewriter) -> Results:
        lookup = node.primitive is p.gather
        matrix = _looked_up(node) if lookup else _multiplied(node)
        if matrix is None or id(distinct.add(matrix)) not in mirrored:
            return None
        operands, place = list(node.inputs), 0 if lookup else 1

        operands[place] = p.transpose(operands[place], axes=(1, 0))
        if not lookup:
            return apply(node, operands, transpose_b=True)
        columns = p.gather(*operands, axis=1)
        return p.transpose(columns, axes=(*range(1, columns.ndim), 0))

    rules = folding.RULES + compressed.RULES + rules
    return replace(program, signatures={name: rules(g) for name, g in program.signatures.items()})
