"""The arena that a model needs on a microcontroller."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from numpy.typing import ArrayLike

from edgeflow_runtime import Interpreter, Model, ModelError

# Inputs by signature.
Runs = Mapping[str, Mapping[str, ArrayLike]]


def microcontroller_arena(path: str, runs: Runs) -> int:
    """Enough for these runs and the self-test in one interpreter, whichever comes first."""
    model = Model(path)
    # Kernels differ in their scratch memory, and a microcontroller runs the portable ones.
    tested_first = Interpreter(model, threads=1, instruction_set="portable")
    tested_last = Interpreter(model, threads=1, instruction_set="portable")
    _run_self_test(tested_first)
    for signature, feeds in runs.items():
        tested_first.run(feeds, signature)
        tested_last.run(feeds, signature)
    _run_self_test(tested_last)
    return max(tested_first.arena_bytes, tested_last.arena_bytes)


def _run_self_test(interpreter: Interpreter) -> None:
    with suppress(ModelError):  # it holds none
        interpreter.self_test()
