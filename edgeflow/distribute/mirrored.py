"""The strategy for a script that `mpiexec` or `srun` starts several times."""

from __future__ import annotations

import os

from edgeflow.core import native, random_state
from edgeflow.distribute.strategy import Strategy
from edgeflow.distribute.workers import join


def _share_cores(neighbours: int) -> None:
    cores = os.cpu_count() or 1
    # A launcher that binds each worker to its own cores has shared them out already.
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    native.set_threads(max(1, min(allowed, cores // neighbours)))


class MultiWorkerMirroredStrategy(Strategy):
    """Every worker holds the whole model, and trains on its share of each global batch.

    The workers take the chief's random state, so what they initialize from here on is alike.
    """

    def __init__(self) -> None:
        workers = join()
        super().__init__(workers)
        if workers:
            generator = random_state.generator()
            generator.restore_checkpoint_state(self.agree(generator.checkpoint_state()))
            if not native.get_threads():
                _share_cores(workers.on_this_host)
