"""A bound on the time that looking into a model's layers may take."""

from __future__ import annotations

import time
from collections.abc import Callable


class Clock:
    """Counts the operations that are evaluated, and tells `progress` of each."""

    def __init__(self, seconds: float, progress: Callable[[int], None] | None = None) -> None:
        self.seconds, self._progress = seconds, progress
        self._end = time.monotonic() + seconds

    def tick(self) -> None:
        """Raises TimeoutError once the time is up."""
        if time.monotonic() >= self._end:
            raise TimeoutError(f"it takes longer than {self.seconds:g} s")
        if self._progress:
            self._progress(1)
