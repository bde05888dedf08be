"""Whether each row of a signature's outputs depends on the same row of its inputs alone.

A server may then join several requests into one batch. The batch is followed through the graph as
a symbolic size, n in this example:

    x        [n, 7, 8]   has rows on axis 0
    sizes    (7 * n, 8)  counts the batch
    flat     [7 * n, 8]  = reshape(x, sizes), has rows: the batch is the major part of axis 0
    weights  [8, 4]      does not depend on the batch
    y        [7 * n, 4]  = flat @ weights, has rows: the axis map takes flat's axis 0 to y's

Every value must be one of these three things. Anything else ends the proof, as a sum over axis 0 of
y would: its axis map takes that axis nowhere.
"""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.subgraphs import arguments_of, first_captured
from edgeflow_converter.ir import Dim, Graph, Kind, Node, Symbol, Value, dims
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.ir.signature import Role


class _Mixed(Exception):
    """Rows may affect each other."""


def _require(condition: object) -> None:
    if not condition:
        raise _Mixed


class _Proof:
    def __init__(self, batch: Symbol) -> None:
        self.batch = batch
        # For each value that has rows, their axis.
        self.axes: dict[Value, int] = {}
        # The lists of sizes that count the batch.
        self.counts: set[Value] = set()
        # The sizes that do not depend on it.
        self.batch_free: set[Dim] = set()

    def _is_batch_free(self, size: Dim) -> bool:
        """Whether a size is known not to depend on the batch."""
        if isinstance(size, int) or size in self.batch_free:
            return True
        return size.unknowns <= self.batch_free

    def record_rows(self, value: Value) -> None:
        """Exactly one axis must be a multiple of the batch, by a factor that is free of it."""
        multiples = {
            axis: factor
            for axis, size in enumerate(value.shape)
            if size != 0 and (factor := dims.exact_quotient(size, self.batch)) is not None
        }
        _require(len(multiples) == 1)
        axis, factor = multiples.popitem()
        _require(self._is_batch_free(factor))
        self.axes[value] = axis
        self.batch_free.update(value.shape[:axis] + value.shape[axis + 1 :])

    def _sizes(self, node: Node) -> None:
        contents = node.output.known_contents
        _require(contents is not None)
        if contents is not None and not all(map(self._is_batch_free, contents.flat)):
            self.counts.add(node.output)

    def _reshape(self, x: Value, y: Value) -> None:
        """Rows stay apart if the axes before theirs have the same product in x and in y."""
        before, after = (dims.product(v.shape[: self.axes[v]]) for v in (x, y))
        _require(before == after)

    def _scan(self, node: Node) -> None:
        body, start = subgraphs(node)["body"], first_captured(node.attributes)
        carried = node.attributes["carried"]
        for place, (x, inner) in enumerate(
            zip(arguments_of(p.scan, node.inputs), body.inputs, strict=True)
        ):
            if x in self.axes:
                # Axis 0 of a scanned operand holds the steps, so the rows must be elsewhere.
                is_scanned = carried <= place < start
                _require(not (is_scanned and self.axes[x] == 0))
                self.record_rows(inner)
            elif x in self.counts:
                self.counts.add(inner)
        self.graph(body)
        for before, after in zip(body.inputs[:carried], body.outputs, strict=False):
            _require(self.axes.get(before) == self.axes.get(after))
        for inner, y in zip(body.outputs, node.outputs, strict=True):
            _require(inner not in self.counts)
            if inner in self.axes:
                self.record_rows(y)

    def _with_rows(self, node: Node) -> None:
        for result in node.outputs:
            self.record_rows(result)
        if node.primitive is p.reshape:
            _require(node.operands.x in self.axes and node.operands.shape not in self.axes)
            self._reshape(node.operands.x, node.output)
            return
        # Only a broadcast may give rows when no operand has any: its rows are all equal.
        _require(node.primitive is p.broadcast or any(x in self.axes for x in node.inputs))
        for x, targets in zip(node.inputs, node.axis_map(), strict=True):
            for y in node.outputs:
                rows = self.axes[y]
                if x in self.axes:
                    own = self.axes[x]
                    _require(targets[own] == rows and x.shape[own] == y.shape[rows])
                else:
                    _require(rows not in targets)

    def _without_batch(self, node: Node) -> None:
        for y in node.outputs:
            self.batch_free.update(y.shape)
            if y.known_contents is not None:
                self.batch_free.update(y.known_contents.flat)

    def graph(self, graph: Graph) -> None:
        for node in graph.nodes:
            reads_rows = any(x in self.axes for x in node.inputs)
            counted = [place for place, x in enumerate(node.inputs) if x in self.counts]
            if not reads_rows and not counted:
                self._without_batch(node)
            elif node.primitive is p.scan:
                self._scan(node)
            elif node.primitive.kind is Kind.SHAPE or (
                not reads_rows and node.output.known_contents is not None
            ):
                self._sizes(node)
            else:
                # The batch size may say how large a result is, but must not enter its values.
                _require(all(node.role_of(place) is Role.EXTENTS for place in counted))
                self._with_rows(node)


def has_independent_rows(graph: Graph) -> bool:
    """True only where it is proved, which needs one free first size on every input and output."""
    values = graph.inputs + graph.outputs
    firsts = {value.shape[:1] for value in values}
    if graph.states or not graph.inputs or len(firsts) != 1:
        return False
    batch = next(iter(firsts.pop()), 0)
    if not isinstance(batch, Symbol):
        return False
    proof = _Proof(batch)
    try:
        for x in graph.inputs:
            proof.record_rows(x)
        proof.graph(graph)
    except _Mixed:
        return False
    return all(proof.axes.get(y) == 0 for y in graph.outputs)
