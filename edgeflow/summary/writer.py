"""The writer of a run's event file, and which writer is the default."""

from __future__ import annotations

import os
import secrets
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, SupportsInt

from edgeflow.core.frames import require_eager
from edgeflow.core.locks import ForkSafeLock
from edgeflow.distribute.workers import writes_files
from edgeflow_runtime.extras import missing_extra
from edgeflow_runtime.paths import require_local

_default: ContextVar[tuple[SummaryWriter, Any] | None] = ContextVar("summary_writer", default=None)


class SummaryWriter:
    """Make one with `create_file_writer`. Of several workers, only the first writes."""

    def __init__(self, logdir: str | os.PathLike[str], flush_millis: int, suffix: str) -> None:
        require_local(logdir)
        try:
            # Not its SummaryWriter, whose flush misses the events that are still in its queue.
            from tensorboardX.event_file_writer import EventsWriter
        except ImportError:
            raise missing_extra("writing summaries", "tensorboard") from None
        self.logdir, self.closed = os.path.abspath(os.path.expanduser(logdir)), False
        self._flush_seconds, self._lock = flush_millis / 1000, ForkSafeLock()
        self._timer: threading.Timer | None = None
        self._events: Any = None
        if writes_files():
            os.makedirs(self.logdir, exist_ok=True)
            # Files are named by the second and the host, so two writers could otherwise share one.
            unique = f".{secrets.token_hex(4)}{suffix}"
            self._events = EventsWriter(os.path.join(self.logdir, "events"), unique)
            self._close_file = weakref.finalize(self, self._events.close)

    def _write(self, step: int, **content: Any) -> None:
        from tensorboardX.proto.event_pb2 import Event

        with self._lock:
            self._events.write_event(Event(wall_time=time.time(), step=step, **content))
            if self._timer is None:
                self._timer = threading.Timer(self._flush_seconds, self.flush)
                self._timer.daemon = True
                self._timer.start()

    @contextmanager
    def as_default(self, step: SupportsInt | None = None) -> Iterator[SummaryWriter]:
        """Summaries in this block go here, at `step` (a number or a Variable) unless given one."""
        token = _default.set((self, step))
        try:
            yield self
        finally:
            _default.reset(token)

    def set_as_default(self, step: SupportsInt | None = None) -> None:
        _default.set((self, step))

    def flush(self) -> None:
        with self._lock:
            if self._timer and self._close_file.alive:
                self._timer.cancel()
                self._timer = None
                self._events.flush()

    def close(self) -> None:
        self.flush()
        with self._lock:
            if self._events:
                self._close_file()
            self.closed = True


def create_file_writer(
    logdir: str | os.PathLike[str], *, flush_millis: int = 10_000, filename_suffix: str = ""
) -> SummaryWriter:
    return SummaryWriter(logdir, flush_millis, filename_suffix)


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    """Writes out what this writer, or else the default one, still holds."""
    if writer is None and (default := _default.get()) is not None:
        writer, _ = default
    if writer is not None:
        require_eager("flushing summaries")
        writer.flush()


def destination(
    step: SupportsInt | None, fallback: int | None = None
) -> tuple[SummaryWriter, int] | None:
    """The default writer and the step; None if nothing is to be written."""
    if (default := _default.get()) is None:
        return None
    require_eager("writing a summary")
    writer, default_step = default
    if writer.closed:
        raise ValueError(f"the summary writer for {writer.logdir} is closed")
    chosen = next((x for x in (step, default_step, fallback) if x is not None), None)
    if chosen is None:
        raise ValueError("a summary needs a step: pass step=, or use writer.as_default(step=...)")
    return (writer, int(chosen)) if writer._events else None
