"""How a long stage of a conversion tells whoever shows a progress bar."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import TypeAlias

# Takes what is being done, the steps that are done, and the steps in all.
Watcher: TypeAlias = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher] = ContextVar("watcher", default=lambda activity, done, total: None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def stage(activity: str, steps: int) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each step."""
    watcher, done = _watcher.get(), count(1)
    watcher(activity, 0, steps)
    yield lambda: watcher(activity, next(done), steps)
    watcher(activity, steps, steps)
