"""ONNX's DynamicQuantizeLinear, which is imported as a dozen small steps."""

from __future__ import annotations

import math

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Primitive, Value
from edgeflow_converter.passes.matching import integers_of, scalar_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.primitives import Activation, Scope

RULES = Rules()


def _is_extreme(value: Value, reduction: Primitive, x: Value, bounds: tuple[float, float]) -> bool:
    """Whether the value is that reduction over all of x, clamped to the bounds."""
    clamp = value.made_by(p.activation)
    if clamp is None or tuple(clamp.attributes.values()) != (Activation.CLAMP, *bounds):
        return False
    view = clamp.inputs[0].made_by(p.reshape)
    reduced = (view or clamp).inputs[0].made_by(reduction)
    if reduced is None or integers_of(reduced.inputs[1]) != tuple(range(reduced.output.ndim)):
        return False
    return _unmoved(reduced.inputs[0]) is _unmoved(x)


def _unmoved(value: Value) -> Value:
    while move := value.made_by(p.reshape, p.transpose):
        value = move.inputs[0]
    return value


def _is_own_range(x: Value, scale: Value, zero_point: Value) -> bool:
    choice, rounding = scale.made_by(p.select), zero_point.made_by(p.quantize)
    if not choice or not rounding or zero_point.dtype.name != "uint8" or scale.ndim:
        return False
    flat, division = choice.inputs[0].made_by(p.equal), choice.inputs[2].made_by(p.divide)
    span = division and division.inputs[0].made_by(p.subtract)
    depth = rounding.inputs[0].made_by(p.negate)
    if not (flat and division and span and depth):
        return False
    high, low = span.inputs
    numbers = choice.inputs[1], division.inputs[1], rounding.inputs[2]
    return (
        tuple(map(scalar_of, numbers)) == (1, 255, 0)
        and (*flat.inputs, depth.inputs[0], rounding.inputs[1]) == (low, high, low, scale)
        and _is_extreme(low, p.reduce_min, x, (-math.inf, 0))
        and _is_extreme(high, p.reduce_max, x, (0, math.inf))
    )


@RULES.on(p.dequantize)
def own_range(node: Node, rewriter: Rewriter) -> Results:
    rounding = node.inputs[0].made_by(p.quantize)
    if rounding and rounding.inputs[1:] == node.inputs[1:] and _is_own_range(*rounding.inputs):
        return p.dequantize(*p.quantize_dynamically(rounding.inputs[0], scope=Scope.TENSOR))
    return None
