"""What the commands print: results on standard output, progress and errors on standard error."""

from __future__ import annotations

import errno
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from edgeflow_converter.base.progress import watched_by
from edgeflow_converter.base.text_tables import one_line, printable
from edgeflow_converter.ir import Array

PARITY_FAILED = 1
BAD_INPUT = 2
_QUOTED = re.compile(r'"[^"]*"')
# Every control character but the tab and the line feed.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class UsageError(ValueError):
    """Arguments that do not go together, or do not parse."""


def prepare_streams() -> None:
    # Windows gives pipes and files an old code page, which lacks most of the world's letters.
    needs_utf8 = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        # A name that the terminal's encoding lacks must not fail a finished conversion.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if needs_utf8 else None, errors="backslashreplace")


def _write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        # This is how Windows says that the pipe's reader has left.
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
        raise


def say(text: object) -> None:
    _write(printable(str(text)) + "\n")


def say_piece(text: str) -> None:
    """Part of a language model's text, with control characters escaped.

    Unlike `say` it keeps tabs, and the invisible characters that scripts and emoji need.
    """
    _write(_CONTROL.sub(lambda found: one_line(found[0]), text))


def warn(text: str) -> None:
    """Messages come from everywhere, with names from files in them, usually in quotes.

    So line breaks in quotes are escaped, and later lines are indented: no name can then begin a
    line that would pass for a result.
    """
    text = _QUOTED.sub(lambda name: one_line(name[0]), text)
    print(printable(text).replace("\n", "\n  "), file=sys.stderr)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Shows each of Python's warnings once, without the place in our source that raised it."""
    shown = set()

    def show(message: Warning | str, *place: object, **options: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            warn(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def say_json(result: object) -> None:
    _write(json.dumps(result, allow_nan=False) + "\n")


def array_text(array: Array) -> str:
    return np.array2string(array, threshold=200, precision=6)


def json_values(array: Array) -> object:
    """Nested lists, with null for NaN and infinity, which JSON lacks."""
    if array.dtype.kind in "OS":
        return np.vectorize(lambda x: x.decode(errors="backslashreplace"), "O")(array).tolist()
    if array.dtype.kind == "c":
        return json_values(np.stack([array.real, array.imag], -1))
    if array.dtype.kind in "biu":
        return array.tolist()
    return np.ma.masked_invalid(array.astype(np.float64)).tolist()


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return one_line(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    if isinstance(error, MemoryError):
        return "there is not enough memory for this model at these sizes"
    is_ours = type(error).__module__.startswith("edgeflow")
    if is_ours or isinstance(error, ValueError | ImportError | OSError):
        return str(error)
    return (
        f"{type(error).__name__}: {error}\n"
        "This is probably a fault in edgeflow. Set EDGEFLOW_TRACEBACK=1 to see where."
    )


@contextmanager
def progress(activity: str, unit: str = "") -> Iterator[Callable[[int], None]]:
    """A bar that leaves no trace, on a terminal alone. It yields a function that counts work."""
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    columns = [TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()]
    columns += [TextColumn(f"{{task.completed:,.0f}} {unit}")] if unit else []
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(one_line(activity), total=None)
        stages: dict[str, TaskID] = {}

        def show_stage(name: str, done: int, total: int) -> None:
            if name not in stages:
                stages[name] = bar.add_task(name, total=total)
            bar.update(stages[name], completed=done)

        with watched_by(show_stage):
            yield lambda count: bar.advance(task, count)
