"""TensorFlow's lists of tensors, in which its loops and recurrent layers keep their steps.

A list is a tensor of [length, *element]. Where the elements' sizes are not yet known, they are 0
until something is written.
"""

from __future__ import annotations

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.value_sizes import ValueSize
from edgeflow_converter.errors import OperandError
from edgeflow_converter.importers.tflite.handlers import (
    DeferredWrites,
    Item,
    Operands,
    RanklessList,
    handles,
)
from edgeflow_converter.importers.tflite.model import Subgraph
from edgeflow_converter.importers.tflite.operators.shaping import entries
from edgeflow_converter.importers.tflite.tensors import dtype_of_code
from edgeflow_converter.ir import Value

# What the list's own tensor shows too.
_RESTATED = ("element_dtype", "shape_type", "num_elements")


def only_writes(loop: tuple[Subgraph, Subgraph], place: int) -> bool:
    """Whether a loop's test and body do nothing with one operand but set its items."""
    test, body = loop
    if any(test.inputs[place] in operator.inputs for operator in test.operators):
        return False
    tensor = body.inputs[place]
    for operator in body.operators:
        if tensor in operator.inputs:
            is_only_use = sum(tensor in each.inputs for each in body.operators) == 1
            if operator.name != "TensorListSetItem" or not is_only_use or tensor in body.outputs:
                return False
            (tensor,) = operator.outputs
    is_written = tensor != body.inputs[place]
    return is_written and body.outputs[place] == tensor and body.outputs.count(tensor) == 1


def written(items: Item, indices: Value, elements: Value) -> Value:
    """The list with `elements[i]` at `indices[i]`."""
    _, *sizes = arrays.sizes(elements)
    if isinstance(items, RanklessList):
        items = arrays.full([items.length, *sizes], 0, elements.dtype)
    if not isinstance(items, Value) or items.ndim != elements.ndim:
        raise OperandError("the elements of a list must all have one rank")

    def missing(axis: int) -> ValueSize:
        if items.shape[axis] == elements.shape[axis]:
            return 0
        size = arrays.size(elements, axis)
        if items.shape[axis] == 0:
            return size
        return p.select(p.equal(np.int64(0), arrays.size(items, axis)), size, np.int64(0))

    grown = arrays.pad(items, [0] * items.ndim, [0, *map(missing, range(1, items.ndim))])
    return p.scatter_nd(grown, arrays.expand_dims(indices, 1), elements)


@handles("TensorListReserve", operands=Operands.STORED, ignores=["shape_type"])
def reserve(element_shape: Value, length: Value, *, element_dtype: int) -> list[Item]:
    length = arrays.reshape(length, [])
    if not element_shape.ndim:
        return [RanklessList(length)]
    sizes = entries(p.maximum(element_shape, 0))
    return [arrays.full([length, *sizes], 0, dtype_of_code(element_dtype))]


@handles("TensorListSetItem", operands=Operands.STORED, ignores=["element_dtype"])
def set_item(items: Item, index: Value, element: Value) -> list[Item]:
    if isinstance(items, DeferredWrites):
        return [DeferredWrites((*items.indices, index), (*items.elements, element))]
    return [written(items, arrays.reshape(index, [1]), arrays.expand_dims(element, 0))]


def _tensor(items: Item) -> Value:
    if not isinstance(items, Value):
        raise OperandError("it reads a list of unknown rank. Give the TensorArray an element_shape")
    return items


@handles("TensorListFromTensor", "TensorListStack", operands=Operands.STORED, ignores=_RESTATED)
def whole_list(items: Item, _element_shape: Value) -> Value:
    return _tensor(items)


@handles("TensorListGetItem", operands=Operands.STORED, ignores=_RESTATED)
def get_item(items: Item, index: Value, _element_shape: Value) -> Value:
    return arrays.take(_tensor(items), arrays.reshape(index, []))


@handles("TensorListLength", operands=Operands.STORED)
def list_length(items: Item) -> Value:
    length = items.length if isinstance(items, RanklessList) else arrays.size(_tensor(items), 0)
    return p.cast(length, dtype=np.int32)
