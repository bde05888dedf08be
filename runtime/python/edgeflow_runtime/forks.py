"""Repairs that a forked child needs, on the systems that can fork."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable


def after_each_fork(repair: Callable[[], None]) -> None:
    """`repair` runs in the child, where only the thread that forked is left."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=repair)  # noqa: TID251
