"""Removing reshapes, transposes and slices that do nothing, and merging those in a row."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Array, Graph, Kind, Node, Value, dims
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.passes.axes import around_ones, moves_nothing, regrouping
from edgeflow_converter.passes.matching import fixed_bounds_of, integers_of, untransposed
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import fixed_target, with_shape
from edgeflow_converter.primitives.checks import broadcast_shapes

RULES = Rules()


def _first_with_contents(graph: Graph) -> dict[Hashable, Value]:
    return {}


@RULES.where(lambda primitive: primitive.symbolic is not None)
def same_sizes(node: Node, rewriter: Rewriter) -> Results:
    """Where shape arithmetic gives the same sizes as an earlier value, that one is used."""
    y = node.output
    if y.known_contents is None:
        return None
    first = rewriter.state(_first_with_contents).setdefault((y.type, *y.known_contents.flat), y)
    return None if first is y else first


@RULES.on(p.reshape, p.broadcast, p.pad)
@RULES.where(lambda primitive: primitive.kind is Kind.REDUCTION)
def same_shape(node: Node, rewriter: Rewriter) -> Results:
    return node.operands.x if node.output.shape == node.operands.x.shape else None


@RULES.on(p.reshape)
def merge_reshapes(node: Node, rewriter: Rewriter) -> Results:
    x, target = node.operands.x, node.operands.shape
    if inner := x.made_by(p.reshape, p.transpose):
        first = inner.operands.x
        if inner.primitive is p.reshape or moves_nothing(first.shape, inner.attributes["axes"]):
            return first if first.shape == node.output.shape else p.reshape(first, target)
    fixed = fixed_target(node.output.shape) if target.array is None else None
    return None if fixed is None else p.reshape(x, np.array(fixed, np.int64))


@RULES.on(p.reshape)
def transpose_between_reshapes(node: Node, rewriter: Rewriter) -> Results:
    """PyTorch transposes a tensor's last axes with its leading ones merged into one."""
    middle = node.operands.x.made_by(p.transpose)
    inner = middle and middle.operands.x.made_by(p.reshape)
    if not middle or not inner:
        return None
    x, merged = inner.operands.x, inner.output.shape
    groups = regrouping(x.shape, merged)
    order = [axis for axis in middle.attributes["axes"] if merged[axis] != 1]
    if not groups:
        return None
    groups.sort(key=lambda group: order.index(group.after[0]))
    if [axis for _, after in groups for axis in after] != order:
        return None
    axes = around_ones(x.shape, [axis for before, _ in groups for axis in before])
    return p.reshape(p.transpose(x, axes=axes), node.operands.shape)


@RULES.on(p.transpose)
def merge_transposes(node: Node, rewriter: Rewriter) -> Results:
    x, axes = untransposed(node.operands.x, node.attributes["axes"])
    if axes == tuple(range(x.ndim)):
        return x
    return None if x is node.operands.x else p.transpose(x, axes=axes)


@RULES.on(p.strided_slice)
def whole_slice(node: Node, rewriter: Rewriter) -> Results:
    x, steps = node.operands.x, node.operands.steps
    forward = all(step > 0 for step in integers_of(steps) or [0])
    return x if node.output.shape == x.shape and (forward or not x.ndim) else None


@RULES.on(p.strided_slice)
def merge_slices(node: Node, rewriter: Rewriter) -> Results:
    """Two slices with fixed bounds, on different axes."""
    inner = rewriter.sole(node.operands.x, p.strided_slice)
    outer_bounds, inner_bounds = fixed_bounds_of(node), inner and fixed_bounds_of(inner)
    if inner is None or not outer_bounds or not inner_bounds:
        return None

    def changed_axes(each: Node, bounds: list[Array]) -> Array:
        same = [a == b for a, b in zip(each.operands.x.shape, each.output.shape, strict=True)]
        _, _, steps = bounds
        return np.asarray(~np.array(same) | (steps < 0))

    by_outer = changed_axes(node, outer_bounds)
    if np.any(by_outer & changed_axes(inner, inner_bounds)):
        return None
    pairs = zip(outer_bounds, inner_bounds, strict=True)
    return p.strided_slice(inner.operands.x, *(np.where(by_outer, a, b) for a, b in pairs))


@RULES.on(p.concatenate)
def flatten_concatenations(node: Node, rewriter: Rewriter) -> Results:
    axis = node.attributes["axis"]
    parts: list[Value] = []
    for part in node.inputs:
        inner = rewriter.sole(part, p.concatenate)
        if inner and inner.attributes["axis"] == axis and part.known_contents is None:
            parts += inner.inputs
        elif part.shape[axis] != 0:
            parts.append(part)
    if len(parts) == 1 and parts[0].shape == node.output.shape:
        return parts[0]
    return apply(node, parts) if parts and tuple(parts) != node.inputs else None


@RULES.on(p.gather)
def gather_of_all(node: Node, rewriter: Rewriter) -> Results:
    x, indices = node.operands.x, node.operands.indices
    size = x.shape[node.attributes["axis"]]
    if indices.array is None or indices.array.size != size:
        return None
    in_order = np.array_equal(indices.array.ravel(), np.arange(size))
    return with_shape(x, node.output.shape) if in_order else None


@RULES.on(p.broadcast)
def broadcast_adds_only_ones(node: Node, rewriter: Rewriter) -> Results:
    x, shape = node.operands.x, node.output.shape
    return with_shape(x, shape) if (1,) * (len(shape) - x.ndim) + x.shape == shape else None


@RULES.where(lambda primitive: primitive.elementwise)
def implicit_broadcast(node: Node, rewriter: Rewriter) -> Results:
    """An elementwise step broadcasts its operands itself, or else works on the smaller tensor."""
    broadcasts = [inner for x in node.inputs if (inner := x.made_by(p.broadcast))]
    if not broadcasts:
        return None
    narrow = [x.node.operands.x if x.node and x.node in broadcasts else x for x in node.inputs]
    try:
        shape = broadcast_shapes(*(x.shape for x in narrow))
    except OperandError:
        return None
    if shape == node.output.shape:
        return apply(node, narrow)
    if len({inner.operands.shape for inner in broadcasts}) == 1:
        return p.broadcast(*apply(node, narrow), broadcasts[0].operands.shape)
    return None


AFTER_LAYOUT = Rules()


@AFTER_LAYOUT.on(p.transpose)
def transpose_as_reshape(node: Node, rewriter: Rewriter) -> Results:
    """Left until the layout is settled, since only a transpose can cancel a transpose."""
    x = node.operands.x
    return (
        with_shape(x, node.output.shape)
        if moves_nothing(x.shape, node.attributes["axes"])
        else None
    )


@AFTER_LAYOUT.on(p.reshape)
def reshapes_around_elementwise(node: Node, rewriter: Rewriter) -> Results:
    """reshape(f(reshape(x))) is f(x), where the second reshape undoes the first."""
    step = node.operands.x.node
    if not step or not step.primitive.elementwise or not rewriter.sole(step.output, step.primitive):
        return None
    operands = []
    for x in step.inputs:
        inner = x.made_by(p.reshape)
        if inner and x.shape == step.output.shape and inner.operands.x.shape == node.output.shape:
            operands.append(inner.operands.x)
        elif dims.element_count(x.shape) == 1 and x.ndim <= node.output.ndim:
            operands.append(x)
        else:
            return None
    (result,) = apply(step, operands)
    return result if result.shape == node.output.shape else None
