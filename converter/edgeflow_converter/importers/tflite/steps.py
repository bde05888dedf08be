"""Applying one operator after another to graph values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import ir
from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.custom import DEFINITIONS
from edgeflow_converter.importers.tflite.handlers import HANDLERS, Complex, Handler, Item, Operands
from edgeflow_converter.importers.tflite.model import ABSENT, Model, Operator, Subgraph, Tensor
from edgeflow_converter.importers.tflite.quantized import hybrid_weights, to_integers, to_real
from edgeflow_converter.importers.tflite.schema import MALFORMED
from edgeflow_converter.importers.tflite.variables import variable_name
from edgeflow_converter.ir import Label, Value


@dataclass(frozen=True)
class Site:
    """An operator in its place. `variables` has each variable's present value, and is updated."""

    model: Model
    subgraph: Subgraph
    operator: Operator
    variables: dict[str, Value]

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


def tensors_of(items: Iterable[Item]) -> list[Value]:
    """For code that takes neither complex tensors nor resources."""
    tensors = []
    for item in items:
        if not isinstance(item, Value):
            raise OperandError(
                "control flow cannot choose among complex tensors, resources or rankless lists"
            )
        tensors.append(item)
    return tensors


def _as_declared(result: Value, tensor: Tensor, *, real: bool) -> Value:
    if tensor.type == "VARIANT":  # a list, which has the type of its elements
        return result
    if real and tensor.quantization and result.dtype == np.float32:
        return to_integers(result, tensor.quantization, tensor.type)
    if tensor.dtype is not None and {result.dtype.kind, tensor.dtype.kind} <= set("iu"):
        return arrays.cast(result, tensor.dtype)
    if tensor.dtype is None or result.dtype != tensor.dtype:
        raise OperandError(f"it gives {result.dtype.name}, where the file has {tensor.type}")
    return result


def _keeps_integers(site: Site) -> bool:
    tensors = [*(t for t in site.inputs if t and t.quantization), *site.outputs]
    scales = [tensor.quantization for tensor in tensors]
    return all(q is not None and q.same_as(scales[0]) for q in scales)


def _as_defined(*operands: Item, site: Site) -> list[Value]:
    """An operator of the user's own, which gets the options that it takes or that the file sets."""
    operator, definition = site.operator, DEFINITIONS[site.operator.name]
    options = {
        name: value
        for name, value in operator.options.items()
        if name in operator.chosen or name in definition.signature.parameters
    }
    try:
        return definition.apply(operands, options, len(operator.outputs))
    except ConversionError as error:
        raise OperandError(error) from error


_DEFINED = Handler(_as_defined, Operands.REAL, ignores=())


def _apply(site: Site, operands: Sequence[Item]) -> list[Item]:
    handler = _DEFINED if site.operator.name in DEFINITIONS else HANDLERS[site.operator.name]
    given = site.operator.options | {"site": site}
    keywords = {name: given[name] for name in handler.keywords & given.keys()}

    def call(arguments: Sequence[Item]) -> list[Item]:
        results = handler.function(*arguments, **keywords)
        return [results] if isinstance(results, Value | Complex) else list(results)

    moved = handler.operands == Operands.MOVED
    if moved and any(isinstance(x, Complex) for x in operands):
        reals = call([x.real if isinstance(x, Complex) else x for x in operands])
        imaginaries = call([x.imaginary if isinstance(x, Complex) else x for x in operands])
        return list(map(Complex, tensors_of(reals), tensors_of(imaginaries)))
    real = handler.operands != Operands.STORED and not (moved and _keeps_integers(site))
    if real:
        hybrid = handler.operands == Operands.WEIGHTED and site.outputs[0].type == "FLOAT32"
        convert = hybrid_weights if hybrid else to_real
        operands = [
            convert(x, tensor) if isinstance(x, Value) else x
            for x, tensor in zip(operands, site.inputs, strict=True)
        ]
    results = zip(call(operands), site.outputs, strict=True)
    return [
        _as_declared(y, tensor, real=real) if isinstance(y, Value) else y for y, tensor in results
    ]


@dataclass
class Progress:
    """A subgraph that is translated up to the operator at `position`."""

    model: Model
    subgraph: Subgraph
    values: dict[int, Item]
    variables: dict[str, Value]
    position: int = 0

    @property
    def remaining(self) -> tuple[Operator, ...]:
        return self.subgraph.operators[self.position :]

    def value_of(self, index: int) -> Item:
        if index not in self.values:
            tensor = self.subgraph.tensors[index]
            if tensor.is_variable and variable_name(self.subgraph, index) in self.variables:
                return self.variables[variable_name(self.subgraph, index)]
            if tensor.data is None:
                raise ConversionError(f'the file is damaged: nothing computes "{tensor.name}"')
            if tensor.type == "COMPLEX64":
                return Complex(ir.constant(tensor.data.real), ir.constant(tensor.data.imag))
            self.values[index] = ir.constant(tensor.data)
        return self.values[index]

    def step(self, prepare: Callable[[Value], Value] | None = None) -> None:
        """Applies the next operator. `prepare` first changes the first operand, for it alone."""
        operator = self.subgraph.operators[self.position]
        site = Site(self.model, self.subgraph, operator, self.variables)
        operands = [self.value_of(index) for index in operator.inputs]
        place = f'in "{operator.layer}" ({operator.name})'
        try:
            with ir.layer(operator.layer):
                if prepare and isinstance(operands[0], Value):
                    operands[0] = prepare(operands[0])
                results = _apply(site, operands)
        except OperandError as error:
            raise ConversionError(f"{place}: {error}") from None
        except MALFORMED as error:
            raise ConversionError(f"{place}: its operands or options are not valid") from error
        for result, tensor in zip(results, site.outputs, strict=True):
            if isinstance(result, Value) and result.node and not result.label and tensor.name:
                result.label = Label(tensor.name)
        self.values.update(zip(operator.outputs, results, strict=True))
        self.position += 1

    def fork(self, prepare: Callable[[Value], Value] | None) -> Progress:
        """A copy that has taken the next step."""
        copy = replace(self, values=dict(self.values), variables=dict(self.variables))
        copy.step(prepare)
        return copy
