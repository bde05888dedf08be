"""Elementwise steps from one tensor of bytes to another become a table of 256 entries."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array, Node, Value, dims, layer
from edgeflow_converter.ir.rebuilder import set_label
from edgeflow_converter.passes.integer.signs import before_flip, every_byte
from edgeflow_converter.passes.integer.tensors import INT8, byte_params_of, stored_array, target_of
from edgeflow_converter.passes.matching import is_stored
from edgeflow_converter.passes.rewriter import Results, Rewriter, Rules

# Bounds the search behind each `quantize`.
_MOST_STEPS = 32

RULES = Rules()


def _function_behind(value: Value) -> tuple[Node, list[Node]] | None:
    """The one `dequantize` that a value depends on, and the elementwise nodes since, in order."""
    sources: set[Node] = set()
    steps: set[Node] = set()
    pending = [value]
    while pending and len(steps) <= _MOST_STEPS:
        each = pending.pop()
        if is_stored(each) and dims.element_count(each.shape) == 1:
            continue
        if each.node is None or each.shape != value.shape:
            return None
        if each.node.primitive is p.dequantize and byte_params_of(each.node):
            sources.add(each.node)
        elif not each.node.primitive.elementwise:
            return None
        elif each.node not in steps:
            steps.add(each.node)
            pending += each.node.inputs
    if pending or len(sources) != 1:
        return None
    return sources.pop(), sorted(steps, key=lambda node: node.output.serial)


@RULES.on(p.quantize)
def table(node: Node, rewriter: Rewriter) -> Results:
    found = _function_behind(node.operands.x) if target_of(node) else None
    if found is None:
        return None
    source, steps = found
    x = source.operands.x
    entries: dict[Value, Array] = {x: every_byte(x.dtype)}
    for step in source, *steps, node:
        operands = [
            entries[each] if each in entries else np.asarray(stored_array(each)).reshape(())
            for each in step.inputs
        ]
        (entries[step.output],) = step.primitive.evaluate(operands, step.attributes)
    with layer(steps[-1].layer if steps else node.layer):
        return p.look_up(x, entries[node.output])


def _as_table(value: Value) -> tuple[Value, Array]:
    node = value.made_by(p.look_up)
    if node is None or node.operands.table.array is None:
        return value, every_byte(value.dtype)
    return node.operands.x, node.operands.table.array


@RULES.on(p.integer_add, p.integer_multiply)
def functions_of_one_tensor(node: Node, rewriter: Rewriter) -> Results:
    """Both operands are functions of one tensor, as in a quantized x * sigmoid(x)."""
    (x, first), (y, second) = map(_as_table, node.inputs)
    if x is not y:
        return None
    return p.look_up(x, *node.primitive.evaluate([first, second], node.attributes))


JOINING = Rules()


@JOINING.on(p.look_up)
def tables_in_a_row(node: Node, rewriter: Rewriter) -> Results:
    x, entries = node.operands.x, node.operands.table
    inner = x.made_by(p.look_up)
    if entries.array is None:
        return None
    if entries.dtype == x.dtype and np.array_equal(entries.array, every_byte(x.dtype)):
        return x
    if inner is None or inner.operands.table.array is None:
        return None
    _hand_down_label(x)
    with layer(inner.layer if before_flip(node.output) is not None else node.layer):
        return p.look_up(inner.operands.x, entries.array[inner.operands.table.array])


def _hand_down_label(value: Value) -> None:
    """The uint8 form of an int8 tensor takes its name, so that it can still be read."""
    unsigned, label = before_flip(value), value.label
    if unsigned is not None and label and value.dtype == INT8:
        shifted = replace(label, scale=label.scale or (1.0,), zero_point=label.zero_point + 128)
        set_label(unsigned, shifted)
