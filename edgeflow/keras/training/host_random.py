"""The random generators outside edgeflow that a user's data draws from."""

from __future__ import annotations

import json
import random
from typing import Any, TypeAlias

import numpy as np

_Generator: TypeAlias = random.Random | np.random.RandomState | np.random.Generator


def _own_generators(source: object) -> dict[str, _Generator]:
    attributes = getattr(source, "__dict__", {})
    return {
        name: value
        for name, value in attributes.items()
        if isinstance(value, _Generator) and not isinstance(value, random.SystemRandom)
    }


def _state_of(generator: _Generator) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate()


def _python_state(stored: list[Any]) -> tuple[Any, ...]:
    """With the tuples that JSON turned into lists."""
    version, words, next_gaussian = stored
    return version, tuple(words), next_gaussian


def capture(source: object) -> str:
    """The states of Python's and NumPy's global generators, and of the source's attributes."""
    states = {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "own": {name: _state_of(each) for name, each in _own_generators(source).items()},
    }
    return json.dumps(states, default=np.ndarray.tolist, separators=(",", ":"))


def restore(source: object, captured: str) -> None:
    states = json.loads(captured)
    random.setstate(_python_state(states["python"]))
    np.random.set_state(states["numpy"])
    for name, generator in _own_generators(source).items():
        if (state := states["own"].get(name)) is None:
            continue
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = state
        elif isinstance(generator, np.random.RandomState):
            generator.set_state(state)
        else:
            generator.setstate(_python_state(state))
