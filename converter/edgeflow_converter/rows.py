"""Whether each row of a signature's outputs depends on the same row of its inputs alone.

The batch is followed through the graph as a symbolic size. A value is one of three things: it has
the batch as the major part of one axis; it is a list of sizes, some of which count the batch; or it
does not depend on the batch at all. Anything else ends the proof.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Dim, Graph, Node, Symbol, Value, dims
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.primitives.integer_products import is_pointwise
from edgeflow_converter.primitives.windows import Window
from edgeflow_converter.subgraphs import arguments_of, first_captured


class _Mixed(Exception):
    """Rows may affect each other."""


def _require(condition: object) -> None:
    if not condition:
        raise _Mixed


def _last(node: Node) -> Collection[int]:
    return [node.inputs[0].ndim - 1]


def _image(node: Node) -> Collection[int]:
    return range(1, node.inputs[0].ndim)


def _axis(node: Node) -> Collection[int]:
    return [node.attributes["axis"]]


def _listed(node: Node) -> Collection[int]:
    x, axes = node.inputs
    _require(axes.array is not None)
    return [axis % x.ndim for axis in axes.array.tolist()]


def _resized(node: Node) -> Collection[int]:
    """The axes that a slice or a pad does not leave as they are."""
    x, steps = (
        node.inputs[0],
        node.inputs[3].contents if node.primitive is p.strided_slice else None,
    )
    return [
        axis
        for axis, size in enumerate(x.shape)
        if size != node.output.shape[axis] or (steps is not None and steps[axis] != 1)
    ]


def _scaled(node: Node) -> Collection[int]:
    return (
        range(node.output.ndim)
        if node.attributes["block"]
        else _axis(node)
        if node.inputs[1].ndim
        else []
    )


def _window(node: Node) -> Collection[int]:
    """Of an integer product, which without a window is a matrix product of any rank."""
    geometry = (
        node.attributes[name] for name in ("size", "strides", "dilations", "padding", "pads")
    )
    return _last(node) if is_pointwise(Window(*geometry)) else _image(node)


def _scope(node: Node) -> Collection[int]:
    whole = {p.Scope.TENSOR: range(node.output.ndim), p.Scope.IMAGES: _image(node)}
    return whole.get(node.attributes["scope"], _last(node))


# For steps whose first operand alone may have rows: the axes along which they combine elements.
_MIXED_AXES: dict[Any, Callable[[Node], Collection[int]]] = {
    **dict.fromkeys([p.softmax, p.layer_norm, p.cumulate, p.top_k], _last),
    **dict.fromkeys([p.max_pool, p.average_pool, p.patches, p.fold], _image),
    **dict.fromkeys([p.reduce_sum, p.reduce_mean, p.reduce_product], _listed),
    **dict.fromkeys([p.reduce_min, p.reduce_max], _listed),
    **dict.fromkeys([p.strided_slice, p.pad], _resized),
    **dict.fromkeys([p.quantize, p.dequantize], _scaled),
    **dict.fromkeys([p.transpose, p.check], lambda node: []),
    **dict.fromkeys([p.look_up, p.compressed_gather], lambda node: []),
    **dict.fromkeys([p.integer_average_pool, p.integer_depthwise], _image),
    p.integer_mean: lambda node: range(node.attributes["first"], node.attributes["end"]),
    p.quantize_dynamically: _scope,
    p.interpolate: _axis,
    p.group_norm: lambda node: range(1, node.output.ndim),
}
# The same for products with fixed weights, whose residual and input's scales have rows as well.
_MIXED_BY_PRODUCTS: dict[Any, Callable[[Node], Collection[int]]] = {
    **dict.fromkeys([p.integer_product, p.dynamic_product], _window),
    **dict.fromkeys([p.compressed_product, p.block_product], _last),
}
# Each has its weights, their two parameters and the bias first.
_FIRST_WITH_ROWS = 5
# Operands that are sizes, by their first place. These may count the batch.
_SIZE_OPERANDS = {p.reshape: 1, p.broadcast: 1, p.strided_slice: 2}


class _Proof:
    def __init__(self, batch: Symbol) -> None:
        self.batch = batch
        self.axes: dict[Value, int] = {}
        self.counts: set[Value] = set()
        self.free: set[Dim] = set()

    def _is_free(self, size: Dim) -> bool:
        """Whether a size is known not to depend on the batch."""
        if isinstance(size, int) or size in self.free:
            return True
        return all(Symbol((((a,), 1),)) in self.free for atoms, _ in size.terms for a in atoms)

    def has_rows(self, value: Value) -> None:
        """Records a value, which must have the batch in just one axis."""
        axes = [
            a
            for a, s in enumerate(value.shape)
            if s != 0 and dims.exact_quotient(s, self.batch) is not None
        ]
        _require(len(axes) == 1)
        _require(self._is_free(dims.exact_quotient(value.shape[axes[0]], self.batch) or 0))
        self.axes[value] = axes[0]
        self.free.update(value.shape[: axes[0]] + value.shape[axes[0] + 1 :])

    def _aligned(self, operands: Collection[Any], y: Value) -> None:
        """Operands that broadcast against y: each has y's rows, or is stretched over them."""
        axis = self.axes[y] - y.ndim
        for x in operands:
            if x is not None and x in self.axes:
                _require(self.axes[x] - x.ndim == axis and x.shape[axis] == y.shape[axis])
            elif x is not None:
                _require(x.ndim < -axis or x.shape[axis] == 1)

    def _sizes(self, node: Node) -> None:
        contents = node.output._contents
        _require(contents is not None)
        if contents is not None and not all(map(self._is_free, contents.flat)):
            self.counts.add(node.output)

    def _reshape(self, x: Value, y: Value) -> None:
        before, after = (dims.product(v.shape[: self.axes[v]]) for v in (x, y))
        _require(before == after)

    def _product(self, node: Node) -> None:
        """A convolution or a product, with or without compressed operands and an epilogue."""
        (x, *others), y = node.inputs, node.output
        if "groups" in node.attributes:
            _require(self.axes.get(x) == 0)
        elif node.primitive is p.attention:
            _require(all(self.axes.get(each) == 0 for each in node.inputs[:3]))
        else:
            _require(self.axes[y] < y.ndim - 1 and x in self.axes)
            if self.axes[y] == y.ndim - 2:
                rows_axis = x.ndim - 2 + bool(node.attributes.get("transpose_a"))
                _require(self.axes[x] == rows_axis)
                _require(all(each.shape == y.shape for each in others if each in self.axes))
                _require(others[0] not in self.axes)
            else:
                self._aligned(node.inputs[:2], y)
        if node.primitive is p.attention:
            self._aligned(node.inputs, y)
        self._aligned([each for each in others if each in self.axes], y)
        _require("groups" not in node.attributes or others[0] not in self.axes)

    def _scan(self, node: Node) -> None:
        body, start = subgraphs(node)["body"], first_captured(node.attributes)
        carried = node.attributes["carried"]
        for place, (x, inner) in enumerate(
            zip(arguments_of(p.scan, node.inputs), body.inputs, strict=True)
        ):
            if x in self.axes:
                _require(not carried <= place < start or self.axes[x])
                self.has_rows(inner)
            elif x in self.counts:
                self.counts.add(inner)
        self.graph(body)
        for before, after in zip(body.inputs[:carried], body.outputs, strict=False):
            _require(self.axes.get(before) == self.axes.get(after))
        for inner, y in zip(body.outputs, node.outputs, strict=True):
            _require(inner not in self.counts)
            if inner in self.axes:
                self.has_rows(y)

    def _with_rows(self, node: Node) -> None:
        primitive, (x, *others), y = node.primitive, node.inputs, node.output
        for result in node.outputs:
            self.has_rows(result)
        if primitive.elementwise or primitive in (p.integer_add, p.integer_multiply):
            self._aligned(node.inputs, y)
        elif primitive is p.fused_elementwise:
            for result in node.outputs:
                self._aligned(node.inputs, result)
        elif primitive is p.broadcast:
            _require(others[0] not in self.axes)
            self._aligned([x], y)
        elif primitive is p.concatenate:
            _require(self.axes[y] != node.attributes["axis"])
            _require(all(part in self.axes for part in node.inputs))
            self._aligned(node.inputs, y)
        elif primitive is p.gather:
            _require((x in self.axes) != (others[0] in self.axes))
            _require(self.axes.get(x) != node.attributes["axis"])
        elif primitive in (p.matmul, p.convolution, p.attention):
            self._product(node)
        elif primitive is p.dequantize and others[0] in self.axes and not node.attributes["block"]:
            _require(self.axes.get(x) == node.attributes["axis"] and others[1] in self.axes)
        elif primitive in _MIXED_BY_PRODUCTS:
            _require(x in self.axes and self.axes[x] not in _MIXED_BY_PRODUCTS[primitive](node))
            _require(not any(each in self.axes for each in node.inputs[1:_FIRST_WITH_ROWS]))
            for each in node.inputs[_FIRST_WITH_ROWS:]:
                _require(each is None or not each.shape or self.axes.get(each) == self.axes[x])
        else:
            _require(x in self.axes and not any(each in self.axes for each in others))
            if primitive is p.reshape:
                self._reshape(x, y)
            else:
                _require(
                    primitive in _MIXED_AXES and self.axes[x] not in _MIXED_AXES[primitive](node)
                )

    def graph(self, graph: Graph) -> None:
        for node in graph.nodes:
            rows = any(x in self.axes for x in node.inputs)
            counted = [place for place, x in enumerate(node.inputs) if x in self.counts]
            if not rows and not counted:
                self.free.update(size for y in node.outputs for size in y.shape)
                self.free.update(
                    s for y in node.outputs if y._contents is not None for s in y._contents.flat
                )
            elif node.primitive is p.scan:
                self._scan(node)
            elif node.primitive is p.shape_of or (not rows and node.output._contents is not None):
                self._sizes(node)
            else:
                _require(min(counted, default=9) >= _SIZE_OPERANDS.get(node.primitive, 9))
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
            proof.has_rows(x)
        proof.graph(graph)
    except _Mixed:
        return False
    return all(proof.axes.get(y) == 0 for y in graph.outputs)
