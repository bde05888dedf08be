"""Sums, products and means from bytes to bytes."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, layer
from edgeflow_converter.passes.integer.tensors import ByteParams, Bytes, bytes_of, target_of
from edgeflow_converter.passes.matching import integers_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


def _sum(node: Node, a: Bytes, b: Bytes, target: ByteParams, **common: object) -> Results:
    sign = -1 if node.primitive is p.subtract else 1
    a_scale, b_scale = target.ratio(a.scale), target.ratio(sign * b.scale)
    if a_scale is None or b_scale is None:
        return None
    return p.integer_add(a.value, b.value, a_scale=a_scale, b_scale=b_scale, **common)


def _combined(node: Node, target: ByteParams, output: tuple[int, ...]) -> Results:
    a, b = map(bytes_of, node.inputs)
    if a is None or b is None:
        return None
    common = {"zero_points": (a.zero_point, b.zero_point), "output": output}
    if node.primitive is not p.multiply:
        return _sum(node, a, b, target, **common)
    scale = target.ratio(a.scale * b.scale)
    return None if scale is None else p.integer_multiply(a.value, b.value, scale=scale, **common)


def _averaged(node: Node, target: ByteParams, output: tuple[int, ...]) -> Results:
    x = bytes_of(node.operands.x)
    scale = target.ratio(x.scale) if x else None
    if x is None or scale is None:
        return None
    common = {"zero_point": x.zero_point, "scale": scale, "output": output}
    if node.primitive is p.average_pool:
        return p.integer_average_pool(x.value, **node.attributes, **common)
    axes = sorted({axis % x.value.ndim for axis in integers_of(node.operands.axes) or ()})
    if not axes or any(x.value.shape[i] != 1 for i in range(axes[0], axes[-1]) if i not in axes):
        return None
    return p.integer_mean(x.value, first=axes[0], end=axes[-1] + 1, **common)


_JOINS = {
    p.add: _combined,
    p.subtract: _combined,
    p.multiply: _combined,
    p.average_pool: _averaged,
    p.reduce_mean: _averaged,
}


@RULES.on(p.quantize)
def arithmetic(node: Node, rewriter: Rewriter) -> Results:
    target, activation = target_of(node), rewriter.sole(node.operands.x, p.activation)
    inner = rewriter.sole((activation or node).operands.x, *_JOINS)
    output = target.output(activation) if target else None
    if target is None or inner is None or output is None:
        return None
    with layer(inner.layer):
        return _JOINS[inner.primitive](inner, target, output)
