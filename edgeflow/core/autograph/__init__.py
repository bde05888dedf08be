"""Python's `if`, `while` and `for` on traced tensors.

A function is first traced as it is. Only if that meets such a statement is it traced again, with
the user's functions rewritten by diastatic-malt so that each statement calls `statements.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from edgeflow.core.frames import rewrites_control_flow

_Function = TypeVar("_Function", bound=Callable[..., object])


def as_traced(function: _Function) -> _Function:
    """The function as the present trace is to call it."""
    if not rewrites_control_flow():
        return function
    from edgeflow.core.autograph.rewriting import rewritten  # malt is slow to import

    return rewritten(function)
