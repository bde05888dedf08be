"""How deep a model's graphs and functions nest, and how large it is once its calls are inlined."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from onnx import FunctionProto, ModelProto, NodeProto

from edgeflow_converter.analysis.limits import MOST_NESTED_GRAPHS, TOO_DEEP
from edgeflow_converter.analysis.onnx_dependencies import needed_nodes, output_names, subgraphs_of
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.onnx import support

MOST_NESTED_CALLS = 48
# Functions that each call the next twice make a model of any size from a file of a few lines.
_MOST_INLINED_NODES = 100_000


class _Counter:
    def __init__(self, functions: Mapping[support.FunctionKey, FunctionProto]) -> None:
        self._functions = functions
        self._counts: dict[support.FunctionKey, int] = {}
        self._callers: list[support.FunctionKey] = []
        self.written = 0

    def nodes(self, nodes: Sequence[NodeProto], outputs: Sequence[str], depth: int = 0) -> int:
        if depth > MOST_NESTED_GRAPHS:
            raise ConversionError(TOO_DEEP)
        needed = needed_nodes(nodes, outputs)
        self.written += len(needed)
        total = len(needed)
        for node in needed:
            if (key := support.function_key(node)) in self._functions:
                total += self._call(key)
            for graph in subgraphs_of(node):
                total += self.nodes(graph.node, output_names(graph), depth + 1)
        return total

    def _call(self, key: support.FunctionKey) -> int:
        function = self._functions[key]
        if key in self._callers:
            raise ConversionError(f'the function "{function.name}" calls itself')
        if len(self._callers) == MOST_NESTED_CALLS:
            raise ConversionError(f"its functions are nested more than {MOST_NESTED_CALLS} deep")
        if key not in self._counts:
            self._callers.append(key)
            self._counts[key] = self.nodes(function.node, function.output)
            self._callers.pop()
        return self._counts[key]


def inlined_node_count(model: ModelProto) -> int:
    """Found without inlining anything, so a model that is over a limit is refused at once."""
    counter = _Counter(support.local_functions(model))
    total = counter.nodes(model.graph.node, output_names(model.graph))
    if total > counter.written + _MOST_INLINED_NODES:
        raise ConversionError(
            f"its functions inline to {total:,} nodes, which is over the limit of "
            f"{_MOST_INLINED_NODES:,} more than the file holds"
        )
    return total
