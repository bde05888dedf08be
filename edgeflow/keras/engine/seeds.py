"""A layer's own random stream, so that a checkpoint of a model holds its place in it."""

from __future__ import annotations

import numpy as np

from edgeflow.core import Tensor, Variable
from edgeflow.core.random_state import next_seed
from edgeflow.distribute import get_strategy


class SeedGenerator:
    """Gives another key for the stateless random functions each time, also inside a trace."""

    def __init__(self, seed: int | None = None) -> None:
        start = np.array([next_seed() if seed is None else seed, 0], np.int64)
        self.state = Variable(start, trainable=False, name="seed_generator_state")
        self.state.is_random_state = True
        # Workers share the state, and must not drop the same places of their rows.
        self._offset = np.array([get_strategy().rank << 48, 0], np.int64)

    def next(self) -> Tensor:
        key = self.state + self._offset
        self.state.assign_add(np.array([0, 1], np.int64))
        return key
