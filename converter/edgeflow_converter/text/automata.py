"""Turns a regular expression into a deterministic automaton, which finds the same match.

A backtracking matcher tries the ways through an expression in order, and takes the first that
succeeds. Here a state is the list of all ways that are still open, in that order. When one of them
reaches the end, those behind it are dropped, and those before it may still find a better match.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import text_generated as schema
from edgeflow_converter.text.characters import END_OF_UNICODE, CharacterSet
from edgeflow_converter.text.expressions import (
    Ahead,
    Choice,
    Expression,
    OneOf,
    Repeat,
    Series,
    can_be_empty,
)
from edgeflow_converter.text.tables import table

_MOST_CLASSES = 256
_MOST_STATES = 4096


@dataclass(eq=False)
class _Place:
    """A point in the expression: a test to pass, if any, and where to go on, the best way first."""

    test: OneOf | Ahead | None = None
    onward: list[_Place] = field(default_factory=list)


_State: TypeAlias = tuple[_Place, ...]
# A class of characters is known by the sets that hold it. The end of the text is in none.
_Class: TypeAlias = frozenset[CharacterSet]


def _require_small(count: int, limit: int) -> None:
    if count > limit:
        raise ConversionError("a pattern is too intricate to be made into a table")


class _Network:
    """The places of an expression, and the ways between them."""

    def __init__(self, expression: Expression) -> None:
        self.places: list[_Place] = []
        self.end = _Place()
        self.start = self._link(expression, self.end)

    def _add(self, test: OneOf | Ahead | None, onward: list[_Place]) -> _Place:
        _require_small(len(self.places), _MOST_STATES)
        self.places.append(_Place(test, onward))
        return self.places[-1]

    def _link(self, expression: Expression, after: _Place) -> _Place:
        """The place from which `expression` is matched, and `after` is then reached."""
        match expression:
            case Series(parts):
                for part in reversed(parts):
                    after = self._link(part, after)
                return after
            case Choice(options):
                return self._add(None, [self._link(option, after) for option in options])
            case Repeat():
                return self._link_repeat(expression, after)
        return self._add(expression, [after])

    def _link_repeat(self, repeat: Repeat, after: _Place) -> _Place:
        def ways(again: _Place) -> list[_Place]:
            once_more = self._link(repeat.body, again)
            return [once_more, after] if repeat.greedy else [after, once_more]

        if repeat.most is None:
            optional = self._add(None, [])
            optional.onward = ways(optional)
        else:
            optional = after
            for _ in range(repeat.most - repeat.least):
                optional = self._add(None, ways(optional))
        return self._link(Series((repeat.body,) * repeat.least), optional)

    def advance(self, state: _State, upcoming: _Class) -> tuple[_State, bool]:
        """The state after a character, and whether a match ends before that character."""
        reached: list[_Place] = []
        pending, seen = list(reversed(state)), set()
        while pending and pending[-1] is not self.end:
            place = pending.pop()
            if place in seen:
                continue
            seen.add(place)
            if isinstance(place.test, OneOf):
                if place.test.members in upcoming:
                    reached += place.onward
            elif place.test is None or (place.test.members in upcoming) != place.test.negated:
                pending += reversed(place.onward)
        return tuple(dict.fromkeys(reached)), bool(pending)


def _classify(sets: Iterable[CharacterSet]) -> tuple[list[int], list[int], list[_Class]]:
    """Cuts Unicode into ranges that no set divides: their starts, their classes, the classes."""
    distinct = list(dict.fromkeys(sets))
    starts = sorted({0}.union(*distinct) - {END_OF_UNICODE})
    inside = np.array([np.searchsorted(each, starts, side="right") % 2 for each in distinct])
    rows, numbers = np.unique(inside.T, axis=0, return_inverse=True)
    _require_small(len(rows), _MOST_CLASSES)
    classes = [frozenset(distinct[i] for i in np.flatnonzero(row)) for row in rows]
    return starts, numbers.ravel().tolist(), classes


def compile_pattern(expression: Expression) -> schema.PatternT:
    if can_be_empty(expression):
        raise ConversionError("a pattern that matches empty text is not supported")
    network = _Network(expression)
    starts, numbers, classes = _classify(x.test.members for x in network.places if x.test)
    columns = [*classes, frozenset()]
    states: list[_State] = [(), (network.start,)]
    known = {state: number for number, state in enumerate(states)}
    transitions = []
    for state in states:  # which grows as new ones are reached
        _require_small(len(states), _MOST_STATES)
        for upcoming in columns:
            following, matched = network.advance(state, upcoming)
            if following not in known:
                known[following] = len(states)
                states.append(following)
            transitions.append(2 * known[following] + matched)
    return table(
        schema.PatternT,
        starts=starts,
        classes=numbers,
        columns=len(columns),
        transitions=transitions,
    )
