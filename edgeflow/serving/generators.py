"""A language model's generators, kept between requests for the conversations in their caches."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from edgeflow.serving.limits import Limits
from edgeflow_runtime import Generator, Model, OutOfMemory


@dataclass(eq=False)
class _Slot:
    generator: Generator
    # Of the last request that it answered.
    prompt: str = ""

    def kept_length(self, prompt: str) -> int:
        """How much of its prompt begins the new one too, rounded down to all, half or none."""
        beginnings = (self.prompt, self.prompt[: len(self.prompt) // 2], "")
        return next(len(each) for each in beginnings if prompt.startswith(each))


class Generators:
    """At most one for each worker. Which one answers a request changes only how soon."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self._model, self._limits = model, limits
        self._lock = threading.Lock()
        # The one that has been idle longest comes first.
        self._idle = [self._new_slot()]
        self._lent = 0

    @contextmanager
    def lent(self, prompt: str) -> Iterator[Generator]:
        """The generator is kept for later requests, unless it has run out of memory."""
        with self._lock:
            slot = self._take(prompt)
            self._lent += 1
        is_reusable = True
        try:
            yield slot.generator
            slot.prompt = prompt
        except OutOfMemory:
            is_reusable = False
            raise
        finally:
            with self._lock:
                self._lent -= 1
                if is_reusable:
                    self._idle.append(slot)

    def _take(self, prompt: str) -> _Slot:
        """The one that has read most of `prompt`. A new conversation displaces one if it must."""
        slot = max(self._idle, key=lambda x: (x.kept_length(prompt), not x.prompt), default=None)
        if slot is not None and (slot.kept_length(prompt) or not slot.prompt):
            self._idle.remove(slot)
            return slot
        if len(self._idle) + self._lent < self._limits.worker_count or not self._idle:
            return self._new_slot()
        return self._idle.pop(0)

    def _new_slot(self) -> _Slot:
        limits = self._limits
        return _Slot(
            Generator(self._model, limits.threads, limits.context, max_memory=limits.memory_bytes)
        )
