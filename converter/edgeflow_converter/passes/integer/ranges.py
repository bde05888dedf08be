"""ONNX's DynamicQuantizeLinear, which is imported as a dozen small steps."""

from __future__ import annotations

import math

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Primitive, Value
from edgeflow_converter.passes.matching import integers_of, parameters_of, scalar_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives import Activation, Scope

RULES = Rules()


def _is_extreme(value: Value, reduction: Primitive, x: Value, bounds: tuple[float, float]) -> bool:
    """Whether the value is that reduction over all of x, clamped to the bounds."""
    clamp = value.made_by(p.activation)
    if clamp is None or tuple(clamp.attributes.values()) != (Activation.CLAMP, *bounds):
        return False
    view = clamp.operands.x.made_by(p.reshape)
    reduced = (view or clamp).operands.x.made_by(reduction)
    if reduced is None or integers_of(reduced.operands.axes) != tuple(range(reduced.output.ndim)):
        return False
    return _unmoved(reduced.operands.x) is _unmoved(x)


def _unmoved(value: Value) -> Value:
    while move := value.made_by(p.reshape, p.transpose):
        value = move.operands.x
    return value


def _is_own_range(x: Value, scale: Value, zero_point: Value) -> bool:
    """Whether the scale and the zero point are computed from x like this:

    low, high = min(min(x), 0), max(max(x), 0)
    scale = 1 if low == high else (high - low) / 255
    zero_point = quantize(-low, scale, 0)
    """
    choice, rounding = scale.made_by(p.select), zero_point.made_by(p.quantize)
    if not choice or not rounding or zero_point.dtype.name != "uint8" or scale.ndim:
        return False
    is_empty = choice.operands.condition.made_by(p.equal)
    division = choice.operands.y.made_by(p.divide)
    span = division and division.operands.x.made_by(p.subtract)
    negation = rounding.operands.x.made_by(p.negate)
    if not (is_empty and division and span and negation):
        return False
    high, low = span.operands.x, span.operands.y
    return (
        scalar_of(choice.operands.x) == 1
        and scalar_of(division.operands.y) == 255
        and scalar_of(rounding.operands.zero_point) == 0
        and is_empty.inputs == (low, high)
        and negation.operands.x is low
        and rounding.operands.scale is scale
        and _is_extreme(low, p.reduce_min, x, (-math.inf, 0))
        and _is_extreme(high, p.reduce_max, x, (0, math.inf))
    )


@RULES.on(p.dequantize)
def own_range(node: Node, rewriter: Rewriter) -> Results:
    rounding = node.operands.x.made_by(p.quantize)
    if rounding is None or parameters_of(rounding) != parameters_of(node):
        return None
    if _is_own_range(rounding.operands.x, *parameters_of(rounding)):
        return p.dequantize(*p.quantize_dynamically(rounding.operands.x, scope=Scope.TENSOR))
    return None
