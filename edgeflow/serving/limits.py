"""The server's limits, and the refusal of a request."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """All but `body_bytes` are for each model. `workers` is one for each free core if unset."""

    workers: int | None = None
    threads: int = 1
    batch_rows: int = 32
    queue_length: int = 256
    body_bytes: int = 64_000_000
    # Seconds, for a body to arrive and again for its result.
    timeout: float = 60.0
    # Seconds between looks at a model's file.
    reload_interval: float = 0.5


class Refusal(Exception):
    """Becomes a reply with this status, and the message under "error"."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
