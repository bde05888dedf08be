"""Locks that survive a fork."""

from __future__ import annotations

import threading
import weakref

from edgeflow_runtime.forks import after_each_fork


class ForkSafeLock:
    """A re-entrant lock, for use in `with`, that is free again in the child of a fork.

    The child has none of its parent's other threads, so a plain lock that one of them held would
    stay locked for ever.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _LOCKS.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _free_if_orphaned(self) -> None:
        # This succeeds if the lock is free, or held by the one thread that came along.
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


_LOCKS: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()


def _after_fork() -> None:
    for lock in _LOCKS:
        lock._free_if_orphaned()


after_each_fork(_after_fork)
