"""Making every quantized activation uint8.

A model's int8 inputs and outputs stay int8. A `look_up` that flips the sign bit converts them.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, DType, IntegerForm, Node, Primitive, Value
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.passes.integer.tensors import INT8, byte_params_of, flipped
from edgeflow_converter.passes.matching import is_stored, parameters_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

RULES = Rules()


def keeps_scale(primitive: Primitive) -> bool:
    return primitive.integer_form is IntegerForm.SAME_SCALE


def every_byte(dtype: DType) -> Array:
    """In the order of a table's entries."""
    return np.arange(256, dtype=np.uint8).view(dtype)


def flip(x: Value) -> Value:
    """int8 as uint8 with 128 added, or the other way."""
    return p.look_up(x, flipped(every_byte(x.dtype)))


def before_flip(value: Value) -> Value | None:
    """x, where the value is flip(x)."""
    node = value.made_by(p.look_up)
    if node is None:
        return None
    x, table = node.operands.x, node.operands.table.array
    flips = table is not None and np.array_equal(table, flipped(every_byte(x.dtype)))
    return x if flips else None


@RULES.on(p.quantize)
def unsigned_result(node: Node, rewriter: Rewriter) -> Results:
    x, (scale, zero_point) = node.operands.x, parameters_of(node)
    if zero_point.dtype == INT8 and byte_params_of(node) and not is_stored(x):
        return flip(p.quantize(x, scale, flip(zero_point)))
    return None


@RULES.on(p.dequantize)
def unsigned_operand(node: Node, rewriter: Rewriter) -> Results:
    x, (scale, zero_point) = node.operands.x, parameters_of(node)
    if x.dtype == INT8 and byte_params_of(node) and not is_stored(x):
        return p.dequantize(flip(x), scale, flip(zero_point))
    return None


@RULES.where(keeps_scale)
@RULES.on(p.concatenate)
def move_before_flip(node: Node, rewriter: Rewriter) -> Results:
    places = node.data_places
    if node.output.dtype != INT8 or all(before_flip(node.inputs[i]) is None for i in places):
        return None
    return flip(apply(node, [flip(x) if i in places else x for i, x in enumerate(node.inputs)])[0])


AT_FLOATS = Rules()


@AT_FLOATS.on(p.dequantize)
def signed_operand(node: Node, rewriter: Rewriter) -> Results:
    x, (scale, zero_point) = node.operands.x, parameters_of(node)
    source = before_flip(x)
    return (
        p.dequantize(source, scale, flip(zero_point))
        if source is not None and byte_params_of(node)
        else None
    )


@AT_FLOATS.on(p.look_up)
def signed_result(node: Node, rewriter: Rewriter) -> Results:
    source = before_flip(node.output)
    inner = None if source is None else rewriter.sole(source, p.quantize)
    if inner is None or not byte_params_of(inner):
        return None
    x, (scale, zero_point) = inner.operands.x, parameters_of(inner)
    return p.quantize(x, scale, flip(zero_point))
