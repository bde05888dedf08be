"""Rearranging float16 and quantized weights where they are stored, ahead of their widening."""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Primitive, Value, dims
from edgeflow_converter.ir.rewrite import apply, changed
from edgeflow_converter.passes.axes import regrouping
from edgeflow_converter.passes.matching import fixed_bounds_of, is_stored, parameters_of
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import reshaped

RULES = Rules()


def _widening(value: Value, *primitives: Primitive) -> Node | None:
    return value.made_by(*primitives) if is_stored(value) else None


@RULES.on(p.transpose, p.reshape, p.strided_slice, p.gather)
def move_before_cast(node: Node, rewriter: Rewriter) -> Results:
    if cast := _widening(node.operands.x, p.cast):
        return changed(cast, x=changed(node, x=cast.operands.x))
    return None


@RULES.on(p.concatenate)
def join_before_cast(node: Node, rewriter: Rewriter) -> Results:
    casts = [cast for part in node.inputs if (cast := _widening(part, p.cast))]
    if len(casts) == len(node.inputs) and len({cast.operands.x.dtype for cast in casts}) == 1:
        return apply(casts[0], apply(node, [cast.operands.x for cast in casts]))
    return None


def transposed_parameters(node: Node, x: Value, axes: tuple[int, ...]) -> Value:
    """A quantize or dequantize on `x`, which is its operand transposed by `axes`."""
    scale, zero_point = parameters_of(node)
    if node.attributes["block"]:
        scale, zero_point = p.transpose(scale, axes=axes), p.transpose(zero_point, axes=axes)
    axis = axes.index(node.attributes["axis"]) if scale.ndim else 0
    return changed(node, x=x, scale=scale, zero_point=zero_point, axis=axis)


@RULES.on(p.transpose)
def transpose_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    if inner := _widening(node.operands.x, p.dequantize):
        axes = node.attributes["axes"]
        return transposed_parameters(inner, p.transpose(inner.operands.x, axes=axes), axes)
    return None


@RULES.on(p.reshape)
def reshape_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    inner, shape = _widening(node.operands.x, p.dequantize), dims.static(node.output.shape)
    if inner is None or not shape:
        return None
    x, parameters = inner.operands.x, list(parameters_of(inner))
    moved, axis, block = p.reshape(x, shape), inner.attributes["axis"], inner.attributes["block"]
    if dims.element_count(inner.operands.scale.shape) == 1:
        return p.dequantize(moved, *(p.reshape(each, np.zeros(0, np.int64)) for each in parameters))
    group = next((g for g in regrouping(x.shape, shape) or () if axis in g.before), None)
    if group is None or len(group.after) != 1:
        return None
    before, (after,) = group
    stored_shape = dims.static(x.shape) or ()
    if block:
        if axis != before[-1] or (len(before) > 1 and stored_shape[axis] % block):
            return None
        sizes = [-1 if a == after else size for a, size in enumerate(shape)]
        parameters = [p.reshape(each, sizes) for each in parameters]
    elif len(before) > 1:
        places = np.indices([stored_shape[a] for a in before])[before.index(axis)].ravel()
        parameters = [p.gather(each, places) for each in parameters]
    return p.dequantize(moved, *parameters, axis=after, block=block)


@RULES.on(p.strided_slice)
def slice_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    inner, bounds = _widening(node.operands.x, p.dequantize), fixed_bounds_of(node)
    if inner is None or bounds is None:
        return None
    x, parameters = inner.operands.x, list(parameters_of(inner))
    axis = inner.attributes["axis"]
    if inner.attributes["block"]:
        starts, ends, steps = (bound.copy() for bound in bounds)
        if node.output.shape[axis] != x.shape[axis] or steps[axis] != 1:
            return None
        starts[axis], ends[axis] = 0, x.shape[axis]
        parameters = [p.strided_slice(each, starts, ends, steps) for each in parameters]
    elif inner.operands.scale.ndim:
        along = [bound[axis : axis + 1] for bound in bounds]
        parameters = [p.strided_slice(each, *along) for each in parameters]
    return apply(inner, [changed(node, x=x), *parameters])


LOOKUPS = Rules()


@LOOKUPS.on(p.gather)
def gather_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    """An embedding that no integer primitive took: only the rows that are asked for are widened."""
    inner = _widening(node.operands.x, p.dequantize)
    indices, axis = node.operands.indices, node.attributes["axis"]
    if inner is None:
        return None
    x, parameters = inner.operands.x, list(parameters_of(inner))
    along, block = inner.attributes["axis"], inner.attributes["block"]
    picked = p.gather(x, indices, axis=axis)
    if not inner.operands.scale.ndim:
        return p.dequantize(picked, *parameters)
    if along != axis:
        if block:
            parameters = [p.gather(each, indices, axis=axis) for each in parameters]
        shift = indices.ndim - 1 if along > axis else 0
        return p.dequantize(picked, *parameters, axis=along + shift, block=block)
    if block:
        return None
    flat = p.reshape(indices, [-1])
    rows = p.dequantize(
        p.gather(x, flat, axis=axis), *(p.gather(each, flat) for each in parameters), axis=axis
    )
    return reshaped(rows, node.output.shape, indices)
