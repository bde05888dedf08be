"""Branches, and tensors whose rank depends on one.

A graph's ranks are fixed, but ONNX's need not be. With x of the shape [batch, 4], in

    s = Squeeze(x)    y = MatMul(s, w)    z = Reshape(y, [-1, 2])

s has one axis if the batch is 1, and two otherwise. So s is an `Either`, and a node that reads it
is imported once for each side. y is an `Either` too. z has two axes on both sides, so there the
nodes of the two sides move into the branches of a `cond`, and z is a plain value again.

Often one side turns out to be invalid, as when a tensor of four axes reaches an LSTM. The other
side then stands alone, outside any `cond`, and the run checks that the condition chose it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import control
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.importers.onnx.containers import Content, Form, as_tensors, from_tensors
from edgeflow_converter.ir import Value
from edgeflow_converter.ir.rewrite import recomputed
from edgeflow_converter.ir.types import tracks_contents
from edgeflow_converter.ir.value import next_serial

# A node is imported for each outcome of at most this many conditions.
_MOST_CONDITIONS = 5
_UNEQUAL_RANKS = "a tensor's rank depends on a branch or a size. Pin the sizes with input_shapes"


class TooMuchWork(ConversionError):
    """Ends an import at once, whichever side of a branch it is in."""


@dataclass(eq=False)
class Condition:
    """A bool scalar. `likely` is the side to keep where only one can be kept."""

    flag: Value
    likely: bool
    # For each side, the serials of the values that may be computed only if it is taken.
    serials: dict[bool, set[int]] = field(default_factory=lambda: {True: set(), False: set()})


@dataclass(frozen=True, eq=False)
class Either:
    condition: Condition
    sides: dict[bool, Item]


Item: TypeAlias = Content | Either
Compute: TypeAlias = Callable[[], Sequence[Item]]


def decided(item: Item) -> Content:
    """An item that cannot be an `Either` any more, since one side of its condition is assumed."""
    assert not isinstance(item, Either)
    return item


@dataclass
class _Frame:
    """A graph, or one side of a condition, while it is being imported."""

    assumed: dict[Condition, bool]
    # The sides that were left alone in here, and what to say if a run wants the other.
    required: dict[Condition, tuple[bool, str]] = field(default_factory=dict)
    conditions: dict[Hashable, Condition] = field(default_factory=dict)


def _compared_sizes(flag: Value) -> Hashable:
    """The same for all flags that ask whether the same two sizes are equal."""
    while node := flag.made_by(p.reshape, p.cast):
        if node.operands.x.dtype != flag.dtype:
            break
        flag = node.operands.x
    if (node := flag.made_by(p.equal)) and all(x.contents is not None for x in node.inputs):
        return frozenset(x.contents.item() for x in node.inputs)
    return flag


def _same(first: Item, second: Item) -> bool:
    if isinstance(first, Value) and isinstance(second, Value) and first.type == second.type:
        a, b = first.array, second.array
        if a is not None and b is not None:
            return a.tobytes() == b.tobytes()
    return first is second


def _ranks_agree(first: Item, second: Item) -> bool:
    if isinstance(first, Either) or isinstance(second, Either):
        return False
    return not (isinstance(first, Value) and isinstance(second, Value)) or first.ndim == second.ndim


def _steers_import(item: Item) -> bool:
    """A constant, a size or a list tells later nodes more than a `cond`'s result would."""
    if not isinstance(item, Value):
        return True
    return item.array is not None or tracks_contents(item.dtype, item.shape)


def _cond(condition: Condition, sides: dict[bool, list[Value]], first: bool) -> Sequence[Value]:
    """Where the sides' ranks differ, the results' types are those of the side `first`."""
    branches = (
        partial(recomputed, sides[side], condition.serials[side]) for side in (first, not first)
    )
    return control.cond(condition.flag if first else ~condition.flag, *branches, any_rank=True)


def _merged(condition: Condition, sides: dict[bool, list[Item]], first: bool = True) -> list[Item]:
    contents = {side: [decided(item) for item in items] for side, items in sides.items()}
    forms = list(map(Form.holding, contents[first], contents[not first]))
    tensors = {}
    for side, items in contents.items():
        start = next_serial()
        tensors[side] = as_tensors(forms, items)
        condition.serials[side].update(range(start, next_serial()))
    return [*from_tensors(forms, _cond(condition, tensors, first))]


class Branching:
    """Which sides of which conditions the node that is being imported stands on."""

    def __init__(self) -> None:
        self._frames = [_Frame({})]

    def condition(self, flag: Value, *, likely: bool = True) -> Condition:
        """One question about sizes is one condition, however often the model asks it."""
        key = _compared_sizes(flag)
        known = (frame.conditions[key] for frame in self._frames if key in frame.conditions)
        return next(known, None) or self._frames[-1].conditions.setdefault(
            key, Condition(flag, likely)
        )

    def resolved(self, item: Item) -> Item:
        while isinstance(item, Either) and (side := self._side_of(item.condition)) is not None:
            item = item.sides[side]
        return item

    def branch(self, condition: Condition, if_true: Compute, if_false: Compute) -> list[Item]:
        """A branch that cannot run on the known shapes is no fault until it is taken."""
        if (side := self._side_of(condition)) is not None:
            return list((if_true if side else if_false)())
        sides = self._valid_sides(condition, {True: if_true, False: if_false}, OperandError)
        return self._joined(condition, sides, keep_known=False)

    def on_each_side(
        self, operands: Sequence[Item], compute: Compute, depth: int = 0
    ) -> list[Item]:
        """What `compute` gives, which is called where none of `operands` is an `Either`."""
        condition = self._first_open(operands)
        if condition is None:
            return list(compute())
        if depth == _MOST_CONDITIONS:
            self._require(condition, condition.likely, _UNEQUAL_RANKS)
            return self.on_each_side(operands, compute, depth)
        deeper = partial(self.on_each_side, operands, compute, depth + 1)
        computes: dict[bool, Compute] = {True: deeper, False: deeper}
        sides = self._valid_sides(condition, computes, OperandError, ConversionError)
        return self._joined(condition, sides, keep_known=True)

    def graph_results(
        self, compute: Compute, ranks: Sequence[int | None], *, any_rank: bool = False
    ) -> list[Content]:
        """A whole graph's results, none of which is an `Either`.

        `ranks` are the declared ones. With `any_rank`, as for a model's outputs, which nothing
        reads, a run may give other ranks. Without, the side that has them stands alone.
        """
        results = self._framed({}, lambda: self._settled(compute(), ranks, any_rank))
        return [decided(item) for item in results]

    def _side_of(self, condition: Condition) -> bool | None:
        for frame in self._frames:
            if condition in frame.assumed:
                return frame.assumed[condition]
            if condition in frame.required:
                return frame.required[condition][0]
        return None

    def _first_open(self, items: Sequence[Item]) -> Condition | None:
        return next((x.condition for x in map(self.resolved, items) if isinstance(x, Either)), None)

    def _require(self, condition: Condition, side: bool, message: str) -> None:
        self._frames[-1].required[condition] = side, message
        # What that side computed earlier now belongs to the sides that we stand on.
        for frame in self._frames:
            for outer, outer_side in frame.assumed.items():
                outer.serials[outer_side] |= condition.serials[side]

    def _framed(self, assumed: dict[Condition, bool], compute: Compute) -> list[Item]:
        frame, start = _Frame(assumed), next_serial()
        self._frames.append(frame)
        try:
            results = list(compute())
            for condition, (side, message) in list(frame.required.items()):
                holds = condition.flag if side else ~condition.flag
                results = self._checked(results, holds, message)
            return list(map(self.resolved, results))
        finally:
            self._frames.pop()
            for condition, side in assumed.items():
                condition.serials[side].update(range(start, next_serial()))

    def _checked(self, items: Sequence[Item], holds: Value, message: str) -> list[Item]:
        """Items that a run gives only if `holds` is true."""

        def checked(item: Item) -> Item:
            if isinstance(item, Either):
                sides = {}
                for side, inner in item.sides.items():
                    check = partial(self._checked, [inner], holds, message)
                    (sides[side],) = self._framed({item.condition: side}, check)
                return Either(item.condition, sides)
            forms = [Form.holding(item)]
            tensors = [p.check(x, holds, message=message) for x in as_tensors(forms, [item])]
            return next(iter(from_tensors(forms, tensors)))

        return [checked(self.resolved(item)) for item in items]

    def _valid_sides(
        self, condition: Condition, computes: dict[bool, Compute], *invalid: type[Exception]
    ) -> dict[bool, list[Item]]:
        """The results of each side that does not raise an `invalid` error."""
        sides, errors = {}, {}
        for side, compute in computes.items():
            try:
                sides[side] = self._framed({condition: side}, compute)
            except TooMuchWork:
                raise
            except invalid as error:
                errors[side] = error
        if not sides:
            raise errors[condition.likely]
        for side, reason in errors.items():
            message = f"the branch that was taken does not fit these shapes: {reason}"
            self._require(condition, not side, message)
        return sides

    def _joined(
        self, condition: Condition, sides: dict[bool, list[Item]], *, keep_known: bool
    ) -> list[Item]:
        if len(sides) == 1:
            return next(iter(sides.values()))
        if len(sides[True]) != len(sides[False]):
            raise ConversionError("its branches give different numbers of results")
        pairs = list(zip(sides[True], sides[False], strict=True))
        if all(_ranks_agree(*pair) for pair in pairs) and not (
            keep_known and any(_steers_import(item) for pair in pairs for item in pair)
        ):
            return _merged(condition, sides)
        return [
            first if _same(first, second) else Either(condition, {True: first, False: second})
            for first, second in pairs
        ]

    def _settled(
        self, items: Sequence[Item], ranks: Sequence[int | None], any_rank: bool
    ) -> list[Item]:
        items = list(map(self.resolved, items))
        while condition := self._first_open(items):
            places = [
                i for i, x in enumerate(items) if isinstance(x, Either) and x.condition is condition
            ]
            declared = [ranks[i] for i in places]
            settle = partial(self._settled, [items[i] for i in places], declared, any_rank)
            sides = {side: self._framed({condition: side}, settle) for side in (True, False)}
            agree = all(map(_ranks_agree, sides[True], sides[False]))
            order = condition.likely, not condition.likely
            best = True if agree else max(order, key=lambda x: _matches(sides[x], declared))
            if agree or any_rank:
                results = _merged(condition, sides, best)
            else:
                self._require(condition, best, _UNEQUAL_RANKS)
                results = sides[best]
            settled = dict(zip(places, results, strict=True))
            items = [self.resolved(settled.get(i, x)) for i, x in enumerate(items)]
        return items


def _matches(items: Sequence[Item], ranks: Sequence[int | None]) -> int:
    return sum(isinstance(x, Value) and x.ndim == n for x, n in zip(items, ranks, strict=True))
