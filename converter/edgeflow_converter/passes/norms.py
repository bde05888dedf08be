"""Recognising layer, RMS and group normalization, and softmax, where they are written out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Node, Primitive, Value, dims, layer
from edgeflow_converter.ir.rewrite import changed
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.passes.matching import (
    either_order,
    integers_of,
    is_relu,
    near,
    scalar_of,
    scaled,
)
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import with_shape

# The axes of a reduction. Those of size 1 are left out, since reducing them changes nothing.
Axes: TypeAlias = frozenset[int]


class Factor(NamedTuple):
    value: Value
    # 1 or -1.
    exponent: int


class _Reduction(NamedTuple):
    x: Value
    axes: Axes


RULES = Rules()


def _reduced(value: Value | None, reduction: Primitive) -> _Reduction | None:
    node = None if value is None or value.dtype != FLOAT32 else value.made_by(reduction)
    axes = node and integers_of(node.operands.axes)
    if not node or not axes:
        return None
    x = node.operands.x
    return _Reduction(x, frozenset(axis % x.ndim for axis in axes if x.shape[axis] != 1))


def _squared(value: Value) -> Value | None:
    node = value.made_by(p.multiply)
    return node.operands.x if node and node.operands.x is node.operands.y else None


def _uncentered(value: Value, axes: Axes) -> Value | None:
    """x, where the value is x less its mean."""
    node = value.made_by(p.subtract)
    centered = node and _reduced(node.operands.y, p.reduce_mean) == (node.operands.x, axes)
    return node.operands.x if node and centered else None


@dataclass(frozen=True)
class _Variance:
    """The variance of x, or without `center` its mean square."""

    x: Value
    axes: Axes
    center: bool
    epsilon: float

    def is_numerator(self, value: Value) -> bool:
        return (_uncentered(value, self.axes) if self.center else value) is self.x

    def is_mean(self, value: Value) -> bool:
        return _reduced(value, p.reduce_mean) == (self.x, self.axes)


def _variance(value: Value, epsilon: float) -> _Variance | None:
    """Keras and Flax write a variance as max(mean(y²) - mean(y)², 0), where y may be centered."""
    if value.node and is_relu(value):
        value = value.node.operands.x
    difference = value.made_by(p.subtract)
    found = _reduced(difference.operands.x if difference else value, p.reduce_mean)
    y = _squared(found.x) if found else None
    if found is None or y is None:
        return None
    axes = found.axes
    if difference and _reduced(_squared(difference.operands.y), p.reduce_mean) != (y, axes):
        return None
    x = _uncentered(y, axes)
    return _Variance(y if x is None else x, axes, x is not None or bool(difference), epsilon)


def _divisor(factor: Factor) -> _Variance | None:
    """The variance, where the factor is 1 / sqrt(variance + epsilon)."""
    root = factor.value.made_by(p.sqrt, p.power)
    exponent = root and (0.5 if root.primitive is p.sqrt else scalar_of(root.operands.y))
    total = root.operands.x.made_by(p.add) if root and exponent == -0.5 * factor.exponent else None
    for variance, other in either_order(total) if total else ():
        if (epsilon := scalar_of(other)) is not None:
            return _variance(variance, epsilon)
    return None


def _factors(
    value: Value, whole: Callable[[Value], bool] = lambda value: False, depth: int = 3
) -> tuple[list[Factor], int]:
    """The factors of a product, and its sign. What is `whole` is not taken apart."""
    node = value.made_by(p.multiply, p.divide, p.negate) if depth and not whole(value) else None
    if node is None:
        return [Factor(value, 1)], 1
    found, sign = _factors(node.operands.x, whole, depth - 1)
    if node.primitive is p.negate:
        return found, -sign
    if node.primitive is p.divide:
        return [*found, Factor(node.operands.y, -1)], sign
    more, other_sign = _factors(node.operands.y, whole, depth - 1)
    return found + more, sign * other_sign


def _normalizer(value: Value) -> tuple[Factor, _Variance] | None:
    factors, _ = _factors(value) if value.dtype == FLOAT32 else ([], 1)
    return next(((factor, found) for factor in factors if (found := _divisor(factor))), None)


def _along_rows(primitive: Primitive, x: Value, axes: Axes, **attributes: object) -> Value | None:
    """Applies a primitive that works along the last axis to `axes`, if those are x's last ones."""
    first = min(axes, default=x.ndim - 1)
    if any(x.shape[axis] != 1 for axis in range(first, x.ndim) if axis not in axes):
        return None
    if first == x.ndim - 1:
        return primitive(x, **attributes)
    sizes = arrays.sizes(x)
    rows = arrays.reshape(x, [*sizes[:first], arrays.size_product(sizes[first:])])
    return p.reshape(primitive(rows, **attributes), p.shape_of(x))


def _normalized(variance: _Variance) -> Value | None:
    x, epsilon = variance.x, variance.epsilon
    rows = _along_rows(p.layer_norm, x, variance.axes, epsilon=epsilon, center=variance.center)
    kept = [a for a in range(1, x.ndim) if a not in variance.axes and x.shape[a] != 1]
    if rows is not None or not variance.center or 0 in variance.axes or len(kept) != 1:
        return rows
    # What is left is an axis of groups, which may be followed by one of their channels.
    channels = dims.static(x.shape[kept[0] :])
    if not channels or len(channels) > 2:
        return None
    image = with_shape(x, (*x.shape[: kept[0]], dims.product(channels)))
    y = p.group_norm(image, groups=channels[0], epsilon=epsilon)
    return y if image is x else p.reshape(y, p.shape_of(x))


def _times(y: Value, factors: list[Factor], sign: int) -> Value:
    for value, exponent in factors:
        y = y * value if exponent > 0 else y / value
    return y if sign > 0 else -y


@RULES.on(p.divide, p.multiply)
def divided_by_deviation(node: Node, rewriter: Rewriter) -> Results:
    """(x - mean) / sqrt(variance + epsilon), in any order and among any other factors."""
    if not (found := _normalizer(node.output)):
        return None
    root, variance = found
    factors, sign = _factors(node.output, variance.is_numerator)
    numerator = next(
        (f for f in factors if f.exponent > 0 and variance.is_numerator(f.value)), None
    )
    if numerator is None or root not in factors or (y := _normalized(variance)) is None:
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
    return first + [(x, sign * other_sign) for x, other_sign in second]


@RULES.on(p.add, p.subtract)
def scaled_and_shifted(node: Node, rewriter: Rewriter) -> Results:
    """TensorFlow's form: x * s + (bias - mean * s), where s is gain / deviation."""
    terms = _terms(node.output)
    found = next(filter(None, (_normalizer(term) for term, _ in terms)), None)
    if not found:
        return None
    root, variance = found
    if not variance.center:
        return None
    products, rest = {}, []
    for term, other_sign in terms:
        factors, sign = _factors(term, lambda value: value is variance.x, depth=4)
        base = next(
            (v for v, e in factors if e > 0 and (v is variance.x or variance.is_mean(v))), None
        )
        if base is None or root not in factors or base in products:
            rest.append((term, other_sign))
        else:
            products[base] = Counter(factors) - Counter([root, Factor(base, 1)]), sign * other_sign
    if len(products) != 2 or variance.x not in products:
        return None
    gains, sign = products.pop(variance.x)
    y = _normalized(variance) if [*products.values()] == [(gains, -sign)] else None
    if y is None:
        return None
    y = _times(y, list(gains.elements()), sign)
    for term, other_sign in rest:
        y = y + term if other_sign > 0 else y - term
    return y


@RULES.on(p.multiply, p.divide)
def sum_over_count(node: Node, rewriter: Rewriter) -> Results:
    multiple = scaled(node.output)
    total = multiple and rewriter.sole(multiple.x, p.reduce_sum)
    found = total and _reduced(total.output, p.reduce_sum)
    if not multiple or not total or not found:
        return None
    count = dims.element_count(found.x.shape[axis] for axis in found.axes)
    return p.reduce_mean(*total.inputs) if near(multiple.factor * count, 1) else None


@dataclass(frozen=True)
class _Norm:
    """A normalization that has no activation yet, and the reshape after it, if there is one."""

    node: Node
    view: Node | None

    def changed(self, **changes: object) -> Value:
        with layer(self.node.layer):
            y = changed(self.node, **changes)
        return changed(self.view, x=y) if self.view else y


def _open_norm(value: Value, rewriter: Rewriter) -> _Norm | None:
    view = rewriter.sole(value, p.reshape)
    norm = rewriter.sole(view.operands.x if view else value, p.layer_norm, p.group_norm)
    return None if norm is None or norm.attributes.get("activation") else _Norm(norm, view)


@RULES.on(p.multiply, p.add)
def gain_and_bias(node: Node, rewriter: Rewriter) -> Results:
    is_gain = node.primitive is p.multiply
    for x, vector in either_order(node):
        norm = _open_norm(x, rewriter) if x.shape == node.output.shape else None
        # The gain applies before the bias, so neither can join a norm that has a bias.
        if not norm or norm.node.operands.bias is not None:
            continue
        if is_gain and norm.node.operands.gain is not None:
            continue
        width = norm.node.output.shape[-1]
        first = next((a for a, size in enumerate(vector.shape) if size != 1), vector.ndim)
        spanned = vector.shape[first:]
        if spanned == x.shape[x.ndim - len(spanned) :] and dims.element_count(spanned) == width:
            vector = with_shape(vector, (width,))
            return norm.changed(gain=vector) if is_gain else norm.changed(bias=vector)
    return None


EPILOGUES = Rules()


@EPILOGUES.on(p.activation)
def activated_groups(node: Node, rewriter: Rewriter) -> Results:
    norm = _open_norm(node.operands.x, rewriter)
    return norm.changed(**node.attributes) if norm and norm.node.primitive is p.group_norm else None


@RULES.on(p.divide)
def written_out_softmax(node: Node, rewriter: Rewriter) -> Results:
    """exp(x - max(x)) / sum(exp(x - max(x)))"""
    powers, total = node.operands.x, node.operands.y
    found, exponential = _reduced(total, p.reduce_sum), powers.made_by(p.exp)
    shifted = exponential and exponential.operands.x.made_by(p.subtract)
    if not found or not shifted or found.x is not powers:
        return None
    x, largest = shifted.operands.x, shifted.operands.y
    same = _reduced(largest, p.reduce_max) == (x, found.axes)
    return _along_rows(p.softmax, x, found.axes) if same else None
