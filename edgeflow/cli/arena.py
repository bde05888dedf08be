"""The arena that a model needs on a microcontroller.

Kernels differ in their scratch memory, and a microcontroller runs the portable ones. A process
chooses its kernels once, so this file measures in a process of its own.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from edgeflow_runtime import Error, Interpreter, ModelError

# Inputs by signature.
Runs = Mapping[str, Mapping[str, Any]]


def microcontroller_arena(path: str, runs: Runs) -> int:
    """Enough for these runs and the self-test in one interpreter, whichever comes first."""
    child = subprocess.run(
        [sys.executable, "-P", __file__, path],
        input=pickle.dumps(runs),
        capture_output=True,
        env=os.environ | {"EDGEFLOW_ISA": "portable"},
    )
    if child.returncode:
        reason = child.stderr.decode(errors="replace").strip() or f"status {child.returncode}"
        raise Error(f"cannot size the arena of {path}: {reason.splitlines()[-1]}")
    return int(child.stdout)


def _measure(path: str, runs: Runs) -> int:
    def self_test(interpreter: Interpreter) -> None:
        with suppress(ModelError):  # it holds none
            interpreter.self_test()

    tested_first, tested_last = Interpreter(path, threads=1), Interpreter(path, threads=1)
    self_test(tested_first)
    for signature, feeds in runs.items():
        tested_first.run(feeds, signature)
        tested_last.run(feeds, signature)
    self_test(tested_last)
    return max(tested_first.arena_bytes, tested_last.arena_bytes)


if __name__ == "__main__":
    print(_measure(sys.argv[1], pickle.load(sys.stdin.buffer)))
