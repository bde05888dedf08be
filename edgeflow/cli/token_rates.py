"""What `edgeflow bench` measures of a language model."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from edgeflow.cli.terminal import progress, say, say_json
from edgeflow_converter.base.text_tables import format_table, one_line
from edgeflow_runtime import Generator, instruction_set

# Each is less where the model's context has no room for it.
_READ_TOKENS = 512
_WRITTEN_TOKENS = 64
_DEEP_TOKENS = 2048
# A token takes the same time whatever it is, so any text will do.
_TEXT = "The tide went out, and the boats lay on their sides in the mud."


class _Task(NamedTuple):
    """Once `after_tokens` are in the cache, `tokens` more are fed, `at_once` in each call."""

    after_tokens: int
    tokens: int
    at_once: int


class _Rate(TypedDict):
    tokens: int
    after_tokens: int
    tokens_per_second: float


def print_token_rates(
    model: str, generator: Generator, threads: int, seconds: float, as_json: bool
) -> None:
    read = min(_READ_TOKENS, generator.context)
    written = min(_WRITTEN_TOKENS, (generator.context + 1) // 2)
    tasks = {
        "reading": _Task(0, read, at_once=read),
        "writing": _Task(0, written, at_once=1),
        "writing_deep": _Task(min(_DEEP_TOKENS, generator.context - written), written, at_once=1),
    }
    tokens = list(itertools.islice(itertools.cycle(generator.encode(_TEXT)), generator.context))
    with progress("timing"):
        generator.feed(tokens[:1])  # brings the weights into memory
        rates = {name: _rate(generator, tokens, task, seconds) for name, task in tasks.items()}
    if as_json:
        say_json({"threads": threads, "instruction_set": instruction_set(), **rates})
        return
    rows = [
        [
            name.replace("_", " "),
            f"{rate['tokens']:,}",
            f"{rate['after_tokens']:,}",
            f"{rate['tokens_per_second']:,.1f}",
        ]
        for name, rate in rates.items()
    ]
    say(one_line(f"{model}; {threads} thread{'s' if threads > 1 else ''}, {instruction_set()}"))
    say(format_table([["", "tokens", "after", "tokens a second"], *rows]))


def _rate(generator: Generator, tokens: Sequence[int], task: _Task, seconds: float) -> _Rate:
    """From the median of as many runs as fit in `seconds`, and at least one."""
    generator.reset()
    if task.after_tokens:
        generator.feed(tokens[: task.after_tokens])
    beginning = generator.save_state()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        generator.restore_state(beginning)
        started = time.perf_counter()
        for first in range(0, task.tokens, task.at_once):
            generator.feed(tokens[first : first + task.at_once])
        times.append(time.perf_counter() - started)
    return {
        "tokens": task.tokens,
        "after_tokens": task.after_tokens,
        "tokens_per_second": task.tokens / statistics.median(times),
    }
