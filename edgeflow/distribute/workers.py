"""The processes of one job, and the collective operations among them."""

from __future__ import annotations

import atexit
import os
import sys
import time
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_runtime.extras import missing_extra

# How MPICH, Open MPI and Slurm's srun tell a process how many were started.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
T = TypeVar("T")
_LEAVING = -1
_POLL_SECONDS = 0.01


def _launched() -> int:
    return max(int(os.environ.get(name) or 1) for name in _SIZE_VARIABLES)


class Workers:
    """Every worker must make the same calls in the same order. If one does not, the job ends."""

    def __init__(self, mpi: ModuleType) -> None:
        self._mpi, self._world = mpi, mpi.COMM_WORLD.Dup()
        self.rank: int = self._world.rank
        self.size: int = self._world.size
        self._host = self._world.Split_type(mpi.COMM_TYPE_SHARED)
        self._report = sys.excepthook
        sys.excepthook = self._fail
        atexit.register(self._leave)

    def _abort(self) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        time.sleep(10 * _POLL_SECONDS)  # the launcher drops output that it has not yet read
        self._mpi.COMM_WORLD.Abort(1)

    def _fail(self, *exception: Any) -> None:
        """Left to exit as usual, this worker would wait for the others while they wait for it."""
        self._report(*exception)
        self._abort()

    def _barrier(self, code: int) -> None:
        """Wait for the others, and check that they have all come for the same thing."""
        extremes = np.array([code, -code], np.int64)
        request = self._world.Iallreduce(self._mpi.IN_PLACE, extremes, self._mpi.MAX)
        # Wait spins, and the chief may have long work left, such as converting the model.
        while code == _LEAVING and not request.Test():
            time.sleep(_POLL_SECONDS)
        request.Wait()
        if extremes[0] != -extremes[1]:
            left = -extremes[1] == _LEAVING
            cause = "a worker has exited early" if left else "the workers are out of step"
            print(
                f"error: {cause}. Each must run the same steps on the same number of batches, "
                "with the same model.",
                file=sys.stderr,
            )
            self._abort()

    def _leave(self) -> None:
        if not self._mpi.Is_finalized():
            self._barrier(_LEAVING)

    def _in_one_message_per_type(
        self, name: str, arrays: Sequence[Array], collective: Callable[[Array], None]
    ) -> list[Array]:
        """The results are views of the messages' buffers."""
        self._barrier(zlib.crc32(repr((name, [(x.dtype.char, x.shape) for x in arrays])).encode()))
        results = list(arrays)
        for dtype in dict.fromkeys(x.dtype for x in arrays):
            members = [index for index, x in enumerate(arrays) if x.dtype == dtype]
            buffer, start = np.concatenate([arrays[index].ravel() for index in members]), 0
            collective(buffer)
            for index in members:
                end = start + arrays[index].size
                results[index], start = buffer[start:end].reshape(arrays[index].shape), end
        return results

    def sum(self, arrays: Sequence[Array], weight: float = 1) -> list[Array]:
        """The sums over all workers of their arrays, each worker's times its `weight`."""

        def add(buffer: Array) -> None:
            # MPI has no arithmetic on float16.
            wide = buffer.astype(np.float32) if buffer.dtype == np.float16 else buffer
            if weight == 0:
                wide[...] = 0  # an empty share's mean is NaN, which a product would keep
            elif weight != 1:
                wide *= weight
            self._world.Allreduce(self._mpi.IN_PLACE, wide)
            if wide is not buffer:
                buffer[...] = wide

        return self._in_one_message_per_type("sum", arrays, add)

    def broadcast(self, arrays: Sequence[Array]) -> list[Array]:
        return self._in_one_message_per_type(
            "broadcast", arrays, lambda x: self._world.Bcast(x.view(np.uint8))
        )

    def gather(self, value: T) -> list[T]:
        """Every worker's Python value, by rank."""
        self._barrier(0)
        return list(self._world.allgather(value))

    def gather_on_host(self, value: T) -> list[T]:
        """The same among the workers on this machine."""
        self._barrier(1)
        return list(self._host.allgather(value))


@cache
def join() -> Workers | None:
    """The job that this process belongs to, or None if it is alone."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the latter where mpi4py finds no MPI library
        if _launched() == 1:
            return None
        raise missing_extra("training on several workers", "distribute") from error
    if MPI.COMM_WORLD.size > 1:
        return Workers(MPI)
    if _launched() > 1:
        raise RuntimeError(
            f"{_launched()} workers were started, but each finds itself alone. Use the mpiexec of "
            "the MPI library that mpi4py loads, or under Slurm `srun --mpi=pmi2`."
        )
    return None


def writes_files() -> bool:
    """False in all workers but the first, once a strategy has joined them."""
    workers = join() if join.cache_info().currsize else None
    return workers is None or workers.rank == 0
