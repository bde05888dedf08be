"""Applying a subgraph's operators to graph values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Label, Value
from edgeflow_converter.tflite.handlers import HANDLERS, Complex, Operands
from edgeflow_converter.tflite.model import ABSENT, Model, Operator, Subgraph, Tensor
from edgeflow_converter.tflite.quantized import hybrid_weights, to_integers, to_real
from edgeflow_converter.tflite.reader import MALFORMED
from edgeflow_converter.tflite.variables import variable_name


@dataclass(frozen=True)
class Site:
    """An operator in its place. `variables` has each variable's present value, and is updated."""

    model: Model
    subgraph: Subgraph
    operator: Operator
    variables: dict[str, Any]

    @property
    def inputs(self) -> list[Tensor | None]:
        return [None if i == ABSENT else self.subgraph.tensors[i] for i in self.operator.inputs]

    @property
    def outputs(self) -> list[Tensor]:
        return [self.subgraph.tensors[index] for index in self.operator.outputs]

    def update(self, position: int, value: Value) -> None:
        """Give a new real value to the operand at `position`, which is a variable tensor."""
        index = self.operator.inputs[position]
        if self.subgraph.tensors[index].is_variable:
            stored = _as_declared(value, self.subgraph.tensors[index], real=True)
            self.variables[variable_name(self.subgraph, index)] = stored


def _as_declared(result: Any, tensor: Tensor, *, real: bool) -> Any:
    if not isinstance(result, Value):
        return result
    if real and tensor.quantization and result.dtype == np.float32:
        return to_integers(result, tensor.quantization)
    if tensor.dtype is not None and {result.dtype.kind, tensor.dtype.kind} <= set("iu"):
        return arrays.cast(result, tensor.dtype)
    if tensor.dtype is None or result.dtype != tensor.dtype:
        raise OperandError(f"it gives {result.dtype.name}, where the file has {tensor.type}")
    return result


def _keeps_integers(site: Site) -> bool:
    tensors = [*(t for t in site.inputs if t and t.quantization), *site.outputs]
    scales = [tensor.quantization for tensor in tensors]
    return all(q is not None and q.same_as(scales[0]) for q in scales)


def _apply(site: Site, operands: list[Any]) -> list[Any]:
    handler = HANDLERS[site.operator.name]
    given = site.operator.options | {"site": site}
    keywords = {name: given[name] for name in handler.keywords & given.keys()}

    def call(arguments: list[Any]) -> list[Any]:
        results = handler.function(*arguments, **keywords)
        return [results] if isinstance(results, Value | Complex) else list(results)

    moved = handler.operands == Operands.MOVED
    if moved and any(isinstance(x, Complex) for x in operands):
        parts = (call([x[i] if isinstance(x, Complex) else x for x in operands]) for i in (0, 1))
        return list(map(Complex, *parts))
    real = handler.operands != Operands.STORED and not (moved and _keeps_integers(site))
    if real:
        hybrid = handler.operands == Operands.WEIGHTED and site.outputs[0].type == "FLOAT32"
        convert = hybrid_weights if hybrid else to_real
        pairs = zip(operands, site.inputs, strict=True)
        operands = [convert(x, t.quantization if t else None) for x, t in pairs]
    results = zip(call(operands), site.outputs, strict=True)
    return [_as_declared(y, tensor, real=real) for y, tensor in results]


def translate(
    model: Model, index: int, arguments: Sequence[Any], variables: dict[str, Any]
) -> list[Any]:
    """The results of a subgraph. Quantized tensors go in and come out as their integers."""
    subgraph = model.subgraphs[index]
    if len(arguments) != len(subgraph.inputs):
        raise ConversionError(f"the file is damaged: subgraph {index} gets the wrong operands")
    values: dict[int, Any] = {ABSENT: None, **dict(zip(subgraph.inputs, arguments, strict=True))}

    def value_of(index: int) -> Any:
        if index not in values:
            tensor = subgraph.tensors[index]
            if tensor.is_variable and variable_name(subgraph, index) in variables:
                return variables[variable_name(subgraph, index)]
            if tensor.data is None:
                raise ConversionError(f'the file is damaged: nothing computes "{tensor.name}"')
            if tensor.type == "COMPLEX64":
                return Complex(ir.constant(tensor.data.real), ir.constant(tensor.data.imag))
            values[index] = ir.constant(tensor.data)
        return values[index]

    for operator in subgraph.operators:
        site = Site(model, subgraph, operator, variables)
        operands = [value_of(index) for index in operator.inputs]
        place = f'in "{operator.layer}" ({operator.name})'
        try:
            with ir.layer(operator.layer):
                results = _apply(site, operands)
        except OperandError as error:
            raise ConversionError(f"{place}: {error}") from None
        except MALFORMED as error:
            raise ConversionError(f"{place}: its operands or options are not valid") from error
        for result, tensor in zip(results, site.outputs, strict=True):
            if isinstance(result, Value) and result.node and not result.label and tensor.name:
                result.label = Label(tensor.name)
        values.update(zip(operator.outputs, results, strict=True))
    return [value_of(index) for index in subgraph.outputs]
