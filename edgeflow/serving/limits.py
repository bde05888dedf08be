"""The server's limits, and the refusal of a request."""

from __future__ import annotations

from dataclasses import dataclass

from edgeflow_runtime import usable_cores

# What nginx logs for a client that left before its reply. Only the metrics see it.
CLIENT_LEFT = 499


@dataclass(frozen=True)
class Limits:
    """`workers` is for each model, and is one for each usable core if unset."""

    workers: int | None = None
    threads: int = 1
    batch_rows: int = 32
    queue_length: int = 256
    body_bytes: int = 64_000_000
    # Seconds, for a body to arrive and again for its result.
    timeout: float = 60.0
    # Seconds between looks at a model's file.
    reload_interval: float = 0.5
    # What one run may take, and what a JSON body may take once it is parsed.
    memory_bytes: int = 1_000_000_000
    reply_bytes: int = 256_000_000
    # The most tokens in a conversation with a language model; the generator's default if unset.
    context: int | None = None

    @property
    def worker_count(self) -> int:
        return self.workers or max(1, usable_cores() // self.threads)


class Refusal(Exception):
    """Becomes a reply with this status and message. `field` names the request's faulty one."""

    def __init__(self, message: str, status: int = 400, *, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field
