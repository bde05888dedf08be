"""Making a new graph from an old one. Every walk that rebuilds a graph goes through this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from edgeflow_converter.ir.graph import Graph, subgraphs
from edgeflow_converter.ir.value import Label, Node, Value, layer

# What takes the place of a node's results. None keeps the node.
Results: TypeAlias = Value | Sequence[Value] | None
# A node's inputs, in order. One that is left out is None, and a new constant may be an array.
Inputs: TypeAlias = list[Any]
# Is given a node of the old graph, and its inputs in the new one.
Replacement: TypeAlias = Callable[[Node, Inputs], Results]


def apply(node: Node, inputs: Sequence[object], **changes: object) -> tuple[Any, ...]:
    """The node's primitive on other inputs, which may be `Operand`s of any class.

    `changes` exchanges operands or attributes, by their names.
    """
    operands = {name: changes.pop(name) for name in node.primitive.operands if name in changes}
    if operands:
        inputs = node.named(inputs).replaced(**operands)
    return node.primitive.apply(*inputs, **(node.attributes | changes))


def changed(node: Node, **changes: object) -> Value:
    """The node's result with some operands or attributes exchanged: `changed(conv, bias=None)`."""
    result: Value = apply(node, node.inputs, **changes)[0]
    return result


def set_label(value: Value, label: Label | None) -> None:
    """Only a node's result is relabelled: the old graph shares its parameters and constants."""
    if value.node:
        value.label = label


class Rebuilder:
    """Knows which new value stands for each old one, and hands the old one's label on to it.

    The caller picks the order of the nodes. The old graph is never changed, and a value that has
    not been replaced stands for itself.
    """

    def __init__(self, old: Iterable[Value] = (), new: Iterable[Value] = ()) -> None:
        """Starts with `new` in place of `old`, which are usually a graph's parameters."""
        self.replaced: dict[Value, Value] = dict(zip(old, new, strict=True))

    def __contains__(self, old: object) -> bool:
        return old in self.replaced

    def __getitem__(self, old: Value) -> Value:
        return self.replaced.get(old, old)

    def inputs_of(self, node: Node) -> Inputs:
        return [None if x is None else self[x] for x in node.inputs]

    def substitute(self, old: Value, new: Value) -> None:
        """Later nodes read `new` in place of `old`. The label is not handed on."""
        self.replaced[old] = new

    def record(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        """As `substitute` for each pair, and the new values take the labels of the old."""
        for before, after in zip(old, new, strict=True):
            self.substitute(before, after)
            # A graph can also be replayed on eager tensors, which have no labels.
            if before.label and isinstance(after, Value):
                self.hand_on(before.label, after)

    def hand_on(self, label: Label, new: Value) -> None:
        set_label(new, label)

    def copy(self, node: Node, transform: Callable[[Graph], Graph]) -> tuple[Value, ...]:
        """Adds the node with its types as they were, and `transform` applied to its subgraphs."""
        inner = {name: transform(graph) for name, graph in subgraphs(node).items()}
        results = node.copy(self.inputs_of(node), **inner).outputs
        self.record(node.outputs, results)
        return results

    def replay(self, nodes: Iterable[Node], replacement: Replacement | None = None) -> None:
        """Adds the nodes, or what `replacement` gives for them, and derives every type anew."""
        for node in nodes:
            with layer(node.layer):
                results = replacement(node, self.inputs_of(node)) if replacement else None
                if results is None:
                    results = apply(node, self.inputs_of(node))
            self.record(node.outputs, results if isinstance(results, Sequence) else [results])

    def rebuilt(self, graph: Graph) -> Graph:
        """The new graph, once all that its outputs need has been added."""
        inputs, outputs = (tuple(self[x] for x in ends) for ends in (graph.inputs, graph.outputs))
        return replace(graph, inputs=inputs, outputs=outputs)
