"""Parsing a TFLite file in full, so that damage shows here and not midway through an import."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tflite

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import DEFAULT_SIGNATURE, Array
from edgeflow_converter.tflite.model import ABSENT, Model, Operator, Signature, Subgraph, Tensor
from edgeflow_converter.tflite.options import names_in, read_custom_options, read_options
from edgeflow_converter.tflite.tensors import integers, read_tensors, text

_IDENTIFIER = b"TFL3"
_MOST_NESTED_SUBGRAPHS = 32
# The generated classes check nothing, so a wrong offset or index surfaces as any of these.
MALFORMED = (
    struct.error,
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def _span(file: Array, offset: int, size: int) -> Array:
    if offset + size > len(file):
        raise ValueError("it ends before its weights do")
    return file[offset : offset + size]


def _buffers(root: Any, file: Array) -> Callable[[int], Array]:
    def buffer(index: int) -> Array:
        if index == 0:  # kept empty, for tensors without data
            return file[:0]
        if index >= root.BuffersLength():
            raise ValueError(f"it has no buffer {index}")
        table = root.Buffers(index)
        if table.Offset() > 1:  # large models keep their weights past the FlatBuffer
            return _span(file, table.Offset(), table.Size())
        return np.asarray(table.DataAsNumpy()) if table.DataLength() else file[:0]

    return buffer


def _operator_name(code: Any) -> str:
    number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
    if number == tflite.BuiltinOperator.CUSTOM:
        return text(code.CustomCode())
    return names_in(tflite.BuiltinOperator).get(number, f"builtin operator {number}")


def _indices(vector: Any, tensors: tuple[Tensor, ...], least: int = 0) -> tuple[int, ...]:
    indices = integers(vector)
    if not all(least <= index < len(tensors) for index in indices):
        raise ValueError("it refers to a tensor that it does not have")
    return indices


def _unused_name(choices: Iterable[str], taken: Any) -> str:
    """The first of `choices` that is free, else the last one with a number."""
    *_, last = names = [name for name in choices if name]
    numbered = (f"{last}_{number}" for number in range(1, len(taken) + 2))
    return next(name for group in (names, numbered) for name in group if name not in taken)


def _subgraph(root: Any, index: int, file: Array, names: list[str], layers: set[str]) -> Subgraph:
    table = root.Subgraphs(index)
    tensors = read_tensors(table, _buffers(root, file))
    operators = []
    for each in map(table.Operators, range(table.OperatorsLength())):
        name, outputs = names[each.OpcodeIndex()], _indices(each.OutputsAsNumpy(), tensors)
        # A fused operator's result is named after all that it was made from, joined by ";".
        result = (tensors[outputs[0]].name if outputs else "") or name.lower() or "operator"
        layer = _unused_name([result.split(";")[0], result], layers)
        layers.add(layer)
        custom = each.CustomOptionsAsNumpy() if each.CustomOptionsLength() else b""
        if each.LargeCustomOptionsOffset() > 1:
            custom = _span(file, each.LargeCustomOptionsOffset(), each.LargeCustomOptionsSize())
        inputs = _indices(each.InputsAsNumpy(), tensors, ABSENT)
        options = read_custom_options(name, bytes(custom)) if len(custom) else read_options(each)
        operators.append(Operator(name, layer, inputs, outputs, *options))
    inputs, outputs = (
        _indices(v, tensors) for v in (table.InputsAsNumpy(), table.OutputsAsNumpy())
    )
    return Subgraph(index, tensors, inputs, outputs, tuple(operators))


def _ports(
    subgraph: Subgraph, indices: tuple[int, ...], maps: Iterable[Any], fallback: str
) -> dict[str, int]:
    """The signature's names where it has them, else the tensors' own."""
    named = [(text(each.Name()), each.TensorIndex()) for each in maps]
    if any(index not in indices for _, index in named):
        raise ValueError("a signature names a tensor that is no input or output of its subgraph")
    ports: dict[str, int] = {}
    for index in dict.fromkeys(indices):
        own = [subgraph.tensors[index].name] * indices.count(index)
        for name in [name for name, i in named if i == index] or own:
            ports[_unused_name([name or fallback], ports)] = index
    return ports


def _signatures(root: Any, subgraphs: tuple[Subgraph, ...]) -> tuple[Signature, ...]:
    def signature(name: str, graph: Subgraph, inputs: Any = (), outputs: Any = ()) -> Signature:
        sides = (graph.inputs, inputs, "input"), (graph.outputs, outputs, "output")
        return Signature(name, graph, *(_ports(graph, *side) for side in sides))

    signatures = [
        signature(
            text(each.SignatureKey()) or DEFAULT_SIGNATURE,
            subgraphs[each.SubgraphIndex()],
            map(each.Inputs, range(each.InputsLength())),
            map(each.Outputs, range(each.OutputsLength())),
        )
        for each in map(root.SignatureDefs, range(root.SignatureDefsLength()))
    ]
    # LiteRT's plain `invoke` runs the first subgraph, so that one is the default here too.
    signatures.sort(key=lambda each: each.subgraph.index != 0)
    return tuple(signatures or [signature(DEFAULT_SIGNATURE, subgraphs[0])])


def _require_shallow_calls(subgraphs: tuple[Subgraph, ...]) -> None:
    level = set(range(len(subgraphs)))
    for _ in range(_MOST_NESTED_SUBGRAPHS):
        level = {i for each in level for op in subgraphs[each].operators for i in op.callees}
        if not all(0 <= index < len(subgraphs) for index in level):
            raise ValueError("it refers to a subgraph that it does not have")
    if level:
        raise ValueError(
            f"its subgraphs call themselves or nest over {_MOST_NESTED_SUBGRAPHS} deep"
        )


def read_model(content: Any) -> Model:
    """`content` is bytes or a mapped file. The weights stay views of it."""
    if bytes(content[4:8]) != _IDENTIFIER:
        raise ConversionError("it is not a TFLite file")
    try:
        root, file = tflite.Model.GetRootAs(content), np.frombuffer(content, np.uint8)
        names = [_operator_name(root.OperatorCodes(i)) for i in range(root.OperatorCodesLength())]
        layers: set[str] = set()
        subgraphs = tuple(
            _subgraph(root, index, file, names, layers) for index in range(root.SubgraphsLength())
        )
        _require_shallow_calls(subgraphs)
        return Model(subgraphs, _signatures(root, subgraphs))
    except MALFORMED as error:
        cause = f" ({error})" if type(error) is ValueError else ""
        raise ConversionError(
            f"the file is cut or damaged{cause}. Fetch or export it again"
        ) from None
