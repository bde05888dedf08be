"""Running the nodes of an FX graph on graph values."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from edgeflow_converter import ir
from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.value_sizes import ValueSize, dim_of
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.torch.custom import as_defined, definition_of
from edgeflow_converter.importers.torch.handlers import Item, find_handler, operator_name
from edgeflow_converter.importers.torch.operands import Complex
from edgeflow_converter.importers.torch.operators.spectra import complex_handler
from edgeflow_converter.importers.torch.tensors import computed_dtype
from edgeflow_converter.ir import Label, Value, dims

_ASSERTIONS = ("aten._assert_scalar", "aten._assert_async")
# Odd, so that the steps of nested loops give different draws.
_DRAWS_FOR_EACH_STEP = 0x9E3779B1


def layer_name(node: Node) -> str:
    """The submodule that ran the node, or the node's own name in the outermost module."""
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
    # A module that is called again gets "@1", and PyTorch marks its own nodes with a last entry.
    named = [path.partition("@")[0] for path in paths if path and not path.startswith("_empty_nn")]
    return named[-1] if named else node.name


def tensor_name(node: Node) -> str:
    """The name by which parity finds a node's result on both sides."""
    return f"{layer_name(node)}:{node.name}"


def needed_nodes(module: GraphModule) -> list[Node]:
    """Those that an output or an assertion depends on, in order."""
    needed: set[Node] = set()
    for node in reversed(module.graph.nodes):
        if (
            node in needed
            or node.op == "output"
            or operator_name(node.target).startswith(_ASSERTIONS)
        ):
            needed.update([node, *node.all_input_nodes])
    return [node for node in module.graph.nodes if node in needed]


def checked(results: Sequence[Item], conditions: Sequence[tuple[Value, str]]) -> list[Item]:
    """The results, of which the first tensor is an error unless all the conditions hold."""
    results = list(results)
    place = next((place for place, y in enumerate(results) if isinstance(y, Value)), None)
    if conditions and place is not None:
        # A check copies its operand, so the result gets one, and the other flags check themselves.
        flags = [p.check(flag, flag, message=message) for flag, message in conditions[1:]]
        first, message = conditions[0]
        results[place] = p.check(
            results[place], reduce(operator.and_, flags, first), message=message
        )
    return results


@dataclass(frozen=True)
class Scope:
    """One graph, as a function from items to items."""

    module: GraphModule
    # Differs from run to run, and from step to step of a loop, for the random operators.
    draw: Value
    # The free sizes of the model's inputs, by the names of PyTorch's symbols.
    input_sizes: dict[str, ValueSize]
    random_nodes: Iterator[int] = field(default_factory=itertools.count)
    is_outermost: bool = True

    def __call__(self, *inputs: Item, step: Value | None = None) -> list[Item]:
        if step is not None:
            return replace(self, draw=self.draw * _DRAWS_FOR_EACH_STEP + step)(*inputs)
        placeholders = self.module.graph.find_nodes(op="placeholder")
        items: dict[Node, Item | Scope] = dict(zip(placeholders, inputs, strict=True))
        conditions: list[tuple[Value, str]] = []
        for node in needed_nodes(self.module):
            if node.op == "get_attr":
                inner = self.module.get_submodule(str(node.target))
                items[node] = replace(self, module=inner, is_outermost=False)  # type: ignore[arg-type]
            elif node.op == "call_function":
                items[node] = self._results(_Site(self, node, conditions), items.__getitem__)
        (returned,) = map_arg(self.module.graph.output_node().args, items.__getitem__)  # type: ignore[arg-type]
        return checked(returned if isinstance(returned, Sequence) else [returned], conditions)  # type: ignore[arg-type, list-item]

    def _results(self, site: _Site, item_of: Callable[[Node], Item | Scope]) -> Item:
        node, layer = site.node, layer_name(site.node)
        try:
            with ir.layer(layer), np.errstate(all="ignore"):
                item = site.call(*map_arg((node.args, node.kwargs), item_of))  # type: ignore[arg-type]
                if isinstance(item, Value) and isinstance(node.meta.get("val"), torch.Tensor):
                    item = self._as_traced(item, node.meta["val"])
                    if self.is_outermost and item.node and item.label is None:
                        item.label = Label(tensor_name(node))
                return item
        except (ConversionError, OperandError) as error:
            raise ConversionError(
                f'in "{layer}" ({operator_name(node.target)}): {error}'
            ) from error

    def size_of(self, traced: int | torch.SymInt) -> ValueSize | None:
        return int(traced) if str(traced).isdigit() else self.input_sizes.get(str(traced))

    def _as_traced(self, y: Value, traced: torch.Tensor) -> Value:
        """Checks a result against PyTorch's trace, and takes the sizes that only that knows."""
        known = list(map(self.size_of, traced.shape))
        pairs = [(a, dim_of(b)) for a, b in zip(y.shape, known, strict=False) if b is not None]
        fits = y.ndim == traced.ndim and all(dims.may_equal(*pair) for pair in pairs)
        if not fits or y.dtype != computed_dtype(traced.dtype):
            raise ConversionError(
                f"edgeflow gives {y.type} where PyTorch gives {traced.dtype}{list(traced.shape)}"
            )
        if all(ours == theirs or isinstance(ours, int) for ours, theirs in pairs):
            return y
        sizes = [arrays.size(y, axis) if size is None else size for axis, size in enumerate(known)]
        return arrays.reshape(y, sizes)


def _holds_complex(argument: object) -> bool:
    if isinstance(argument, list | tuple):
        return any(map(_holds_complex, argument))
    return isinstance(argument, Complex | complex)


@dataclass(frozen=True)
class _Site:
    scope: Scope
    node: Node
    conditions: list[tuple[Value, str]]

    def traced_size(self, axis: int) -> ValueSize | None:
        return self.scope.size_of(self.node.meta["val"].shape[axis])

    def require(self, flag: Value | bool, message: str) -> None:
        fixed = ir.constant_of(flag) if isinstance(flag, Value) else flag
        if fixed is None or not fixed:
            self.conditions.append((ir.constant(flag), message))

    def random_key(self) -> Value:
        key: list[ValueSize] = [next(self.scope.random_nodes), self.scope.draw]
        return ir.constant(arrays.size_vector(key))

    def call(self, positional: Sequence[object], keywords: dict[str, object]) -> Item:
        target, traced = self.node.target, self.node.meta.get("val")
        if definition := definition_of(target):
            return as_defined(definition, self.node, positional, keywords)
        handler = find_handler(target)
        if handler is None:
            raise ConversionError("the operator is not supported")
        function = handler.function
        first = traced[0] if isinstance(traced, list | tuple) and traced else traced
        if isinstance(target, OpOverload):
            names = [argument.name for argument in target._schema.arguments]
            given = dict(zip(names, positional, strict=False)) | keywords
            positional, keywords = [given[names[0]]], handler.keywords(target, given)
            gives_complex = isinstance(first, torch.Tensor) and first.is_complex()
            if gives_complex or _holds_complex(list(given.values())):
                function = complex_handler(target.overloadpacket.__name__, function)
        if "site" in handler.parameters:
            function = partial(function, site=self)
        if "result" in handler.parameters and isinstance(first, torch.Tensor):
            function = partial(function, result=computed_dtype(first.dtype))
        item = function(*positional, **keywords)
        if item is None and target is operator.getitem:
            raise ConversionError("this result of the operator is not supported")
        if isinstance(item, Complex) and isinstance(first, torch.Tensor) and not first.is_complex():
            raise ConversionError("it casts a complex tensor to a real one. Take its `real`")
        return item
