"""Graphs, and the program that a .eflow file holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from edgeflow_converter.ir.provenance import Provenance
from edgeflow_converter.ir.task import PipelineEntry, Preprocessing, Task, TextTables
from edgeflow_converter.ir.types import Array
from edgeflow_converter.ir.value import Node, Value

DEFAULT_SIGNATURE = "main"


@dataclass(frozen=True, eq=False)
class State:
    """A tensor that persists between runs. Signatures that name the same state share it.

    An input with a default is a state too, which no run changes. So the inputs that a caller must
    give stay as they are, and every binding can set it.
    """

    name: str
    initial: Array
    is_optional_input: bool = False


@dataclass(frozen=True)
class Port:
    """An input or output as the caller sees it. Integers stand for (x - zero_point) * scale."""

    name: str
    scale: float = 0.0
    zero_point: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A pure function from `inputs` to `outputs`. Its nodes are those that the outputs need.

    A signature's graph has a port for each input and output, and after those one more input and
    output for each of `states`: its value before and after the run. A subgraph has neither.
    """

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    input_ports: tuple[Port, ...] = ()
    output_ports: tuple[Port, ...] = ()
    states: tuple[State, ...] = ()

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """In an order of execution."""
        return nodes_behind(self.outputs)

    @cached_property
    def users(self) -> dict[Value, list[Node | None]]:
        """For each value, one entry for each use: the node, or None for an output of the graph."""
        users: dict[Value, list[Node | None]] = defaultdict(list)
        for node in self.nodes:
            for value in node.inputs:
                if value is not None:
                    users[value].append(node)
        for value in self.outputs:
            users[value].append(None)
        return users

    def all_nodes(self) -> Iterator[Node]:
        """The nodes of this graph and of every subgraph below it."""
        for node in self.nodes:
            yield node
            for subgraph in subgraphs(node).values():
                yield from subgraph.all_nodes()

    def __repr__(self) -> str:
        body = "".join(f"\n  {line}" for node in self.nodes for line in repr(node).splitlines())
        return f"graph{self.inputs}:{body}\n  return {self.outputs}"


@dataclass(frozen=True, eq=False)
class Program:
    """Named entry points over shared weights. The first is the default."""

    signatures: dict[str, Graph]
    metadata: dict[str, str] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)
    text: TextTables | None = field(default=None, repr=False)
    # An importer that knows what the network is for says so here. It is not stored.
    task: Task | None = None
    # For a source that says how to prepare a sample, but not what its outputs mean.
    preprocessing: Preprocessing | None = None
    # Set once the signatures hold the task's steps.
    pipeline: PipelineEntry | None = None
    # What the importer has to tell the user. They are not stored.
    notes: tuple[str, ...] = ()
    # Other names under which the source offers its default signature. They share its sample data.
    aliases: tuple[str, ...] = ()


def subgraphs(node: Node) -> dict[str, Graph]:
    return {name: value for name, value in node.attributes.items() if isinstance(value, Graph)}


def nodes_behind(
    values: Iterable[Value], *, after: int = -1, through: Callable[[Value], bool] | None = None
) -> tuple[Node, ...]:
    """The nodes that `values` depend on, in order.

    The search stops at values with serials up to `after`, and at those that `through` rejects.
    """
    found: set[Node] = set()
    pending = list(values)
    while pending:
        value = pending.pop()
        if through and not through(value):
            continue
        if value.node and value.serial > after and value.node not in found:
            found.add(value.node)
            pending.extend(x for x in value.node.inputs if x is not None)
    return tuple(sorted(found, key=lambda node: node.output.serial))
