"""Computing what depends on constants alone, while the file stays about the size of the source."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Graph, Node, Value, constant, dims, evaluate
from edgeflow_converter.passes.matching import is_matrix
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

# Results may outgrow their operands by this many bytes in all, or by this share of the weights.
_LEAST_ALLOWANCE = 1 << 14
_SHARE_ALLOWED = 0.01
# A chain of constants is not computed through a tensor of more bytes than this.
_LARGEST_INTERMEDIATE = 1 << 27

RULES = Rules()


def _bytes(values: Sequence[Value]) -> float:
    return sum(dims.element_count(value.shape) * value.dtype.itemsize for value in values)


def _widens_weights(node: Node) -> bool:
    """Folding such a cast would store float16 weights as float32."""
    if node.primitive is not p.cast:
        return False
    x, y = node.operands.x, node.output
    floats = x.dtype.kind == y.dtype.kind == "f"
    return floats and x.dtype.itemsize < y.dtype.itemsize and is_matrix(x.shape)


class _GrowthBudget:
    """By how many bytes folding may still make the file grow."""

    def __init__(self, graph: Graph) -> None:
        stored = _bytes([value for value in graph.users if value.array is not None])
        self.allowance = max(_LEAST_ALLOWANCE, stored * _SHARE_ALLOWED)
        # For each value that is fixed but was not folded, the constants that it is made from.
        self.sources: dict[Value, frozenset[Value]] = {}


@RULES.where(lambda primitive: primitive.foldable)
def fold(node: Node, rewriter: Rewriter) -> Results:
    budget = rewriter.state(_GrowthBudget)
    sources: set[Value] = set()
    for x in node.inputs:
        if x is None:
            continue
        if x.array is None and x not in budget.sources:
            return None
        sources |= budget.sources.get(x, {x})
    size = _bytes(node.outputs)
    growth = size - _bytes(list(sources))
    if _widens_weights(node):
        return None
    if growth > budget.allowance:
        # A later step, such as a slice, may make it small enough again.
        if size <= _LARGEST_INTERMEDIATE:
            budget.sources.update(dict.fromkeys(node.outputs, frozenset(sources)))
        return None
    try:
        arrays = evaluate(Graph((), node.outputs), [])
    except OperandError:
        # It may be in a branch that is never taken. If not, the run reports it.
        return None
    budget.allowance -= max(growth, 0)
    return [constant(array) for array in arrays]


SMALL_DEQUANTIZE = Rules()


@SMALL_DEQUANTIZE.on(p.dequantize)
def fold_vector(node: Node, rewriter: Rewriter) -> Results:
    """A bias or a scalar that no integer primitive took is as well stored as floats."""
    if all(x.array is not None for x in node.inputs) and not is_matrix(node.output.shape):
        return constant(evaluate(Graph((), node.outputs), [])[0])
    return None
