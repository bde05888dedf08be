"""Rearranging float16 and quantized weights where they are stored, ahead of their widening."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value, dims
from edgeflow_converter.ir.rewrite import apply
from edgeflow_converter.passes.matching import integers_of, is_stored, regrouping
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules
from edgeflow_converter.passes.sizes import reshaped

RULES = Rules()


def _widening(value: Value, *primitives: Any) -> Node | None:
    return value.made_by(*primitives) if is_stored(value) else None


@RULES.on(p.transpose, p.reshape, p.strided_slice, p.gather)
def move_before_cast(node: Node, rewriter: Rewriter) -> Results:
    x, *rest = node.inputs
    if cast := _widening(x, p.cast):
        return apply(cast, apply(node, [cast.inputs[0], *rest]))
    return None


@RULES.on(p.concatenate)
def join_before_cast(node: Node, rewriter: Rewriter) -> Results:
    casts = [cast for part in node.inputs if (cast := _widening(part, p.cast))]
    if len(casts) == len(node.inputs) and len({cast.inputs[0].dtype for cast in casts}) == 1:
        return apply(casts[0], apply(node, [cast.inputs[0] for cast in casts]))
    return None


def transposed_parameters(node: Node, x: Value, axes: tuple[int, ...]) -> Value:
    """A quantize or dequantize on `x`, which is its operand transposed by `axes`."""
    _, *parameters = node.inputs
    if node.attributes["block"]:
        parameters = [p.transpose(parameter, axes=axes) for parameter in parameters]
    axis = axes.index(node.attributes["axis"]) if parameters[0].ndim else 0
    return apply(node, [x, *parameters], axis=axis)[0]


@RULES.on(p.transpose)
def transpose_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    if inner := _widening(node.inputs[0], p.dequantize):
        axes = node.attributes["axes"]
        return transposed_parameters(inner, p.transpose(inner.inputs[0], axes=axes), axes)
    return None


@RULES.on(p.reshape)
def reshape_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    inner, shape = _widening(node.inputs[0], p.dequantize), dims.static(node.output.shape)
    if inner is None or not shape:
        return None
    x, *parameters = inner.inputs
    moved, axis, block = p.reshape(x, shape), inner.attributes["axis"], inner.attributes["block"]
    if dims.element_count(parameters[0].shape) == 1:
        return p.dequantize(moved, *(p.reshape(each, np.zeros(0, np.int64)) for each in parameters))
    group = next((g for g in regrouping(x.shape, shape) or () if axis in g[0]), None)
    if group is None or len(group[1]) != 1:
        return None
    before, (after,) = group
    if block:
        if axis != before[-1] or (len(before) > 1 and x.shape[axis] % block):
            return None
        sizes = [-1 if a == after else size for a, size in enumerate(shape)]
        parameters = [p.reshape(each, sizes) for each in parameters]
    elif len(before) > 1:
        places = np.indices([x.shape[a] for a in before])[before.index(axis)].ravel()
        parameters = [p.gather(each, places) for each in parameters]
    return p.dequantize(moved, *parameters, axis=after, block=block)


@RULES.on(p.strided_slice)
def slice_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    inner, bounds = _widening(node.inputs[0], p.dequantize), node.inputs[1:]
    if inner is None or any(integers_of(bound) is None for bound in bounds):
        return None
    x, *parameters = inner.inputs
    axis = inner.attributes["axis"]
    if inner.attributes["block"]:
        if node.output.shape[axis] != x.shape[axis] or bounds[2].array[axis] != 1:
            return None
        whole = [bound.array.copy() for bound in bounds]
        whole[0][axis], whole[1][axis] = 0, x.shape[axis]
        parameters = [p.strided_slice(each, *whole) for each in parameters]
    elif parameters[0].ndim:
        along = [bound.array[axis : axis + 1] for bound in bounds]
        parameters = [p.strided_slice(each, *along) for each in parameters]
    return apply(inner, [p.strided_slice(x, *bounds), *parameters])


LOOKUPS = Rules()


@LOOKUPS.on(p.gather)
def gather_before_dequantize(node: Node, rewriter: Rewriter) -> Results:
    """An embedding that no integer primitive took: only the rows that are asked for are widened."""
    inner, indices, axis = (
        _widening(node.inputs[0], p.dequantize),
        node.inputs[1],
        node.attributes["axis"],
    )
    if inner is None:
        return None
    x, *parameters = inner.inputs
    along, block = inner.attributes["axis"], inner.attributes["block"]
    picked = p.gather(x, indices, axis=axis)
    if not parameters[0].ndim:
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
