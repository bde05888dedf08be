"""Where random operations get their keys: an int64 (seed, draw), whose draw counts up."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from edgeflow.core.frames import init_scope
from edgeflow.core.tensor import Tensor
from edgeflow.core.variable import Variable
from edgeflow_converter.ir import Array


def mixed(*numbers: int | None) -> int:
    """One int64 that depends on all the numbers."""
    digest = hashlib.blake2b(repr(numbers).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def first_key(seed: int | None, stream: int | None) -> tuple[int, int]:
    return mixed(seed, stream), 0


class RandomState:
    """A stream of keys, and one more for each `seed` argument that an operation is given.

    The streams are variables, so a traced function draws new numbers on every call.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.streams: dict[int | None, Variable] = {}
        self.reset_from_seed(seed)

    def _start(self, stream: int | None) -> Array:
        unseeded = self.seed is None and stream is None
        key = (secrets.randbits(63), 0) if unseeded else first_key(self.seed, stream)
        return np.array(key, np.int64)

    def reset_from_seed(self, seed: int | None) -> None:
        self.seed = None if seed is None else int(seed)
        for stream, variable in self.streams.items():
            variable.overwrite(self._start(stream))

    def _stream(self, stream: int | None) -> Variable:
        if stream not in self.streams:
            with init_scope():
                made = Variable(self._start(stream), trainable=False, name="random_state")
            made.is_random_state = True
            self.streams.setdefault(stream, made)
        return self.streams[stream]

    @property
    def state(self) -> Variable:
        return self._stream(None)

    def next_key(self, seed: int | None = None) -> Tensor:
        stream = self._stream(None if seed is None else int(seed))
        key = stream.read()
        stream.assign(key + np.array([0, 1], np.int64))
        return key

    def checkpoint_state(self) -> dict[str, Array]:
        seeded = {f"seed_{s}": v.numpy() for s, v in self.streams.items() if s is not None}
        return {"state": self.state.numpy(), **seeded}

    def restore_checkpoint_state(self, state: Mapping[str, Array]) -> None:
        for name, key in state.items():
            self._stream(None if name == "state" else int(name.removeprefix("seed_"))).assign(key)


_global = RandomState()
_private: ContextVar[RandomState | None] = ContextVar("random_state", default=None)


def generator() -> RandomState:
    """The process's state. Its `seed` is that of `set_seed`, or None."""
    return _global


def next_key(seed: int | None = None) -> Tensor:
    return (_private.get() or _global).next_key(seed)


def next_seed() -> int:
    """A number drawn at once, even within a trace, to seed a stream of one's own."""
    with init_scope():
        return mixed(*next_key().array.tolist()) & 0x7FFFFFFF


@contextmanager
def use_seed(seed: int) -> Iterator[RandomState]:
    """In this block and thread, random operations draw from a state of their own."""
    state = RandomState(seed)
    token = _private.set(state)
    try:
        yield state
    finally:
        _private.reset(token)
