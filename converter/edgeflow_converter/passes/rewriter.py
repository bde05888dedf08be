"""The engine of every pass: it rebuilds a graph through a table of rules.

A rule gets a node whose operands are rewritten already, and gives values that equal its results, or
None. The nodes that a rule makes go through the rules in turn, and equal nodes are made once.
Nothing is changed in place, so a rule that misjudges a value's users costs time, never a result.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from edgeflow_converter import primitives as p
from edgeflow_converter.compose.subgraphs import build_subgraph, failing_branch
from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import Graph, Label, Node, Primitive, Value, layer
from edgeflow_converter.ir.equality import ArraySet
from edgeflow_converter.ir.graph import nodes_behind, subgraphs
from edgeflow_converter.ir.value import next_serial
from edgeflow_converter.passes.uses import User, Uses

Results: TypeAlias = Value | Sequence[Value] | None
Rule: TypeAlias = Callable[[Node, "Rewriter"], Results]
_State = TypeVar("_State")


class Rules:
    """Rules by primitive, tried in order. `a + b` has those of both."""

    def __init__(self, entries: Sequence[tuple[Callable[[Primitive], bool], Rule]] = ()) -> None:
        self._entries = list(entries)
        self._by_primitive: dict[Primitive, list[Rule]] = {}

    def where(self, applies: Callable[[Primitive], bool]) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self._entries.append((applies, rule))
            return rule

        return register

    def on(self, *primitives: Primitive) -> Callable[[Rule], Rule]:
        return self.where(primitives.__contains__)

    def __add__(self, other: Rules) -> Rules:
        return Rules(self._entries + other._entries)

    def __getitem__(self, primitive: Primitive) -> list[Rule]:
        if primitive not in self._by_primitive:
            self._by_primitive[primitive] = [r for wanted, r in self._entries if wanted(primitive)]
        return self._by_primitive[primitive]

    def __call__(self, graph: Graph, inputs: Sequence[Value] | None = None) -> Graph:
        """The rewritten graph, subgraphs included. `inputs` replace its parameters."""
        return Rewriter(self, graph, graph.inputs if inputs is None else inputs).run()


def _tells_no_more(old: Value | None, new: Value | None) -> bool:
    if old is None or new is None or old is new:
        return True
    if old.array is not None or new.array is not None:
        return old.array is not None and new.array is not None
    return old._contents is new._contents and (old.type is new.type or old.type == new.type)


def copy_node(node: Node, operands: Sequence[Any]) -> tuple[Value, ...]:
    """The node on operands of the same types, which spares deriving its own anew."""
    twin = Node.__new__(Node)
    twin.primitive, twin.attributes, twin.layer = node.primitive, node.attributes, node.layer
    twin.inputs = tuple(operands)
    twin.outputs = tuple(Value(y.type, node=twin) for y in node.outputs)
    for old, new in zip(node.outputs, twin.outputs, strict=True):
        new._contents = old._contents
    return twin.outputs


def _set_label(value: Value, label: Label) -> None:
    """A transpose may yet be cancelled, so its operand takes the label too."""
    if value.node:
        value.label = label
    if (node := value.made_by(p.transpose)) and len(label.scale) <= 1:
        axes = node.attributes["axes"]
        axes = axes if label.axes is None else tuple(axes[axis] for axis in label.axes)
        _set_label(
            node.inputs[0], replace(label, axes=None if axes == tuple(sorted(axes)) else axes)
        )


class Rewriter:
    """One run of some rules over one graph, and what they may ask about it."""

    def __init__(self, rules: Rules, graph: Graph, inputs: Sequence[Value]) -> None:
        self.graph = graph
        self._rules = rules
        self._inputs = tuple(inputs)
        self._mapped: dict[Any, Any] = {None: None, **dict(zip(graph.inputs, inputs, strict=True))}
        self._made: dict[Hashable, Sequence[Value]] = {}
        self._arrays = ArraySet()
        self._constants: dict[int, Value] = {}
        self._states: dict[Callable[..., Any], Any] = {}
        self._uses = Uses()

    def state(self, make: Callable[[Graph], _State]) -> _State:
        """What `make` gives for the old graph, made once for this run."""
        if make not in self._states:
            self._states[make] = make(self.graph)
        return self._states[make]

    def users(self, value: Value) -> list[User]:
        """One entry for each use: a node that is rewritten already, or one that is still to be."""
        return list(self._uses.of(value))

    def now(self, value: Value) -> Value:
        """What a user's operand has become, if that user is still to be rewritten."""
        found: Value = self._mapped.get(value, value)
        return found

    def sole(self, value: Value, *primitives: Primitive) -> Node | None:
        """The node that makes `value`, if it is one of `primitives` and has a single user."""
        node = value.made_by(*primitives)
        return node if node and len(self._uses.of(value)) <= 1 else None

    def run(self) -> Graph:
        self._expect(self.graph.nodes, self.graph.users)
        self._visit_all(self.graph.nodes, self.graph.users)
        outputs = tuple(map(self._find, self.graph.outputs))
        return replace(self.graph, inputs=self._inputs, outputs=outputs)

    def _find(self, value: Any) -> Any:
        if value in self._mapped:
            return self._mapped[value]
        if value.array is None:
            return value
        first = self._constants.setdefault(id(self._arrays.add(value.array)), value)
        self._mapped[value] = first
        return first

    def _expect(self, nodes: Sequence[Node], users: Mapping[Value, Sequence[User]]) -> None:
        """Counts the uses of all that `nodes` take from outside, before they are visited."""
        inside = set(nodes)
        for value, each in users.items():
            if value.node not in inside:
                self._uses.add(self._find(value), each)

    def _visit_all(self, nodes: Sequence[Node], users: Mapping[Value, Sequence[User]]) -> None:
        for node in nodes:
            results = self._visit(node, [users.get(y, ()) for y in node.outputs])
            for old, new in zip(node.outputs, results, strict=True):
                self._mapped[old] = new
                if old.label:
                    _set_label(new, old.label)

    def _visit(self, node: Node, wanted: Sequence[Sequence[User]]) -> Sequence[Value]:
        """The node's results in the new graph, which take over the users that it is `wanted` by."""
        operands = list(map(self._find, node.inputs))
        key = (node.primitive, *operands, *node.attributes.values())
        results = known = self._made.get(key)
        if results is None:
            results = [y if y.node else self._find(y) for y in self._rebuilt(node, operands)]
        for y, users in zip(results, wanted, strict=True):
            self._uses.add(y, users)
        for x in operands:
            self._uses.remove(x, [node])
        if known is None and results and results[0].node:
            results = self._improved(results[0].node, wanted) or results
        self._made[key] = results
        return results

    def _rebuilt(self, node: Node, operands: list[Any]) -> Sequence[Value]:
        attributes = node.attributes
        if node.primitive.multiple and subgraphs(node):
            attributes = attributes | self._subgraphs(node, operands)
        elif all(map(_tells_no_more, node.inputs, operands)):
            return copy_node(node, operands)
        with layer(node.layer):
            return Value.bind(node.primitive, operands, attributes)

    def _subgraphs(self, node: Node, operands: list[Any]) -> dict[str, Graph]:
        rebuilt = {}
        for name, graph in subgraphs(node).items():
            try:
                rebuilt[name] = build_subgraph(
                    node.primitive,
                    operands,
                    node.attributes,
                    lambda inputs, graph=graph: self._rules(graph, inputs),  # type: ignore[misc]
                )
            except OperandError as error:
                if node.primitive is not p.cond:
                    raise
                rebuilt[name] = failing_branch(graph, operands[1:], str(error))
        return rebuilt

    def _improved(self, node: Node, wanted: Sequence[Sequence[User]]) -> Sequence[Value] | None:
        rules = self._rules[node.primitive]
        if not rules:
            return None
        with layer(node.layer):
            for rule in rules:
                start = next_serial()
                found = rule(node, self)
                if found is not None:
                    results = [found] if isinstance(found, Value) else found
                    return self._replaced(node, wanted, results, nodes_behind(results, after=start))
        return None

    def _replaced(
        self,
        node: Node,
        wanted: Sequence[Sequence[User]],
        results: Sequence[Value],
        made: Sequence[Node],
    ) -> list[Value]:
        users: dict[Value, list[User]] = {}
        for each in made:
            for x in each.inputs:
                if x is not None:
                    users.setdefault(x, []).append(each)
        for y, others in zip(results, wanted, strict=True):
            users.setdefault(y, []).extend(others)
        self._expect(made, users)
        for y, others in zip(node.outputs, wanted, strict=True):
            self._uses.remove(y, others)
        self._visit_all(made, users)
        return list(map(self._find, results))
