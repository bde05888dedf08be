"""Joining elementwise nodes of one shape into `fused_elementwise` programs.

A group grows until a node outside it reads one of its values. So two groups never depend on each
other in a circle, and each can run in the place of its last node.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Graph, Node, Primitive, Shape, Value, layer
from edgeflow_converter.ir.graph import subgraphs
from edgeflow_converter.ir.rebuilder import Rebuilder
from edgeflow_converter.ir.types import BOOL, FLOAT32
from edgeflow_converter.passes.matching import sliced_columns
from edgeflow_converter.primitives.fused import FUSIBLE, MOST_STREAMS, MOST_VALUES, encode_step

# Narrower slices and parts are cheaper to copy than to compute on row by row.
_FEWEST_COLUMNS = 8


class _Read(NamedTuple):
    """Columns of an operand that a program reads. A `width` of 0 stands for all of them."""

    operand: Value
    first_column: int = 0
    width: int = 0


class _Phase(IntEnum):
    """When the runtime computes a value. Fusing one into a later phase would repeat its work."""

    ONCE = 0
    PLANNING = 1
    RUN = 2


def _phases(graph: Graph) -> dict[Value, _Phase]:
    phases = dict.fromkeys(graph.inputs, _Phase.RUN)
    for node in graph.nodes:
        phase = max((phases.get(x, _Phase.ONCE) for x in node.inputs), default=_Phase.ONCE)
        if node.primitive is p.shape_of:
            phase = _Phase.PLANNING
        phases.update(dict.fromkeys(node.outputs, _Phase.RUN if subgraphs(node) else phase))
    return phases


def _is_step(node: Node) -> bool:
    if node.primitive.opcode not in FUSIBLE:
        return False
    if node.primitive is p.cast:
        return node.operands.x.dtype == BOOL and node.output.dtype == FLOAT32
    return node.operands.x.dtype == FLOAT32


def _is_join(node: Node) -> bool:
    """A concatenation of equal parts along the last axis."""
    if node.primitive is not p.concatenate or node.output.dtype != FLOAT32:
        return False
    shape = node.operands.parts[0].shape
    wide = isinstance(shape[-1], int) and shape[-1] >= _FEWEST_COLUMNS
    last = node.attributes["axis"] == len(shape) - 1
    return wide and last and all(x.shape == shape for x in node.inputs)


def _read_of(value: Value) -> _Read:
    columns = sliced_columns(value.node)
    if value.node and columns and len(columns) >= _FEWEST_COLUMNS:
        return _Read(value.node.operands.x, columns.start, len(columns))
    return _Read(value)


@dataclass(eq=False)
class _Group:
    shape: Shape
    nodes: list[Node] = field(default_factory=list)
    is_open: bool = True


class _Program:
    """The operands, attributes and results of the one node that stands for some nodes."""

    def __init__(self, nodes: Sequence[Node], graph: Graph) -> None:
        inside = set(nodes)
        taken = [x for node in nodes for x in node.inputs if x.node not in inside]
        self.reads = list(dict.fromkeys(map(_read_of, taken)))
        self.operands = list(dict.fromkeys(read.operand for read in self.reads))
        self.outputs = [n.output for n in nodes if not inside.issuperset(graph.users[n.output])]
        self._numbers = {x: self.reads.index(_read_of(x)) for x in taken}
        self._steps: list[int] = []
        self._value_count = len(self.reads)
        self._written: set[int] = set()
        for node in nodes:
            if node.primitive is not p.concatenate:
                operands = [self._numbers[x] for x in node.inputs]
                self._numbers[node.output] = self._add(node.primitive, operands, node.attributes)
        self._results: list[int] = []
        for y in self.outputs:
            parts = y.node.inputs if y.node and y.node.primitive is p.concatenate else [y]
            self._results += [len(parts), *map(self._write, parts)]

    def _add(
        self, primitive: Primitive, operands: Sequence[int], attributes: Mapping[str, object]
    ) -> int:
        self._steps += encode_step(primitive, operands, attributes)
        self._value_count += 1
        return self._value_count - 1

    def _write(self, value: Value) -> int:
        """Each result needs a step of its own, so an input or a repeated result is copied."""
        number = self._numbers[value]
        if number < len(self.reads) or number in self._written:
            number = self._add(p.cast, [number], {})
        self._written.add(number)
        return number

    def fits(self) -> bool:
        streams = len(self.reads) + len(self._written)
        return streams <= MOST_STREAMS and self._value_count <= MOST_VALUES

    def attributes(self) -> dict[str, tuple[int, ...]]:
        reads = [n for x, *columns in self.reads for n in (self.operands.index(x), *columns)]
        return {"reads": tuple(reads), "steps": tuple(self._steps), "results": tuple(self._results)}


def _find_groups(graph: Graph) -> dict[Node, _Group]:
    phases, groups = _phases(graph), dict[Node, _Group]()
    for node in graph.nodes:
        feeding = dict.fromkeys(
            groups[x.node] for x in node.inputs if x is not None and x.node in groups
        )
        joins = _is_join(node)
        if (joins or _is_step(node)) and phases[node.output] == _Phase.RUN:
            group = _Group(node.operands.parts[0].shape if joins else node.output.shape, [node])
            for other in feeding:
                nodes = sorted(other.nodes + group.nodes, key=lambda each: each.output.serial)
                if other.is_open and other.shape == group.shape and _Program(nodes, graph).fits():
                    group.nodes = nodes
            if not joins or len(group.nodes) > 1:
                groups.update(dict.fromkeys(group.nodes, group))
                group.is_open = not joins
        for other in feeding:
            other.is_open = False
    return groups


def _is_worth_fusing(group: _Group) -> bool:
    return len(group.nodes) > 1 or any(_read_of(x).width for x in group.nodes[0].inputs)


def _in_order(graph: Graph, groups: dict[Node, _Group]) -> list[Node]:
    """The nodes in no group, and the last of each group.

    A group that only computes new values of states goes last, so that it can update them in place.
    """
    new_states = set(graph.outputs[len(graph.outputs) - len(graph.states) :])

    def updates(node: Node) -> bool:
        nodes = groups[node].nodes if node in groups else []
        users = {user for each in nodes for user in graph.users[each.output]}
        return users <= {None, *nodes} and any(each.output in new_states for each in nodes)

    kept = [node for node in graph.nodes if node not in groups or node is groups[node].nodes[-1]]
    return sorted(kept, key=updates)


def fuse_elementwise(graph: Graph) -> Graph:
    """Fuses in subgraphs too. No rule can look into a fused node, so this pass is the last."""
    groups = {node: group for node, group in _find_groups(graph).items() if _is_worth_fusing(group)}
    if not groups and not any(map(subgraphs, graph.nodes)):
        return graph
    rebuilder = Rebuilder()
    for node in _in_order(graph, groups):
        if node not in groups:
            rebuilder.copy(node, fuse_elementwise)
            continue
        program = _Program(groups[node].nodes, graph)
        operands = [rebuilder[x] for x in program.operands]
        with layer(node.layer):
            fused = Node(p.fused_elementwise, operands, program.attributes())
        rebuilder.record(program.outputs, fused.outputs)
    return rebuilder.rebuilt(graph)
