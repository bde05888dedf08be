"""Finding the sizes that change from one step of a loop to the next. Its body leaves them free."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from edgeflow_converter.errors import OperandError
from edgeflow_converter.ir import dims
from edgeflow_converter.ir.graph import Graph
from edgeflow_converter.ir.types import TensorType


@dataclass
class _Loop:
    """What is known of a loop, and of the loops in its body, in the order that they are built."""

    # The free sizes, each as (the carried value's number, its axis).
    free: set[tuple[int, int]] = field(default_factory=set)
    inner: list[_Loop] = field(default_factory=list)
    built: int = 0

    def next_inner(self) -> _Loop:
        if self.built == len(self.inner):
            self.inner.append(_Loop())
        self.built += 1
        return self.inner[self.built - 1]


_enclosing: ContextVar[_Loop | None] = ContextVar("enclosing_loop", default=None)


def loop_body(
    carried: Sequence[TensorType], build: Callable[[list[TensorType]], Graph], *, may_not_run: bool
) -> Graph:
    """Builds the body, frees the carried sizes that it changed, and repeats until none changes.

    A loop that `may_not_run` need not be valid for its initial shapes. An inner loop starts from
    what the last build of it found, or each level of nesting would double the time.
    """
    outer = _enclosing.get()
    loop = outer.next_inner() if outer else _Loop()
    every = {(i, axis) for i, x in enumerate(carried) for axis in range(len(x.shape))}
    while True:
        types = [
            _freed(x, {axis for at, axis in loop.free if at == i}) for i, x in enumerate(carried)
        ]
        loop.built, token = 0, _enclosing.set(loop)
        try:
            body = build(types)
        except OperandError:
            if not may_not_run or every <= loop.free:
                raise
            loop.free |= every
            continue
        finally:
            _enclosing.reset(token)
        # The body's first output is its condition, and the carried values follow.
        changed = {
            (i, axis)
            for i, (before, after) in enumerate(zip(types, body.outputs[1:], strict=False))
            for axis, (old, new) in enumerate(zip(before.shape, after.shape, strict=False))
            if old != new
        }
        if changed <= loop.free:
            return body
        loop.free |= changed


def _freed(type: TensorType, axes: set[int]) -> TensorType:
    sizes = (dims.unknown() if axis in axes else size for axis, size in enumerate(type.shape))
    return TensorType(type.dtype, tuple(sizes))
