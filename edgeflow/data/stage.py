"""Stage: one step of a pipeline.

All of a pass's randomness follows from its `Pass`, so a pass can be started again at any place.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace

from edgeflow.core import random_state
from edgeflow.data.elements import Element

INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2


class Draws:
    """A random stage's seed, and how many passes have begun with it."""

    def __init__(self, seed: int | None = None) -> None:
        self.seed = random_state.next_seed() if seed is None else random_state.mixed(int(seed))
        self.passes = 0


@dataclass(frozen=True)
class Pass:
    """For each random stage, its seed and this pass's number; then the turn of each `repeat`."""

    keys: Mapping[Draws, tuple[int, int]]
    turns: tuple[int, ...] = ()

    def seed(self, draws: Draws) -> int:
        return random_state.mixed(*self.keys[draws], *self.turns)

    def repeated(self, turn: int) -> Pass:
        return replace(self, turns=(*self.turns, turn))

    def frozen(self) -> Pass:
        """The same on every pass."""
        return Pass({draws: (seed, 0) for draws, (seed, _) in self.keys.items()})


@dataclass(frozen=True, eq=False)
class Stage:
    """A subclass's fields are its settings. Those with `compare=False` change no element."""

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        """A pass from its element `start` on, with as little work as can be for those before."""
        raise NotImplementedError

    def cardinality(self) -> int:
        raise NotImplementedError

    def _settings(self) -> Iterator[object]:
        for field in fields(self):
            value = getattr(self, field.name)
            yield from value if isinstance(value, tuple) else [value]

    def all_draws(self) -> list[Draws]:
        """Those of this stage and of all before it, in a fixed order."""
        found: list[Draws] = []
        for setting in self._settings():
            if isinstance(setting, Stage):
                found += setting.all_draws()
            elif isinstance(setting, Draws):
                found.append(setting)
        return list(dict.fromkeys(found))

    def calls_python(self) -> bool:
        """Whether this stage or one before it runs code that could notice being read ahead."""
        return any(each.calls_python() for each in self._settings() if isinstance(each, Stage))

    def is_constant(self) -> bool:
        """Whether all passes are sure to be alike: nothing is random, and no user's code runs."""
        sources = (setting for setting in self._settings() if isinstance(setting, Stage))
        return not self.all_draws() and all(source.is_constant() for source in sources)


@dataclass(frozen=True, eq=False)
class Step(Stage):
    """A stage that reads one other, by default making one element of each."""

    upstream: Stage

    def cardinality(self) -> int:
        return self.upstream.cardinality()
