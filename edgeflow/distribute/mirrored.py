"""The strategy for a script that `mpiexec` or `srun` starts several times."""

from __future__ import annotations

import os
from collections.abc import Sequence

from edgeflow.core import native, random_state
from edgeflow.distribute.strategy import Strategy
from edgeflow.distribute.workers import Workers, join


def _own_cores(workers: Workers) -> int:
    """The cores that this worker may use, shared out among the workers that may use them too."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = os.sched_getaffinity(0) if has_affinity else set(range(os.cpu_count() or 1))
    sharers = sum(not cores.isdisjoint(other) for other in workers.gather_on_host(cores))
    return max(len(cores) // sharers, 1)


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
            cores = _own_cores(workers)
            native.set_threads(native.get_threads() or cores)


class MirroredStrategy(Strategy):
    """One replica. The runtime's threads already share each step among the machine's cores."""

    def __init__(self, devices: Sequence[str] | None = None) -> None:
        if devices is not None and len(devices) != 1:
            raise ValueError(
                f"MirroredStrategy takes one device, not {len(devices)}. For several processes, "
                "use MultiWorkerMirroredStrategy under mpiexec"
            )
        super().__init__()
