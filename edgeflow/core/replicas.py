"""How many workers share the step at hand. A distribution strategy sets it, and losses read it."""

from contextvars import ContextVar

replica_count: ContextVar[int] = ContextVar("replica_count", default=1)
