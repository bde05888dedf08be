"""Faults of the kinds that an importer or a pass could make, put into a model's graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Program, Value, constant
from edgeflow_converter.ir.rewrite import apply, rewrite

# Gives a node's results, wrongly, from its operands.
Change = Callable[[Node, list[Value]], Sequence[Value]]

_OTHER_OPS = {p.add: p.subtract, p.subtract: p.add, p.multiply: p.add, p.maximum: p.minimum}
_OTHER_ACTIVATIONS = (p.Activation.TANH, p.Activation.SWISH, p.Activation.GELU)


@dataclass(frozen=True)
class Fault:
    kind: str
    node: Node
    change: Change

    def put_into(self, program: Program) -> Program:
        ((name, graph),) = program.signatures.items()

        def rule(node: Node, operands: list[Value]) -> Sequence[Value] | None:
            return self.change(node, operands) if node is self.node else None

        return replace(program, signatures={name: rewrite(graph, rule)})


def faults(graph: Graph, random: np.random.Generator) -> Iterator[Fault]:
    """Without end, the kinds in turn, each at a random place. A mask is dropped once."""
    varying = set(graph.inputs)
    nodes = []
    for node in graph.nodes:
        if any(x in varying for x in node.inputs) and node.primitive is not p.shape_of:
            varying.update(node.outputs)
            nodes.append(node)
    yield from _dropped_masks(graph, nodes)
    on_floats = [node for node in nodes if node.output.dtype == np.float32]
    swappable = [n for n in on_floats if n.primitive in _OTHER_OPS or n.primitive is p.activation]
    layers = [n for n in on_floats if n.primitive in (p.matmul, p.convolution)]
    with_channels = [n for n in layers if isinstance(n.output.shape[-1], int)]
    kinds = [
        ("swapped op", swappable, _swapped),
        ("permuted channels", with_channels, _permuted),
        ("wrong scale", layers, _scaled),
    ]
    while True:
        for kind, places, make in kinds:
            if places:
                yield Fault(kind, places[random.integers(len(places))], make(random))


def _swapped(random: np.random.Generator) -> Change:
    activation = _OTHER_ACTIVATIONS[random.integers(len(_OTHER_ACTIVATIONS))]

    def change(node: Node, operands: list[Value]) -> Sequence[Value]:
        if node.primitive is p.activation:
            return [p.activation(*operands, activation=activation)]
        return [_OTHER_OPS[node.primitive](*operands)]

    return change


def _permuted(random: np.random.Generator) -> Change:
    """From two of the channels to half of them."""
    share, seed = random.choice([0.0, 0.05, 0.5]), random.integers(1 << 30)

    def change(node: Node, operands: list[Value]) -> Sequence[Value]:
        (y,) = apply(node, operands)
        order = np.arange(y.shape[-1])
        moved = np.random.default_rng(seed).permutation(order)[: max(2, int(share * len(order)))]
        order[moved] = np.roll(moved, 1)
        return [p.gather(y, order, axis=y.ndim - 1)]

    return change


def _scaled(random: np.random.Generator) -> Change:
    factor = np.float32(random.choice([0.5, 0.8, 0.9, 1.1, 1.25, 2.0]))
    return lambda node, operands: [apply(node, operands)[0] * factor]


def _dropped_masks(graph: Graph, nodes: list[Node]) -> Iterator[Fault]:
    """Each node that reads an attention mask sees ones instead."""
    ports = zip(graph.input_ports, graph.inputs, strict=True)
    masks = [value for port, value in ports if port.name == "attention_mask"]

    def change(node: Node, operands: list[Value]) -> Sequence[Value]:
        return apply(
            node, [p.maximum(x, constant(1, x.dtype)) if x in masks else x for x in operands]
        )

    yield from (
        Fault("dropped mask", n, change) for n in nodes if any(x in masks for x in n.inputs)
    )
