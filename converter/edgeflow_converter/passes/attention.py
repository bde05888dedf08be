"""Recognising softmax(scale * queries @ keys.T + mask) @ values."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Dim, Node, Value, constant_of, layer
from edgeflow_converter.ir.rewrite import apply, changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.axes import Axes, moves_nothing, swapping_last
from edgeflow_converter.passes.matching import (
    either_order,
    has_addend,
    is_stored,
    scalar_of,
    scaled,
    untransposed,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape
from edgeflow_converter.primitives import Activation

# A score that is set to this or less gets no weight from the softmax, unless its whole row is.
_HIGHEST_FILL = -1e9
# Adding this to any score gives this again in float32, so it does the same as replacing the score.
_ABSORBING = -1e30
_HEADS_SWAPPED = (0, 2, 1, 3)

RULES = Rules()


@dataclass
class _Scores:
    """product * scale + the sum of the masks.

    Where one of `conditions` is false, the source replaced the score instead of adding to it.
    """

    product: Node
    scale: float = 1.0
    masks: list[Value] = field(default_factory=list)
    conditions: list[Value] = field(default_factory=list)


def _is_bare(product: Node) -> bool:
    """Whether it has no epilogue."""
    return not has_addend(product) and product.attributes["activation"] == Activation.NONE


def _scores(value: Value, rewriter: Rewriter, depth: int = 6) -> _Scores | None:
    node = rewriter.sole(value, p.matmul, p.add, p.multiply, p.divide, p.select) if depth else None
    if node is None:
        return None
    if node.primitive is p.matmul:
        return _Scores(node) if _is_bare(node) else None
    if node.primitive is p.add:
        for x, mask in either_order(node):
            if found := _scores(x, rewriter, depth - 1):
                return replace(found, masks=[*found.masks, mask])
    elif node.primitive is p.select:
        condition, x, y = node.operands.condition, node.operands.x, node.operands.y
        for kept, filler, fills_if_true in (x, y, False), (y, x, True):
            fill = scalar_of(filler)
            if fill is None or not fill <= _HIGHEST_FILL:
                continue
            # After another mask, a replaced score and a masked one would no longer rank alike.
            found = _scores(kept, rewriter, depth - 1)
            if not found or (found.masks and fill != float("-inf")):
                continue
            if fill < _ABSORBING or _feeds_softmax(value, rewriter):
                return _replaced(found, condition, min(fill, _ABSORBING), if_true=fills_if_true)
    elif (multiple := scaled(value)) and (found := _scores(multiple.x, rewriter, depth - 1)):
        masks = [mask * multiple.factor for mask in found.masks]
        return replace(found, scale=found.scale * multiple.factor, masks=masks)
    return None


def _replaced(scores: _Scores, condition: Value, fill: float, *, if_true: bool) -> _Scores:
    """With `fill` in place of the scores, and of their masks, where the condition is `if_true`."""
    earlier = sum(scores.masks[1:], scores.masks[0]) if scores.masks else 0.0
    mask = p.select(condition, fill, earlier) if if_true else p.select(condition, earlier, fill)
    kept = ~condition if if_true else condition
    return replace(scores, masks=[mask], conditions=[*scores.conditions, kept])


def _without_unused(x: Value, heads_first: int, conditions: list[Value], axis: int) -> Value:
    """Zeroes the queries (`axis` 2 of the scores) or keys (3) whose scores are all replaced.

    Replacing a score hides a NaN or an overflow in it, which adding a mask does not. Padding and
    the unused part of a cache may hold either.
    """
    if not conditions:
        return x
    kept = functools.reduce(p.bitwise_and, conditions)
    kept = with_shape(kept, _padded(kept.shape))
    if kept.shape[axis] == 1:
        return x
    used = p.reduce_max(kept, [-1] if axis == 2 else [-2])
    if used.shape[1] != _head_count(x, heads_first):
        used = p.reduce_max(used, [1])
    if (fixed := constant_of(used)) is not None and fixed.all():
        return x
    used = arrays.move_axis(used, axis, 2 if heads_first else 1)
    return p.select(used, x, 0)


def _feeds_softmax(value: Value, rewriter: Rewriter) -> bool:
    return all(user and user.primitive is p.softmax for user in rewriter.users(value))


def _softmax_in(weights: Value, rewriter: Rewriter) -> tuple[Node, bool] | None:
    """The softmax, and whether its NaNs are replaced by 0."""
    if softmax := rewriter.sole(weights, p.softmax):
        return softmax, False
    choice = rewriter.sole(weights, p.select)
    if choice is None or scalar_of(choice.operands.y) != 0:
        return None
    test, kept = rewriter.sole(choice.operands.condition, p.equal), choice.operands.x
    softmax = kept.made_by(p.softmax)
    if softmax and test and test.inputs == (kept, kept) and len(rewriter.users(kept)) == 3:
        return softmax, True
    return None


def _factored(value: Value, swapped: bool) -> tuple[tuple[Value, Axes], float]:
    """((x, axes), c) where the value, its last axes swapped or not, is c * transpose(x, axes)."""
    axes, factor = swapping_last(value.ndim) if swapped else tuple(range(value.ndim)), 1.0
    while True:
        if multiple := scaled(value):
            value, factor = multiple.x, factor * multiple.factor
        elif value.made_by(p.transpose):
            value, axes = untransposed(value, axes)
        else:
            return (value, axes), factor


def _unrepeated(x: Value, axis: int) -> Value:
    """Keys or values without the copies that give each query head its own."""
    merge = x.made_by(p.reshape)
    if merge is None:
        return x
    repeated, axes = untransposed(merge.operands.x)
    copies = repeated.made_by(p.broadcast)
    if not copies or repeated.ndim != 5 or copies.operands.x.ndim != 5:
        return x
    source, wide = arrays.transpose(copies.operands.x, axes), merge.operands.x.shape
    narrow = wide[: axis + 1] + wide[axis + 2 :]
    merged = (*wide[:axis], wide[axis] * wide[axis + 1], *wide[axis + 2 :])
    fits = merged == x.shape and source.shape == (*wide[: axis + 1], 1, *wide[axis + 2 :])
    return with_shape(source, narrow) if fits else x


def _arranged(x: Value, axes: Axes, *, shared: bool = False) -> tuple[Value, int]:
    """transpose(x, axes) as an operand of `attention`, and its `heads_first` flag.

    The heads come before the sequence only if that saves moving elements. With `shared`, several
    query heads may share one head of x.
    """
    missing = 4 - x.ndim
    x = with_shape(x, (1,) * missing + x.shape)
    axes = (*range(missing), *(axis + missing for axis in axes))
    if shared and (fewer := _unrepeated(x, axes[1])) is not x:
        x, axes = untransposed(fewer, axes)
    second = tuple(axes[axis] for axis in _HEADS_SWAPPED)
    first = moves_nothing(x.shape, axes) and not moves_nothing(x.shape, second)
    return p.transpose(x, axes=axes if first else second), int(first)


def _padded(shape: tuple[Dim, ...]) -> tuple[Dim, ...]:
    return (1,) * (4 - len(shape)) + shape


def _mask_fits(mask: Value, scores: tuple[Dim, ...]) -> bool:
    """Whether it broadcasts to the scores' shape. A free size is assumed to match."""
    pairs = zip(_padded(mask.shape), _padded(scores), strict=True)
    return mask.ndim <= len(scores) and all(
        size in (1, wanted) or (wanted != 1 and not isinstance(size, int)) for size, wanted in pairs
    )


def _can_attend(queries: Value, keys: Value, values: Value, rank: int) -> bool:
    if rank > 4 or any(x.ndim != rank for x in (queries, keys, values)):
        return False
    batch, heads = _padded(queries.shape)[:2]
    key_batch, key_heads = _padded(keys.shape)[:2]
    if _padded(values.shape)[:2] != (key_batch, key_heads):
        return False
    # Weights are better served by products, which keep them packed or compressed.
    stored = is_stored(keys) or is_stored(values)
    return key_batch == batch and key_heads in (1, heads) and not stored


def _head_count(x: Value, heads_first: int) -> Dim:
    return x.shape[1 if heads_first else 2]


def _unbroadcast(mask: Value) -> Value:
    broadcast = mask.made_by(p.broadcast)
    return broadcast.operands.x if broadcast else mask


@RULES.on(p.matmul)
def weighted_values(node: Node, rewriter: Rewriter) -> Results:
    """Starts from the last product, and looks back through the softmax for the scores."""
    weights, values = node.operands.x, node.operands.weights
    plain = _is_bare(node) and not node.attributes["transpose_a"] and weights.dtype == FLOAT32
    found = _softmax_in(weights, rewriter) if plain else None
    if not found:
        return None
    softmax, zero_masked_rows = found
    scores = _scores(softmax.operands.x, rewriter)
    if not scores:
        return None
    product, rank = scores.product, node.output.ndim
    queries, keys = product.operands.x, product.operands.weights
    if not _can_attend(queries, keys, values, rank):
        return None
    if not all(_mask_fits(mask, product.output.shape) for mask in scores.masks):
        return None
    masks = [_unbroadcast(mask) for mask in scores.masks]
    q, q_factor = _factored(queries, product.attributes["transpose_a"])
    k, k_factor = _factored(keys, not product.attributes["transpose_b"])
    v = untransposed(values, swapping_last(rank) if node.attributes["transpose_b"] else None)
    queries, queries_flag = _arranged(*q)
    keys, keys_flag = _arranged(*k, shared=True)
    values, values_flag = _arranged(*v, shared=True)
    if _head_count(keys, keys_flag) != _head_count(values, values_flag):
        keys, keys_flag = _arranged(*k)
        values, values_flag = _arranged(*v)
    with layer(softmax.layer):
        y = p.attention(
            _without_unused(queries, queries_flag, scores.conditions, axis=2),
            _without_unused(keys, keys_flag, scores.conditions, axis=3),
            values,
            sum(masks[1:], masks[0]) if masks else None,
            scale=scores.scale * q_factor * k_factor,
            heads_first=(queries_flag, keys_flag, values_flag, queries_flag),
            zero_masked_rows=zero_masked_rows,
        )
    y = y if queries_flag else p.transpose(y, axes=_HEADS_SWAPPED)
    return with_shape(y, y.shape[4 - rank :])


TRANSPOSES = Rules()


@TRANSPOSES.on(p.attention)
def transposed_operands(node: Node, rewriter: Rewriter) -> Results:
    operands, flags = list(node.inputs), list(node.attributes["heads_first"])
    for place, value in enumerate(
        (node.operands.queries, node.operands.keys, node.operands.values)
    ):
        x, axes = untransposed(value, _HEADS_SWAPPED)
        if not moves_nothing(*_unswapped(value)) and moves_nothing(x.shape, axes):
            operands[place], flags[place] = p.transpose(x, axes=axes), 1 - flags[place]
    return None if tuple(operands) == node.inputs else apply(node, operands, heads_first=flags)


def _unswapped(value: Value) -> tuple[tuple[Dim, ...], Axes]:
    x, axes = untransposed(value)
    return x.shape, axes


@TRANSPOSES.on(p.transpose)
def transposed_result(node: Node, rewriter: Rewriter) -> Results:
    inner, axes = rewriter.sole(node.operands.x, p.attention), node.attributes["axes"]
    if inner is None:
        return None
    *flags, first = inner.attributes["heads_first"]
    # A transpose that puts the heads just before the depth precedes a reshape that merges the two.
    if axes != _HEADS_SWAPPED and not (first and axes[2:] == (1, 3)):
        return None
    with layer(inner.layer):
        y = changed(inner, heads_first=(*flags, 1 - first))
    return arrays.transpose(y, [_HEADS_SWAPPED[axis] for axis in axes])


HEADS_OUT_OF_BATCH = Rules()


@HEADS_OUT_OF_BATCH.on(p.reshape)
def heads_out_of_batch(node: Node, rewriter: Rewriter) -> Results:
    """Many models merge batch and heads into one axis. The reshape that splits it moves earlier."""
    x, target = node.operands.x, node.operands.shape
    step = rewriter.sole(x, p.matmul, p.softmax, p.add, p.multiply, p.divide, p.select)
    if step is None or x.ndim != 3 or node.output.shape[2:] != x.shape[1:]:
        return None
    operands = list(step.inputs)
    for place, operand in enumerate(step.inputs):
        if operand is not None and operand.ndim == 3 and operand.shape[0] == x.shape[0]:
            sizes = p.gather(target, [0, 1]), p.gather(p.shape_of(operand), [1, 2])
            operands[place] = p.reshape(operand, p.concatenate(*sizes, axis=0))
        elif operand is not None and (
            step.primitive is p.matmul or (operand.ndim == 3 and operand.shape[0] != 1)
        ):
            return None
    with layer(step.layer):
        return apply(step, operands)
