"""Who uses each value of a graph that is being rewritten."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Node, Value

# A node, or None for an output of the graph.
User: TypeAlias = Node | None


def _reads_elements(user: User) -> bool:
    return user is None or user.primitive is not p.shape_of


class Uses:
    """A node counts as a user of its operands for as long as one of its results has a user.

    `shape_of` is no user, since `schedule` finds it another tensor of the same sizes.
    """

    def __init__(self) -> None:
        self._users: dict[Value, list[User]] = defaultdict(list)

    def of(self, value: Value) -> list[User]:
        return self._users[value]

    def _is_used(self, node: Node) -> bool:
        return any(self._users[y] for y in node.outputs)

    def add(self, value: Value | None, users: Sequence[User]) -> None:
        pending = [(value, user) for user in users]
        while pending:
            value, user = pending.pop()
            if value is not None and _reads_elements(user):
                if value.node and not self._is_used(value.node):
                    pending += [(x, value.node) for x in value.node.inputs]
                self._users[value].append(user)

    def remove(self, value: Value | None, users: Sequence[User]) -> None:
        pending = [(value, user) for user in users]
        while pending:
            value, user = pending.pop()
            if value is not None and _reads_elements(user):
                self._users[value].remove(user)
                if value.node and not self._is_used(value.node):
                    pending += [(x, value.node) for x in value.node.inputs]
