"""A program as text, for people. Values are numbered from 0, so two listings can be compared."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from edgeflow_converter.ir.graph import Graph, Program, subgraphs
from edgeflow_converter.ir.value import Node, Value

_MOST_ELEMENTS_SHOWN = 8


class _Printer:
    def __init__(self) -> None:
        self._numbers: dict[Value, int] = {}

    def _name(self, value: Value) -> str:
        if value.array is None:
            return f"%{self._numbers.setdefault(value, len(self._numbers))}"
        if value.array.size <= _MOST_ELEMENTS_SHOWN:
            return f"{value.dtype.name}({value.array.tolist()})"
        return f"constant {value.type}"

    def _declared(self, values: tuple[Value, ...]) -> str:
        return ", ".join(f"{self._name(value)}: {value.type}" for value in values)

    def _arguments(self, node: Node) -> Iterator[str]:
        for name, spec in node.primitive.operands.items():
            if isinstance(spec.place, slice):
                yield from map(self._name, node.inputs[spec.place])
            elif (value := node.inputs[spec.place]) is not None:
                yield f"{name}={self._name(value)}"
        for name, attribute in node.attributes.items():
            if not isinstance(attribute, Graph):
                yield f"{name}={attribute.name if isinstance(attribute, Enum) else attribute}"

    def lines(self, name: str, graph: Graph, indent: str = "") -> Iterator[str]:
        yield f"{indent}{name}({self._declared(graph.inputs)}):"
        indent += "  "
        for node in graph.nodes:
            call = f"{node.primitive}({', '.join(self._arguments(node))})"
            source = f"  # {node.layer!r}" if node.layer else ""
            yield f"{indent}{self._declared(node.outputs)} = {call}{source}"
            for attribute, inner in subgraphs(node).items():
                yield from self.lines(attribute, inner, indent + "  ")
        yield f"{indent}return {', '.join(map(self._name, graph.outputs))}"


def program_lines(program: Program) -> Iterator[str]:
    """A line for each node, which ends with the name of its source layer."""
    for name, graph in program.signatures.items():
        yield from _Printer().lines(f"signature {name!r}", graph)
