"""Channels last: transposes sink towards the outputs until they meet their inverses.

Importers wrap each channels-first convolution in two transposes. Each rule here turns
step(transpose(x)) into transpose(step'(x)).
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Kind, Node, Shape, Value, dims
from edgeflow_converter.ir.rewrite import apply, changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.axes import Axes, around_ones, inverse, moves_nothing, regrouping
from edgeflow_converter.passes.compressed import transposed_parameters
from edgeflow_converter.passes.matching import integers_of, is_stored, untransposed
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape

# What a free size is taken to be, when two arrangements are compared.
_TYPICAL_SIZE = 32
# How many steps back to look for a convolution or pool.
_FARTHEST_WINDOW = 8

RULES = Rules()


def _elements(shape: Shape) -> int:
    return math.prod(size if isinstance(size, int) else _TYPICAL_SIZE for size in shape)


def _cost(x: Value, axes: Sequence[int]) -> int:
    """How many elements are moved at run time to transpose x."""
    return 0 if moves_nothing(x.shape, axes) or is_stored(x) else _elements(x.shape)


def elements_transposed(graph: Graph) -> int:
    transposes = (node for node in graph.all_nodes() if node.primitive is p.transpose)
    return sum(_cost(node.operands.x, node.attributes["axes"]) for node in transposes)


def _transposed_operand(node: Node) -> tuple[Value, Axes] | None:
    x = node.operands.x
    return untransposed(x) if x.made_by(p.transpose) else None


def _follows_window(x: Value) -> bool:
    """Whether x is laid out as a convolution or pool left it, and as the next will want it."""
    level = {x}
    for _ in range(_FARTHEST_WINDOW):
        nodes = {each.node for each in level if each.node}
        if any(node.primitive.kind in (Kind.WINDOW, Kind.CONVOLUTION) for node in nodes):
            return True
        steps = (node for node in nodes if node.primitive not in (p.transpose, p.shape_of))
        level = {each for node in steps for each in node.inputs if each is not None}
    return False


def _common_order(operands: Sequence[Value], result: Value) -> Axes | None:
    """The transpose to take off all operands, if that is likely to move fewer elements."""
    rank = result.ndim
    candidates = [untransposed(x) for x in operands if x.made_by(p.transpose) and x.ndim == rank]
    if not candidates:
        return None
    source, axes = max(candidates, key=lambda candidate: _cost(*candidate))
    # Moving the transpose saves it on some operands, and adds its inverse to the others.
    back, saved, added = inverse(axes), 0, {}
    for x in set(operands):
        if missing := rank - x.ndim:
            cost = _cost(x, [axis - missing for axis in back if axis >= missing])
        else:
            saved += _cost(*untransposed(x))
            cost = _cost(*untransposed(x, back))
        if cost:
            added[untransposed(x)[0]] = cost
    if not added:
        return axes if saved or moves_nothing(result.shape, back) else None
    worthwhile = sum(added.values()) <= saved and _follows_window(source)
    return axes if worthwhile and not any(map(_follows_window, added)) else None


def _without_transpose(x: Value, axes: Axes) -> Value:
    if x.ndim < len(axes) and all(size == 1 for size in x.shape):
        return x
    source, back = untransposed(with_shape(x, (1,) * (len(axes) - x.ndim) + x.shape), inverse(axes))
    if moves_nothing(source.shape, back):
        # A reshape does the same here. A transpose would be sunk in its turn, which could undo
        # the step that is being made and never end.
        return with_shape(source, tuple(source.shape[axis] for axis in back))
    return p.transpose(source, axes=back)


@RULES.where(lambda primitive: primitive.elementwise)
def through_elementwise(node: Node, rewriter: Rewriter) -> Results:
    axes = _common_order(node.inputs, node.output)
    if axes is None:
        return None
    operands = [_without_transpose(x, axes) for x in node.inputs]
    return p.transpose(*apply(node, operands), axes=axes)


@RULES.on(p.concatenate)
def through_concatenate(node: Node, rewriter: Rewriter) -> Results:
    axes = _common_order(node.inputs, node.output)
    if axes is None:
        return None
    parts = [_without_transpose(x, axes) for x in node.inputs]
    return p.transpose(p.concatenate(*parts, axis=axes[node.attributes["axis"]]), axes=axes)


@RULES.on(p.quantize, p.dequantize)
def through_quantization(node: Node, rewriter: Rewriter) -> Results:
    if not (found := _transposed_operand(node)):
        return None
    x, axes = found
    return p.transpose(transposed_parameters(node, x, inverse(axes)), axes=axes)


@RULES.where(lambda primitive: primitive.kind is Kind.REDUCTION)
def through_reduction(node: Node, rewriter: Rewriter) -> Results:
    found, reduced = _transposed_operand(node), integers_of(node.operands.axes)
    if not found or not reduced:
        return None
    x, axes = found
    return p.transpose(changed(node, x=x, axes=sorted({axes[axis] for axis in reduced})), axes=axes)


@RULES.on(p.pad, p.strided_slice, p.broadcast)
def through_bounds(node: Node, rewriter: Rewriter) -> Results:
    """Steps whose other operands are vectors with an entry for each axis."""
    found, others = _transposed_operand(node), node.other_inputs
    if not found or any(v.shape not in ((), (node.operands.x.ndim,)) for v in others):
        return None
    x, axes = found
    if node.primitive is p.broadcast and not _cost(x, axes):
        return None
    vectors = [p.gather(v, inverse(axes)) if v.ndim else v for v in others]
    return p.transpose(*apply(node, [x, *vectors]), axes=axes)


@RULES.on(p.gather, p.interpolate)
def through_lookup(node: Node, rewriter: Rewriter) -> Results:
    found = _transposed_operand(node)
    if not found or node.output.ndim > node.operands.x.ndim:
        return None
    x, axes = found
    axis, order = axes[node.attributes["axis"]], list(axes)
    if node.output.ndim < x.ndim:
        order = [source if source < axis else source - 1 for source in axes if source != axis]
    return p.transpose(changed(node, x=x, axis=axis), axes=order)


@RULES.where(lambda primitive: primitive.kind is Kind.ALONG_AXES)
def through_kept_axes(node: Node, rewriter: Rewriter) -> Results:
    """Where the transpose moves only axes that the step keeps, and no other operand has them."""
    found = _transposed_operand(node)
    if not found or node.primitive.multiple or node.output.ndim != node.operands.x.ndim:
        return None
    x, axes = found
    targets, *others = node.axis_map()
    moved = [axis for axis, source in enumerate(axes) if source != axis]
    if any(targets[axis] != axis or any(axis in other for other in others) for axis in moved):
        return None
    return p.transpose(changed(node, x=x), axes=axes)


@RULES.on(p.layer_norm)
def rows_of_channels(node: Node, rewriter: Rewriter) -> Results:
    """Instance and group normalization, which channels-first models do along rows."""
    rows, gain, bias = node.operands.x, node.operands.gain, node.operands.bias
    view = rows.made_by(p.reshape)
    x, axes = untransposed(view.operands.x if view else rows)
    plain = node.attributes["center"] and gain is None and bias is None
    if not plain or x.dtype != FLOAT32 or x.ndim < 3 or axes[:2] != (0, x.ndim - 1):
        return None
    groups, channels = dims.product(rows.shape[1:-1]), x.shape[-1]
    if not isinstance(groups, int) or not isinstance(channels, int) or not groups:
        return None
    if rows.ndim < 2 or rows.shape[0] != x.shape[0] or channels % groups:
        return None
    y = p.transpose(p.group_norm(x, groups=groups, epsilon=node.attributes["epsilon"]), axes=axes)
    return p.reshape(y, view.operands.shape) if view else y


def _sunk_reshape(node: Node, *, shuffling: bool) -> Value | None:
    found, shape = _transposed_operand(node), node.output.shape
    groups = found and regrouping(node.operands.x.shape, shape)
    if not found or not groups:
        return None
    x, axes = found
    ordered = sorted(groups, key=lambda group: min(axes[axis] for axis in group.before))
    sources = [axes[axis] for before, _ in ordered for axis in before]
    if sources != sorted(sources):
        if not shuffling or ordered == groups:
            return None
        x = p.transpose(x, axes=around_ones(x.shape, sources))
    order = around_ones(shape, [axis for _, after in ordered for axis in after])
    return p.transpose(p.reshape(x, p.gather(node.operands.shape, order)), axes=inverse(order))


@RULES.on(p.reshape)
def through_reshape(node: Node, rewriter: Rewriter) -> Results:
    """Where the reshape splits axes, or merges those that were neighbours before the transpose."""
    return _sunk_reshape(node, shuffling=False)


# These move more elements at first, which pays only if the transpose then meets its inverse.
SPECULATIVE = Rules()


@SPECULATIVE.on(p.reshape)
def through_shuffle(node: Node, rewriter: Rewriter) -> Results:
    """Splits a transpose that also shuffles channels, pixels or heads, and sinks the other part."""
    x, _ = untransposed(node.operands.x)
    return _sunk_reshape(node, shuffling=bool(x.made_by(p.attention)) or _follows_window(x))


@SPECULATIVE.on(p.matmul)
def through_product(node: Node, rewriter: Rewriter) -> Results:
    """PyTorch's attention layers put the sequence before the batch."""
    operands = node.operands
    plain = operands.residual is None and not node.attributes["transpose_a"]
    return through_kept_axes(node, rewriter) if plain and operands.weights.ndim == 2 else None


def may_speculate(node: Node) -> bool:
    found = _transposed_operand(node) if node.primitive in (p.reshape, p.matmul) else None
    return found is not None and _cost(*found) > 0
