"""The engine of most passes: it rebuilds a graph through a table of rules.

A rule is given a node whose operands have been rewritten already. It gives values that equal the
node's results, or None to leave the node alone:

    @RULES.on(p.add)
    def add_negated(node: Node, rewriter: Rewriter) -> Results:
        if negation := node.operands.y.made_by(p.negate):
            return p.subtract(node.operands.x, negation.operands.x)
        return None

    before              after
    n = negate(b)
    s = add(a, n)       s = subtract(a, b)
    y = exp(s)          y = exp(s)

Nodes are visited in order. No rule takes `negate`, so it is copied. The rule replaces `add`, and
its `subtract` goes through the rules in turn and takes the label of `s`. `exp` is copied onto that.
Nothing reads `n` any more, so it is not part of the new graph. Equal nodes are made only once.

The old graph is never changed. So if a rule misjudges who else uses a value, that value may be
computed twice, but no result is wrong.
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
from edgeflow_converter.ir.rebuilder import Inputs, Rebuilder, Results, set_label
from edgeflow_converter.ir.value import next_serial
from edgeflow_converter.passes.uses import User, Uses

__all__ = ["Results", "Rewriter", "Rule", "Rules"]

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


def _is_same_type(old: Value | None, new: Value | None) -> bool:
    """Whether a node would derive from `new` just what it derived from `old`."""
    if old is None or new is None or old is new:
        return True
    if old.array is not None or new.array is not None:
        return old.array is not None and new.array is not None
    same_contents = old.known_contents is new.known_contents
    return same_contents and (old.type is new.type or old.type == new.type)


class _RuleRebuilder(Rebuilder):
    """Also merges equal constants, and keeps labels safe from transposes that cancel."""

    def __init__(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        super().__init__(old, new)
        self._arrays = ArraySet()
        self._constants: dict[int, Value] = {}

    def __getitem__(self, old: Value) -> Value:
        if old.array is not None and old not in self:
            first = self._constants.setdefault(id(self._arrays.add(old.array)), old)
            self.substitute(old, first)
        return self.replaced.get(old, old)

    def hand_on(self, label: Label, new: Value) -> None:
        """A later rule may remove a transpose, so its operand takes the label too."""
        set_label(new, label)
        if (transpose := new.made_by(p.transpose)) and len(label.scale) <= 1:
            axes = transpose.attributes["axes"]
            if label.axes is not None:
                axes = tuple(axes[axis] for axis in label.axes)
            in_order = axes == tuple(sorted(axes))
            self.hand_on(replace(label, axes=None if in_order else axes), transpose.operands.x)


class Rewriter:
    """One run of some rules over one graph, and what they may ask about it."""

    def __init__(self, rules: Rules, graph: Graph, inputs: Sequence[Value]) -> None:
        self.graph = graph
        self._rules = rules
        self._rebuilder = _RuleRebuilder(graph.inputs, inputs)
        # The results of each node so far, by its primitive, inputs and attributes.
        self._made: dict[Hashable, Sequence[Value]] = {}
        self._states: dict[Callable[..., object], Any] = {}
        self._uses = Uses()

    def state(self, make: Callable[[Graph], _State]) -> _State:
        """A rule's own notes for this run: `make` is called once, with the old graph."""
        if make not in self._states:
            self._states[make] = make(self.graph)
        state: _State = self._states[make]
        return state

    def users(self, value: Value) -> list[User]:
        """One entry for each use: a node that is rewritten already, or one that is still to be."""
        return list(self._uses.of(value))

    def now(self, value: Value) -> Value:
        """What a value of the old graph has become. It is for the operands of unvisited users."""
        return self._rebuilder.replaced.get(value, value)

    def sole(self, value: Value, *primitives: Primitive) -> Node | None:
        """The node that makes `value`, if it is one of `primitives` and has a single user."""
        node = value.made_by(*primitives)
        return node if node and len(self._uses.of(value)) <= 1 else None

    def run(self) -> Graph:
        self._expect(self.graph.nodes, self.graph.users)
        self._visit_all(self.graph.nodes, self.graph.users)
        return self._rebuilder.rebuilt(self.graph)

    def _expect(self, nodes: Sequence[Node], users: Mapping[Value, Sequence[User]]) -> None:
        """Counts the uses of all that `nodes` take from outside, before they are visited."""
        inside = set(nodes)
        for value, each in users.items():
            if value.node not in inside:
                self._uses.add(self._rebuilder[value], each)

    def _visit_all(self, nodes: Sequence[Node], users: Mapping[Value, Sequence[User]]) -> None:
        for node in nodes:
            results = self._visit(node, [users.get(y, ()) for y in node.outputs])
            self._rebuilder.record(node.outputs, results)

    def _visit(self, node: Node, wanted: Sequence[Sequence[User]]) -> Sequence[Value]:
        """The node's results in the new graph. `wanted` has the users of each, which move over."""
        operands = self._rebuilder.inputs_of(node)
        key = (node.primitive, *operands, *node.attributes.values())
        results = known = self._made.get(key)
        if results is None:
            results = [y if y.node else self._rebuilder[y] for y in self._rebuilt(node, operands)]
        for y, users in zip(results, wanted, strict=True):
            self._uses.add(y, users)
        for x in operands:
            self._uses.remove(x, [node])
        if known is None and results and results[0].node:
            results = self._improved(results[0].node, wanted) or results
        self._made[key] = results
        return results

    def _rebuilt(self, node: Node, operands: Inputs) -> Sequence[Value]:
        attributes = node.attributes
        if node.primitive.multiple and subgraphs(node):
            attributes = attributes | self._subgraphs(node, operands)
        elif all(map(_is_same_type, node.inputs, operands)):
            return node.copy(operands).outputs
        with layer(node.layer):
            return Value.bind(node.primitive, operands, attributes)

    def _subgraphs(self, node: Node, operands: Inputs) -> dict[str, Graph]:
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
                rebuilt[name] = failing_branch(graph, node.named(operands).operands, str(error))
        return rebuilt

    def _improved(self, node: Node, wanted: Sequence[Sequence[User]]) -> Sequence[Value] | None:
        """The results of the first rule that takes the node."""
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
        """Moves the node's users to a rule's `results`, and visits the nodes that it `made`."""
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
        return [self._rebuilder[y] for y in results]
