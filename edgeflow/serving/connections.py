"""Bounds on what a client can hold without asking for anything: sockets, and unread replies."""

from __future__ import annotations

import asyncio
import ctypes
import logging
import math
import sys
import time

from uvicorn.protocols.http.h11_impl import H11Protocol

from edgeflow.serving.limits import Limits

# Left for the models' files, the listener, the event loop and the standard streams.
_RESERVED_DESCRIPTORS = 32
# A quarter more than the timeout, so that a proxy with the same timeout closes first.
_PATIENCE_PER_TIMEOUT = 1.25
_LEAST_PATIENCE_SECONDS = 2.0
_SECONDS_BETWEEN_COMPLAINTS = 60


def _most_connections() -> float:
    if sys.platform == "win32":  # its sockets are not descriptors
        return math.inf
    import resource  # noqa: TID251

    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return math.inf
    return max(descriptors - _RESERVED_DESCRIPTORS, descriptors // 2)


class Connections:
    """The server's open connections."""

    def __init__(self, limits: Limits) -> None:
        self.patience = max(limits.timeout * _PATIENCE_PER_TIMEOUT, _LEAST_PATIENCE_SECONDS)
        # Used as an ordered set: the one that has gone longest without a reply comes first.
        self._open: dict[Connection, None] = {}
        self._behind: set[Connection] = set()

    @property
    def unread_bytes(self) -> int:
        """Of replies that are written, but that their clients have not yet taken."""
        return sum(each.transport.get_write_buffer_size() for each in self._behind)

    def protocol(self) -> type[Connection]:
        """The class that uvicorn makes each connection from."""
        return type("Connection", (Connection,), {"pool": self})

    def add(self, connection: Connection) -> None:
        """If descriptors run short, an idle or half-sent connection makes way for the new one."""
        if len(self._open) >= _most_connections():
            stalest = next((each for each in self._open if not each.awaits_result), None)
            if stalest is not None:
                stalest.drop()
        self._open[connection] = None

    def mark_answered(self, connection: Connection) -> None:
        if connection in self._open:
            del self._open[connection]
            self._open[connection] = None

    def mark_behind(self, connection: Connection, is_behind: bool) -> None:
        if is_behind:
            self._behind.add(connection)
        else:
            self._behind.discard(connection)

    def remove(self, connection: Connection) -> None:
        self._open.pop(connection, None)
        self._behind.discard(connection)


class Connection(H11Protocol):
    """uvicorn's protocol, with one deadline that starts when it opens and after each reply.

    By then the client must have read that reply and sent the next request's headers. uvicorn's own
    timer does not start before the first reply, and any byte stops it. From the headers on, the
    application has deadlines of its own.
    """

    pool: Connections
    _timer: asyncio.TimerHandle | None = None

    @property
    def has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def awaits_result(self) -> bool:
        return self.has_request and not self.cycle.more_body

    def drop(self) -> None:
        """Unlike closing, this does not wait for the client to read what is left."""
        has_unread_reply = self.transport.get_write_buffer_size() > 0
        self.pool.remove(self)
        self.transport.abort()
        if has_unread_reply:
            _return_freed_memory()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.pool.add(self)
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.pool.remove(self)
        if self._timer:
            self._timer.cancel()

    def on_response_complete(self) -> None:
        self.pool.mark_answered(self)
        self._restart_timer()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.pool.mark_behind(self, True)
        self._restart_timer()  # a streamed reply is never completed while its client does not read

    def resume_writing(self) -> None:
        super().resume_writing()
        self.pool.mark_behind(self, False)

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(self.pool.patience, self._expire)

    def _expire(self) -> None:
        if not self.has_request or self.transport.get_write_buffer_size():
            self.drop()


def _return_freed_memory() -> None:
    """glibc keeps freed blocks of up to 32 MB in the process unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class AcceptFailures(logging.Filter):
    """With no descriptor left, asyncio logs a traceback for each connection that is waiting."""

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if "out of system resource" not in str(record.msg):
            return True
        if time.monotonic() < self._quiet_until:
            return False
        self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_COMPLAINTS
        record.msg, record.exc_info = "new connections must wait: too many files are open", None
        return True
