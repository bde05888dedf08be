"""Writing a graph's nodes in turn, and control flow as subgraphs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, ValueInfoProto

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.exporters.onnx.nodes import RULES, writes
from edgeflow_converter.exporters.onnx.writer import Tensor, Writer, value_info
from edgeflow_converter.ir import Dim, DType, Graph, Node, TensorType, Value, dims
from edgeflow_converter.ir.types import BOOL, INT64

_INDEX_AND_FLAG = TensorType(INT64, ()), TensorType(BOOL, ())


def _write_node(write: Writer, node: Node, operands: Sequence[Tensor | None]) -> Sequence[Tensor]:
    results = RULES[node.primitive](write, node, *operands)
    return [results] if isinstance(results, Tensor) else results


def _before_transpose(write: Writer, node: Node, operands: Sequence[Tensor]) -> Tensor | None:
    """An elementwise node moved before its operands' transpose, so that the next one cancels it."""
    axes, rank = next((x.axes for x in operands if x.source), ()), node.output.ndim
    if (
        len(axes) != rank
        or not all(x.axes == axes or x.array is not None for x in operands)
        or not axes
    ):
        return None
    moved = []
    for x in operands:
        if x.array is not None and x.array.ndim:
            array = x.array.reshape((1,) * (rank - x.array.ndim) + x.array.shape)
            x = write.constant(array.transpose(np.argsort(axes)), name=x.name)
        moved.append(x.source or x)
    (y,) = _write_node(write, node, moved)
    return write.transpose(y, axes)


def write_nodes(write: Writer, graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Adds the graph's nodes to the writer's, and gives its outputs."""
    tensors = dict(zip(graph.inputs, arguments, strict=True))

    def tensor(x: Value) -> Tensor:
        name = x.label.name if x.label else "constant"
        return tensors[x] if x.array is None else write.constant(x.array, name=name)

    for node in graph.nodes:
        if node.primitive not in RULES:
            raise ConversionError(f'ONNX has no form of {node.primitive}, in "{node.layer}"')
        write.layer = node.layer
        operands = [None if x is None else tensor(x) for x in node.inputs]
        given = [x for x in operands if x is not None]
        moved = _before_transpose(write, node, given) if node.primitive.elementwise else None
        results = [moved] if moved else _write_node(write, node, operands)
        tensors.update(zip(node.outputs, results, strict=True))
    return [tensor(y) for y in graph.outputs]


class _Body:
    """A subgraph being written. It sees the tensors of the graphs around it."""

    def __init__(self, outer: Writer, types: Sequence[TensorType]) -> None:
        self.write = Writer(outer.namespace)
        self._inputs = self._ports("input", types)
        self.inputs = [Tensor(x.name, t.dtype) for x, t in zip(self._inputs, types, strict=True)]

    def _ports(self, stem: str, types: Sequence[TensorType]) -> list[ValueInfoProto]:
        fresh = self.write.namespace.fresh
        return [value_info(fresh(f"body_{stem}"), type.dtype, type.shape) for type in types]

    def finish(self, results: Sequence[Tensor], types: Sequence[TensorType]) -> GraphProto:
        return self.write.graph(self._inputs, self._ports("output", types), results)


def _types(values: Sequence[Value]) -> list[TensorType]:
    """With the free sizes unnamed, since ONNX takes a name to be one size throughout."""
    return [
        TensorType(x.dtype, tuple(s if isinstance(s, int) else dims.unknown() for s in x.shape))
        for x in values
    ]


def _dtypes(node: Node) -> list[DType]:
    return [y.dtype for y in node.outputs]


@writes(p.cond)
def _cond(write: Writer, node: Node, flag: Tensor, *operands: Tensor) -> list[Tensor]:
    def branch(graph: Graph) -> GraphProto:
        body = _Body(write, [])
        return body.finish(write_nodes(body.write, graph, operands), _types(graph.outputs))

    first, second = branch(node.attributes["if_true"]), branch(node.attributes["if_false"])
    return write.several("If", [flag], _dtypes(node), then_branch=first, else_branch=second)


@writes(p.while_loop)
def _while_loop(write: Writer, node: Node, flag: Tensor, *operands: Tensor) -> list[Tensor]:
    graph, carried = node.attributes["body"], node.attributes["carried"]
    body = _Body(write, [*_INDEX_AND_FLAG, *_types(graph.inputs[:carried])])
    _index, _flag, *parameters = body.inputs
    results = write_nodes(body.write, graph, [*parameters, *operands[carried:]])
    proto = body.finish(results, _types(graph.outputs))
    return write.several("Loop", [None, flag, *operands[:carried]], _dtypes(node), body=proto)


def _scan_node(write: Writer, node: Node, operands: Sequence[Tensor]) -> list[Tensor]:
    graph, carried = node.attributes["body"], node.attributes["carried"]
    given, reverse = carried + node.attributes["scanned"], int(node.attributes["reverse"])
    body = _Body(write, _types(graph.inputs[:given]))
    results = write_nodes(body.write, graph, [*body.inputs, *operands[given:]])
    return write.several(
        "Scan",
        operands[:given],
        _dtypes(node),
        body=body.finish(results, _types(graph.outputs)),
        num_scan_inputs=given - carried,
        scan_input_directions=[reverse] * (given - carried),
        scan_output_directions=[reverse] * (len(results) - carried) or None,
    )


def _size(write: Writer, size: Dim, node: Node, operands: Sequence[Tensor]) -> Tensor | list[int]:
    """As a vector of one. A free size is read from an operand that has it, and is 0 if none has."""
    if isinstance(size, int):
        return [size]
    for value, tensor in zip(node.inputs, operands, strict=True):
        if size in value.shape:
            axis = value.shape.index(size)
            return write("Shape", tensor, start=axis, end=axis + 1, dtype=INT64)
    return [0]


@writes(p.scan)
def _scan(write: Writer, node: Node, *operands: Tensor) -> list[Tensor]:
    """ONNX Runtime's Scan fails on empty sequences, such as no boxes, so an If goes around it."""
    carried = node.attributes["carried"]
    length = node.operands.operands[carried].shape[0]
    if isinstance(length, int) and length > 0:
        return _scan_node(write, node, operands)
    some, none, types = _Body(write, []), _Body(write, []), _types(node.outputs)
    some.write.layer = none.write.layer = write.layer
    unchanged = list(operands[:carried])
    for y in node.outputs[carried:]:
        sizes = (_size(none.write, size, node, operands) for size in y.shape[1:])
        shape = none.write("Concat", [0], *sizes, axis=0, dtype=INT64)
        unchanged.append(none.write("Expand", np.zeros((), y.dtype), shape, dtype=y.dtype))
    count = write("Shape", operands[carried], end=1, dtype=INT64)
    return write.several(
        "If",
        [write.cast(count, BOOL)],
        _dtypes(node),
        then_branch=some.finish(_scan_node(some.write, node, operands), types),
        else_branch=none.finish(unchanged, types),
    )
