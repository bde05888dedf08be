"""Recognising layer, RMS and group normalization, and softmax, where they are written out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Node, Primitive, Value, dims, layer
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    either_order,
    integers_of,
    is_rectifier,
    near,
    scalar_of,
    scaled,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape

# Without those of size 1, over which it is all the same whether a reduction runs.
Axes: TypeAlias = frozenset[int]
# A value and its exponent, 1 or -1.
Factor: TypeAlias = tuple[Value, int]

RULES = Rules()


def _reduced(value: Value | None, reduction: Primitive) -> tuple[Value, Axes] | None:
    node = None if value is None or value.dtype != FLOAT32 else value.made_by(reduction)
    axes = node and integers_of(node.inputs[1])
    if not node or not axes:
        return None
    x = node.inputs[0]
    return x, frozenset(axis % x.ndim for axis in axes if x.shape[axis] != 1)


def _squared(value: Value) -> Value | None:
    node = value.made_by(p.multiply)
    return node.inputs[0] if node and node.inputs[0] is node.inputs[1] else None


def _uncentered(value: Value, axes: Axes) -> Value | None:
    """x, where the value is x less its mean."""
    node = value.made_by(p.subtract)
    centered = node and _reduced(node.inputs[1], p.reduce_mean) == (node.inputs[0], axes)
    return node.inputs[0] if node and centered else None


@dataclass(frozen=True)
class _Spread:
    """The variance of x, or without `center` its mean square."""

    x: Value
    axes: Axes
    center: bool
    epsilon: float

    def is_numerator(self, value: Value) -> bool:
        return (_uncentered(value, self.axes) if self.center else value) is self.x

    def is_mean(self, value: Value) -> bool:
        return _reduced(value, p.reduce_mean) == (self.x, self.axes)


def _spread(value: Value, epsilon: float) -> _Spread | None:
    """Keras and Flax write a variance as max(mean(y²) - mean(y)², 0), where y may be centered."""
    if value.node and is_rectifier(value):
        value = value.node.inputs[0]
    difference = value.made_by(p.subtract)
    found = _reduced(difference.inputs[0] if difference else value, p.reduce_mean)
    y = _squared(found[0]) if found else None
    if found is None or y is None:
        return None
    axes = found[1]
    if difference and _reduced(_squared(difference.inputs[1]), p.reduce_mean) != (y, axes):
        return None
    x = _uncentered(y, axes)
    return _Spread(y if x is None else x, axes, x is not None or bool(difference), epsilon)


def _divisor(factor: Factor) -> _Spread | None:
    """The spread, where the factor is 1 / sqrt(spread + epsilon)."""
    root = factor[0].made_by(p.sqrt, p.power)
    exponent = root and (0.5 if root.primitive is p.sqrt else scalar_of(root.inputs[1]))
    total = root.inputs[0].made_by(p.add) if root and exponent == -0.5 * factor[1] else None
    for spread, other in either_order(total) if total else ():
        if (epsilon := scalar_of(other)) is not None:
            return _spread(spread, epsilon)
    return None


def _factors(
    value: Value, whole: Callable[[Value], bool] = lambda value: False, depth: int = 3
) -> tuple[list[Factor], int]:
    """The factors of a product, and its sign. What is `whole` is not taken apart."""
    node = value.made_by(p.multiply, p.divide, p.negate) if depth and not whole(value) else None
    if node is None:
        return [(value, 1)], 1
    found, sign = _factors(node.inputs[0], whole, depth - 1)
    if node.primitive is p.negate:
        return found, -sign
    if node.primitive is p.divide:
        return [*found, (node.inputs[1], -1)], sign
    more, turn = _factors(node.inputs[1], whole, depth - 1)
    return found + more, sign * turn


def _normalizer(value: Value) -> tuple[Factor, _Spread] | None:
    factors, _ = _factors(value) if value.dtype == FLOAT32 else ([], 1)
    return next(((factor, found) for factor in factors if (found := _divisor(factor))), None)


def _along_rows(primitive: Primitive, x: Value, axes: Axes, **attributes: Any) -> Value | None:
    """A primitive of the last axis over `axes`, if those are x's last."""
    first = min(axes, default=x.ndim - 1)
    if any(x.shape[axis] != 1 for axis in range(first, x.ndim) if axis not in axes):
        return None
    if first == x.ndim - 1:
        return primitive(x, **attributes)
    sizes = arrays.sizes(x)
    rows = arrays.reshape(x, [*sizes[:first], arrays.size_product(sizes[first:])])
    return p.reshape(primitive(rows, **attributes), p.shape_of(x))


def _normalized(spread: _Spread) -> Value | None:
    x, epsilon = spread.x, spread.epsilon
    rows = _along_rows(p.layer_norm, x, spread.axes, epsilon=epsilon, center=spread.center)
    kept = [a for a in range(1, x.ndim) if a not in spread.axes and x.shape[a] != 1]
    if rows is not None or not spread.center or 0 in spread.axes or len(kept) != 1:
        return rows
    # What is left is an axis of groups, which may be followed by one of their channels.
    channels = dims.static(x.shape[kept[0] :])
    if not channels or len(channels) > 2:
        return None
    image = with_shape(x, (*x.shape[: kept[0]], dims.product(channels)))
    y = p.group_norm(image, groups=channels[0], epsilon=epsilon)
    return y if image is x else p.reshape(y, p.shape_of(x))


def _times(y: Any, factors: list[Factor], sign: int) -> Any:
    for value, exponent in factors:
        y = y * value if exponent > 0 else y / value
    return y if sign > 0 else -y


@RULES.on(p.divide, p.multiply)
def divided_by_deviation(node: Node, rewriter: Rewriter) -> Results:
    """In any order, and among any other factors."""
    if not (found := _normalizer(node.output)):
        return None
    root, spread = found
    factors, sign = _factors(node.output, spread.is_numerator)
    numerator = next((f for f in factors if f[1] > 0 and spread.is_numerator(f[0])), None)
    if numerator is None or root not in factors or (y := _normalized(spread)) is None:
        return None
    factors.remove(root)
    factors.remove(numerator)
    return _times(y, factors, sign)


def _terms(value: Value, depth: int = 2) -> list[tuple[Value, int]]:
    node = value.made_by(p.add, p.subtract) if depth else None
    if node is None:
        return [(value, 1)]
    sign = 1 if node.primitive is p.add else -1
    first, second = (_terms(x, depth - 1) for x in node.inputs)
    return first + [(x, sign * turn) for x, turn in second]


@RULES.on(p.add, p.subtract)
def scaled_and_shifted(node: Node, rewriter: Rewriter) -> Results:
    """TensorFlow's form: x * s + (bias - mean * s), where s is gain / deviation."""
    terms = _terms(node.output)
    found = next(filter(None, (_normalizer(term) for term, _ in terms)), None)
    if not found or not found[1].center:
        return None
    root, spread = found
    products, rest = {}, []
    for term, turn in terms:
        factors, sign = _factors(term, lambda value: value is spread.x, depth=4)
        base = next((v for v, e in factors if e > 0 and (v is spread.x or spread.is_mean(v))), None)
        if base is None or root not in factors or base in products:
            rest.append((term, turn))
        else:
            products[base] = Counter(factors) - Counter([root, (base, 1)]), sign * turn
    if len(products) != 2 or spread.x not in products:
        return None
    gains, sign = products.pop(spread.x)
    y: Any = _normalized(spread) if [*products.values()] == [(gains, -sign)] else None
    if y is None:
        return None
    y = _times(y, list(gains.elements()), sign)
    for term, turn in rest:
        y = y + term if turn > 0 else y - term
    return y


@RULES.on(p.multiply, p.divide)
def sum_over_count(node: Node, rewriter: Rewriter) -> Results:
    line = scaled(node.output)
    total = line and rewriter.sole(line[0], p.reduce_sum)
    found = total and _reduced(total.output, p.reduce_sum)
    if not line or not total or not found:
        return None
    count = dims.element_count(found[0].shape[axis] for axis in found[1])
    return p.reduce_mean(*total.inputs) if near(line[1] * count, 1) else None


def _open_norm(value: Value, rewriter: Rewriter) -> tuple[Node, Callable[..., Value]] | None:
    """The normalization that makes the value or its like in another shape, and how to change it."""
    view = rewriter.sole(value, p.reshape)
    norm = rewriter.sole(view.inputs[0] if view else value, p.layer_norm, p.group_norm)
    if norm is None or norm.attributes.get("activation"):
        return None

    def changed(operands: dict[int, Value], **attributes: Any) -> Value:
        with layer(norm.layer):
            inputs = [operands.get(place, x) for place, x in enumerate(norm.inputs)]
            (y,) = apply(norm, inputs, **attributes)
        return p.reshape(y, view.inputs[1]) if view else y

    return norm, changed


@RULES.on(p.multiply, p.add)
def gain_and_bias(node: Node, rewriter: Rewriter) -> Results:
    place = 1 if node.primitive is p.multiply else 2
    for x, vector in either_order(node):
        found = _open_norm(x, rewriter) if x.shape == node.output.shape else None
        if not found or any(operand is not None for operand in found[0].inputs[place:]):
            continue
        width = found[0].output.shape[-1]
        first = next((a for a, size in enumerate(vector.shape) if size != 1), vector.ndim)
        spanned = vector.shape[first:]
        if spanned == x.shape[x.ndim - len(spanned) :] and dims.element_count(spanned) == width:
            return found[1]({place: with_shape(vector, (width,))})
    return None


EPILOGUES = Rules()


@EPILOGUES.on(p.activation)
def activated_groups(node: Node, rewriter: Rewriter) -> Results:
    found = _open_norm(node.inputs[0], rewriter)
    fits = found and found[0].primitive is p.group_norm
    return found[1]({}, **node.attributes) if found and fits else None


@RULES.on(p.divide)
def written_out_softmax(node: Node, rewriter: Rewriter) -> Results:
    """exp(x - max(x)) / sum(exp(x - max(x)))"""
    powers, total = node.inputs
    found, exponential = _reduced(total, p.reduce_sum), powers.made_by(p.exp)
    shifted = exponential and exponential.inputs[0].made_by(p.subtract)
    if not found or not shifted or found[0] is not powers:
        return None
    x, largest = shifted.inputs
    same = _reduced(largest, p.reduce_max) == (x, found[1])
    return _along_rows(p.softmax, x, found[1]) if same else None
