"""A framework in a process of its own, where it can neither print nor clash with other engines.

The process reads pickled requests from standard input, and answers each with (True, result) or
(False, message).
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


class WorkerError(Exception):
    """The framework refused a request, or stopped. The message is its own."""


class Worker:
    """Runs `script` until `close` is called, or nothing refers to the worker any more."""

    def __init__(
        self, script: Path, *arguments: str | Path, environment: Mapping[str, str]
    ) -> None:
        # On the CPU, since accelerators multiply with fewer bits.
        on_cpu = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "KERAS_TORCH_DEVICE": "cpu"}
        process = subprocess.Popen(
            [sys.executable, "-P", script, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**environment, **os.environ, **on_cpu},
        )
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout
        self.close = weakref.finalize(self, _end, process)

    def ask(self, request: object) -> Any:
        pickle.dump(request, self._requests)
        self._requests.flush()
        return self.reply()

    def reply(self) -> Any:
        try:
            succeeded, result = pickle.load(self._replies)
        except EOFError:
            raise WorkerError("it stopped without an answer") from None
        if not succeeded:
            raise WorkerError(result)
        return result


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def replier() -> Callable[[bool, object], None]:
    """For the worker's side. From here on, whatever the framework prints is not a reply."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def reply(succeeded: bool, result: object) -> None:
        pickle.dump((succeeded, result), replies)
        replies.flush()

    return reply
