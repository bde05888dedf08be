"""`edgeflow chat`."""

from __future__ import annotations

import importlib
import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from edgeflow.cli import generation, options
from edgeflow.cli.terminal import UsageError, say_piece, warn
from edgeflow_runtime import Generator, InputError
from edgeflow_runtime.text_arguments import ReplyOptions

_RESET = "/reset"
_END_OF_INPUT = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
_KEYS = f"Ctrl-C stops a reply, {_RESET} starts anew, and {_END_OF_INPUT} leaves."


def chat(
    model: options.Model,
    system: Annotated[
        str | None, Option(metavar="TEXT", help="Instructions that begin the conversation.")
    ] = None,
    max_tokens: generation.MaxTokens = None,
    temperature: generation.Temperature = None,
    top_k: generation.TopK = None,
    top_p: generation.TopP = None,
    min_p: generation.MinP = None,
    repetition_penalty: generation.RepetitionPenalty = None,
    seed: generation.Seed = None,
    stop: generation.Stop = None,
    context: generation.Context = None,
    threads: options.Threads = None,
) -> None:
    """Chat with a language model. Each line of input is one message."""
    sampling = ReplyOptions(
        max_tokens=max_tokens,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        repetition_penalty=repetition_penalty,
        seed=seed,
        stop=stop,
    )
    conversation = _Conversation(
        generation.open_generator(model, threads, context), system, sampling
    )
    if sys.stdin.isatty():
        _chat_at_terminal(conversation)
        return
    for line in generation.standard_input():
        conversation.answer(line.rstrip("\r\n"))


class _Conversation:
    def __init__(self, generator: Generator, system: str | None, sampling: ReplyOptions) -> None:
        self._generator, self._sampling = generator, sampling
        self._opening = [] if system is None else [{"role": "system", "content": system}]
        self._turns: list[dict[str, str]] = []
        # Beginning a reply computes nothing. It refuses a bad option before the user has typed.
        generator.chat([*self._opening, {"role": "user", "content": "Hello"}], **sampling)

    def answer(self, line: str) -> None:
        """A message that is refused is forgotten. An interrupted reply stays as far as it came."""
        if not line.strip():
            return
        if line.strip() == _RESET:
            self._turns.clear()
            return
        question = {"role": "user", "content": line}
        try:
            reply = self._generator.chat([*self._opening, *self._turns, question], **self._sampling)
        except InputError as error:
            advice = f"\n{_RESET} forgets the earlier turns." if self._turns else ""
            raise UsageError(f"{error}{advice}") from None
        pieces = []
        try:
            for piece in reply:
                pieces.append(piece)
                say_piece(piece)
        finally:
            # Some chat templates have no form for an empty reply.
            if (text := "".join(pieces)).strip():
                self._turns += [question, {"role": "assistant", "content": text}]
            say_piece("\n")
        if reply.ending == "context_full":
            warn(
                f"warning: the context of {self._generator.context:,} tokens is full; "
                f"start anew with {_RESET}, or with a larger --context"
            )


def _chat_at_terminal(conversation: _Conversation) -> None:
    with suppress(ImportError):  # it gives `input` editing and history, where Python has it
        importlib.import_module("readline")
    warn(_KEYS)
    while True:
        try:
            line = input("\n> ")
        except EOFError:
            say_piece("\n")
            return
        except KeyboardInterrupt:
            # Perhaps meant for a reply that had just ended, so it must not lose the conversation.
            warn("\nCtrl-D leaves.")
            continue
        try:
            conversation.answer(line)
        except KeyboardInterrupt:
            warn("(stopped)")
        except UsageError as error:
            warn(f"error: {error}")
