"""Recognising softmax(scale * queries @ keys.T + mask) @ values."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import Any

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Dim, Node, Value, constant_of, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    Axes,
    either_order,
    is_stored,
    moves_nothing,
    scalar_of,
    scaled,
    swapping_last,
    untransposed,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape
from edgeflow_converter.primitives import Activation

# A score that is replaced by this much or less has no weight, unless all of its row are.
_HIGHEST_FILL = -1e9
# Adding this swallows any score, so it does the same as replacing it.
_SWALLOWING = -1e30
_HEADS_SWAPPED = (0, 2, 1, 3)

RULES = Rules()


@dataclass
class _Scores:
    """product * scale + the sum of the masks.

    Where one of `conditions` is false, the source replaced the score instead of adding to it.
    """

    product: Node
    scale: float = 1.0
    masks: list[Any] = field(default_factory=list)
    conditions: list[Any] = field(default_factory=list)


def _is_bare(node: Node | None) -> bool:
    if node is None or node.inputs[2] is not None or node.inputs[3] is not None:
        return False
    return bool(node.attributes["activation"] == Activation.NONE)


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
        condition, *sides = node.inputs
        for place in 0, 1:
            fill = scalar_of(sides[1 - place])
            if fill is None or not fill <= _HIGHEST_FILL:
                continue
            # After another mask, a replaced score and a masked one would no longer rank alike.
            found = _scores(sides[place], rewriter, depth - 1)
            if not found or (found.masks and fill != float("-inf")):
                continue
            if fill < _SWALLOWING or _feeds_softmax(value, rewriter):
                return _replaced(found, condition, min(fill, _SWALLOWING), if_true=bool(place))
    elif (line := scaled(value)) and (found := _scores(line[0], rewriter, depth - 1)):
        return replace(found, scale=found.scale * line[1], masks=[m * line[1] for m in found.masks])
    return None


def _replaced(scores: _Scores, condition: Value, fill: float, *, if_true: bool) -> _Scores:
    """With `fill` in place of the scores, and of their masks, where the condition is `if_true`."""
    earlier = sum(scores.masks[1:], scores.masks[0]) if scores.masks else 0.0
    mask = p.select(condition, fill, earlier) if if_true else p.select(condition, earlier, fill)
    kept = ~condition if if_true else condition
    return replace(scores, masks=[mask], conditions=[*scores.conditions, kept])


def _without_unused(x: Value, heads_first: int, conditions: list[Any], axis: int) -> Value:
    """Queries (`axis` 2 of the scores) or keys (3), with zeros for those whose scores all go.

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
    if used.shape[1] != x.shape[1 if heads_first else 2]:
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
    if choice is None or scalar_of(choice.inputs[2]) != 0:
        return None
    test, kept = rewriter.sole(choice.inputs[0], p.equal), choice.inputs[1]
    softmax = kept.made_by(p.softmax)
    if softmax and test and test.inputs == (kept, kept) and len(rewriter.users(kept)) == 3:
        return softmax, True
    return None


def _peeled(value: Value, swapped: bool) -> tuple[tuple[Value, Axes], float]:
    """((x, axes), c) where the value, its last axes swapped or not, is c * transpose(x, axes)."""
    axes, factor = swapping_last(value.ndim) if swapped else tuple(range(value.ndim)), 1.0
    while True:
        if line := scaled(value):
            value, factor = line[0], factor * line[1]
        elif value.made_by(p.transpose):
            value, axes = untransposed(value, axes)
        else:
            return (value, axes), factor


def _unrepeated(x: Value, axis: int) -> Value:
    """Keys or values without the copies that give each query head its own."""
    merge = x.made_by(p.reshape)
    if merge is None:
        return x
    stretched, axes = untransposed(merge.inputs[0])
    copies = stretched.made_by(p.broadcast)
    if not copies or stretched.ndim != 5 or copies.inputs[0].ndim != 5:
        return x
    source, wide = arrays.transpose(copies.inputs[0], axes), merge.inputs[0].shape
    narrow = wide[: axis + 1] + wide[axis + 2 :]
    merged = (*wide[:axis], wide[axis] * wide[axis + 1], *wide[axis + 2 :])
    fits = merged == x.shape and source.shape == (*wide[: axis + 1], 1, *wide[axis + 2 :])
    return with_shape(source, narrow) if fits else x


def _arranged(x: Value, axes: Axes, *, shared: bool = False) -> tuple[Value, int]:
    """transpose(x, axes) with four axes, and a flag: its heads are first only if that is free."""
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
    """Whether it cannot stretch the scores. Two free sizes are taken to be meant as one."""
    pairs = zip(_padded(mask.shape), _padded(scores), strict=True)
    return mask.ndim <= len(scores) and all(
        size in (1, wanted) or (wanted != 1 and not isinstance(size, int)) for size, wanted in pairs
    )


@RULES.on(p.matmul)
def weighted_values(node: Node, rewriter: Rewriter) -> Results:
    weights, values = node.inputs[:2]
    plain = _is_bare(node) and not node.attributes["transpose_a"] and weights.dtype == FLOAT32
    found = _softmax_in(weights, rewriter) if plain else None
    scores = found and _scores(found[0].inputs[0], rewriter)
    if not found or not scores:
        return None
    product, rank = scores.product, node.output.ndim
    queries, keys = product.inputs[:2]
    if rank > 4 or any(x.ndim != rank for x in (queries, keys, values)):
        return None
    (batch, heads, *_), *others = (_padded(x.shape) for x in (queries, keys, values))
    if others[0][:2] != others[1][:2] or others[0][0] != batch or others[0][1] not in (1, heads):
        return None
    # Weights are better served by products, which keep them packed or compressed.
    if is_stored(keys) or is_stored(values):
        return None
    masks = [mask.node.inputs[0] if mask.made_by(p.broadcast) else mask for mask in scores.masks]
    if not all(_mask_fits(mask, product.output.shape) for mask in scores.masks):
        return None
    q, q_factor = _peeled(queries, product.attributes["transpose_a"])
    k, k_factor = _peeled(keys, not product.attributes["transpose_b"])
    v = untransposed(values, swapping_last(rank) if node.attributes["transpose_b"] else None)
    arranged = [_arranged(*q), _arranged(*k, shared=True), _arranged(*v, shared=True)]
    if len({x.shape[2 - first] for x, first in arranged[1:]}) > 1:
        arranged[1:] = _arranged(*k), _arranged(*v)
    (queries, keys, values), flags = zip(*arranged, strict=True)
    with layer(found[0].layer):
        y = p.attention(
            _without_unused(queries, flags[0], scores.conditions, axis=2),
            _without_unused(keys, flags[1], scores.conditions, axis=3),
            values,
            sum(masks[1:], masks[0]) if masks else None,
            scale=scores.scale * q_factor * k_factor,
            heads_first=(*flags, flags[0]),
            zero_masked_rows=found[1],
        )
    y = y if flags[0] else p.transpose(y, axes=_HEADS_SWAPPED)
    return with_shape(y, y.shape[4 - rank :])


TRANSPOSES = Rules()


@TRANSPOSES.on(p.attention)
def transposed_operands(node: Node, rewriter: Rewriter) -> Results:
    operands, flags = list(node.inputs), list(node.attributes["heads_first"])
    for place, value in enumerate(node.inputs[:3]):
        x, axes = untransposed(value, _HEADS_SWAPPED)
        if not moves_nothing(*_unswapped(value)) and moves_nothing(x.shape, axes):
            operands[place], flags[place] = p.transpose(x, axes=axes), 1 - flags[place]
    return None if tuple(operands) == node.inputs else apply(node, operands, heads_first=flags)


def _unswapped(value: Value) -> tuple[tuple[Dim, ...], Axes]:
    x, axes = untransposed(value)
    return x.shape, axes


@TRANSPOSES.on(p.transpose)
def transposed_result(node: Node, rewriter: Rewriter) -> Results:
    inner, axes = rewriter.sole(node.inputs[0], p.attention), node.attributes["axes"]
    if inner is None:
        return None
    *flags, first = inner.attributes["heads_first"]
    # Heads that end up beside their depth are about to be joined with it.
    if axes != _HEADS_SWAPPED and not (first and axes[2:] == (1, 3)):
        return None
    with layer(inner.layer):
        (y,) = apply(inner, inner.inputs, heads_first=(*flags, 1 - first))
    return arrays.transpose(y, [_HEADS_SWAPPED[axis] for axis in axes])


HEADS_OUT_OF_BATCH = Rules()


@HEADS_OUT_OF_BATCH.on(p.reshape)
def heads_out_of_batch(node: Node, rewriter: Rewriter) -> Results:
    """Many models attend with batch and heads as one axis. The step that parts them moves up."""
    x, target = node.inputs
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
