"""Text from a language model."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable, Mapping
from typing import Literal, TypeAlias, Unpack

from edgeflow_runtime import _native
from edgeflow_runtime.arguments import MOST_THREADS, require_count
from edgeflow_runtime.errors import Cancelled, InputError
from edgeflow_runtime.model import Model, Source
from edgeflow_runtime.specs import Array
from edgeflow_runtime.text_arguments import (
    ReplyOptions,
    as_messages,
    as_options,
    as_tokens,
    as_utf8,
)

Ending: TypeAlias = Literal["stop_token", "stop_string", "max_tokens", "context_full", "cancelled"]
# By ef_ending.
_ENDINGS: tuple[Ending | None, ...] = (
    None,
    "stop_token",
    "stop_string",
    "max_tokens",
    "context_full",
)
_LONGEST_CONTEXT = 2**31 - 1


class Reply:
    """An iterator over the pieces of a reply, each of whole characters, written as it is asked for.

    `ending` says why it ended, and is None until then. The counts are known from the first piece
    on: `reused_tokens` are those of the `prompt_tokens` that did not have to be read again.
    """

    def __init__(self, generator: Generator) -> None:
        self.ending: Ending | None = None
        self.prompt_tokens = self.reused_tokens = self.written_tokens = 0
        self._generator = generator
        self._conversation = generator._conversation

    def __iter__(self) -> Reply:
        return self

    def __next__(self) -> str:
        while self.ending is None:
            try:
                piece = self._write_token()
            except Cancelled:
                self.ending = "cancelled"
            else:
                if piece:
                    return piece
        raise StopIteration

    def _write_token(self) -> str:
        with self._generator._turn:
            if self._conversation != self._generator._conversation:
                raise Cancelled("the generator has gone on to something else")
            piece, ending, *counts = self._generator._native.next()
        self.ending = _ENDINGS[ending]
        self.prompt_tokens, self.reused_tokens, self.written_tokens = counts
        return piece


class Generator:
    """Runs a language model, holding one conversation and its cache.

    `context` is the most tokens in the conversation: by default 4096, or the model's longest if
    that is less. `threads` and `max_memory` are as for an `Interpreter`. A call that is refused
    leaves the conversation as it was, and one that changes it cancels a reply in progress.
    """

    def __init__(
        self,
        model: Source | Model,
        threads: int | None = None,
        context: int | None = None,
        *,
        max_memory: int | None = None,
    ) -> None:
        require_count("threads", threads)
        require_count("context", context)
        require_count("max_memory", max_memory)
        if context is not None and context > _LONGEST_CONTEXT:
            raise InputError(f"the context cannot be {context} tokens")
        self.model = model if isinstance(model, Model) else Model(model)
        self._native = _native.Generator(
            self.model._native,
            min(int(threads or 0), MOST_THREADS),
            int(context or 0),
            min(int(max_memory or sys.maxsize), sys.maxsize),
        )
        self.context = self._native.context()
        self._turn = threading.Lock()
        # Counts the changes, so that a reply knows when it has been left behind.
        self._conversation = 0

    def chat(self, messages: Iterable[Mapping[str, str]], **options: Unpack[ReplyOptions]) -> Reply:
        """The reply to a whole conversation, of dicts with a "role" and a "content".

        What the cache holds of it is not read again. Special tokens in a message stay text.

        The options are `max_tokens`, `temperature`, `top_k`, `top_p`, `min_p`,
        `repetition_penalty`, `seed` and `stop`. The model's file has the defaults.
        """
        pairs = as_messages(messages)
        with self._turn:
            self._native.chat(pairs, *as_options(options))
            self._conversation += 1
            return Reply(self)

    def generate(self, text: str, **options: Unpack[ReplyOptions]) -> Reply:
        """What follows a text, with no template. The options are those of `chat`."""
        with self._turn:
            self._native.generate(as_utf8("the text", text), *as_options(options))
            self._conversation += 1
            return Reply(self)

    def encode(self, text: str) -> list[int]:
        """The tokens that `generate` reads, with the model's opening token if it has one."""
        with self._turn:
            return self._native.encode(as_utf8("the text", text))

    def decode(self, ids: Iterable[int] | Array) -> str:
        """Special tokens give their own text, and bytes that are no character give U+FFFD."""
        tokens = as_tokens(ids)
        with self._turn:
            return self._native.decode(tokens)

    def feed(self, ids: Iterable[int] | Array) -> Array:
        """Appends tokens to the conversation, and gives the float32 scores of the next one."""
        tokens = as_tokens(ids)
        with self._turn:
            scores = self._native.feed(tokens)
            self._conversation += 1
        return scores

    def cancel(self) -> None:
        """From any thread: end the reply in progress, or make `feed` raise `Cancelled`."""
        self._native.cancel()

    def reset(self) -> None:
        """Forget the conversation."""
        with self._turn:
            self._native.reset()
            self._conversation += 1

    def save_state(self) -> bytes:
        """The conversation's tokens and cache, in a form that every binding and device reads."""
        with self._turn:
            return self._native.save_state()

    def restore_state(self, saved: bytes | bytearray | memoryview) -> None:
        """Go back to a saved conversation. If it is damaged or another model's, nothing changes."""
        if not isinstance(saved, bytes | bytearray | memoryview):
            raise InputError("a saved state is the bytes from save_state")
        with self._turn:
            self._native.restore_state(bytes(saved))
            self._conversation += 1

    @property
    def arena_bytes(self) -> int:
        """The most memory that the model and this generator have needed, apart from the file."""
        return self._native.memory() + self.model._native.memory()
