"""The runtime's instruction sets, and which of them this machine runs."""

import functools
import re
from pathlib import Path

import pytest

from edgeflow_runtime import InputError, Interpreter

ROOT = Path(__file__).parents[2]
ANY_MODEL = ROOT / "tests/release/golden/0.1/total.eflow"
_TABLE = (ROOT / "runtime/src/kernels/instruction_sets.inc").read_text()


@functools.cache
def refusal(name):
    """Why the runtime does not run that set here, or "" if it does."""
    try:
        Interpreter(ANY_MODEL, instruction_set=name)
    except InputError as error:
        return str(error)
    return ""


# Those of this architecture, the fastest first.
INSTRUCTION_SETS = [
    name
    for name in re.findall(r'^EF_INSTRUCTION_SET\("(\w+)"', _TABLE, re.M)
    if "this build lacks" not in refusal(name)
]
RUNNABLE = [name for name in INSTRUCTION_SETS if not refusal(name)]
assert RUNNABLE[-1] == "portable"


def require_instruction_set(name):
    if "this processor lacks" in refusal(name):
        pytest.skip(refusal(name))


def interpreter_on(name, model, threads=1):
    """Skips the test if the processor lacks that set."""
    require_instruction_set(name)
    interpreter = Interpreter(model, threads, instruction_set=name)
    assert interpreter.instruction_set == name
    return interpreter
