"""The writer of a run's event file, and which writer is the default."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from edgeflow.distribute.workers import writes_files

_default: ContextVar[tuple[SummaryWriter, Any] | None] = ContextVar("summary_writer", default=None)


class SummaryWriter:
    """Make one with `create_file_writer`. Of several workers, only the first writes."""

    def __init__(self, logdir: str | os.PathLike[str], flush_millis: int, suffix: str) -> None:
        try:
            import tensorboardX
        except ImportError:
            raise ImportError(
                "summaries need tensorboardX: pip install 'edgeflow[tensorboard]'"
            ) from None
        self.logdir, self.closed = os.path.abspath(os.path.expanduser(logdir)), False
        # Files are named by the second and the host, so two writers could otherwise share one.
        unique = f".{secrets.token_hex(4)}{suffix}"
        self.events: Any = None
        if writes_files():
            self.events = tensorboardX.SummaryWriter(
                self.logdir, flush_secs=max(flush_millis / 1000, 0.1), filename_suffix=unique
            )

    @contextmanager
    def as_default(self, step: Any = None) -> Iterator[SummaryWriter]:
        """Summaries in this block go here, at `step` (a number or a Variable) unless given one."""
        token = _default.set((self, step))
        try:
            yield self
        finally:
            _default.reset(token)

    def set_as_default(self, step: Any = None) -> None:
        _default.set((self, step))

    def flush(self) -> None:
        if self.events and not self.closed:
            self.events.flush()

    def close(self) -> None:
        if self.events:
            self.events.close()
        self.closed = True


def create_file_writer(
    logdir: str | os.PathLike[str], *, flush_millis: int = 10_000, filename_suffix: str = ""
) -> SummaryWriter:
    return SummaryWriter(logdir, flush_millis, filename_suffix)


def destination(step: Any, fallback: int | None = None) -> tuple[Any, int] | None:
    """The default writer's tensorboardX writer and the step; None if nothing is to be written."""
    if (default := _default.get()) is None:
        return None
    writer, default_step = default
    if writer.closed:
        raise ValueError(f"the summary writer for {writer.logdir} is closed")
    chosen = next((x for x in (step, default_step, fallback) if x is not None), None)
    if chosen is None:
        raise ValueError("a summary needs a step: pass step=, or use writer.as_default(step=...)")
    return (writer.events, int(chosen)) if writer.events else None
