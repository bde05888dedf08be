"""A seeded run ends with the same bytes on any CPU and thread count, killed on the way or not."""

import functools
import os
import signal
import subprocess
import sys
import tempfile

import pytest

from support import training_run
from support.instruction_sets import INSTRUCTION_SETS, require_instruction_set


def run(folder, threads=1, source="arrays", kill=-1, isa=""):
    command = [sys.executable, training_run.__file__, *map(str, (folder, threads, source, kill))]
    environment = os.environ | ({"EDGEFLOW_ISA": isa} if isa else {})
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.stdout


@functools.cache
def undisturbed(source):
    with tempfile.TemporaryDirectory() as folder:
        result = run(folder, source=source)
        assert len(result.strip()) == 64
        assert not os.listdir(folder)
    return result


@pytest.mark.parametrize(("isa", "threads"), [("portable", 2), (INSTRUCTION_SETS[-2], 3)])
def test_any_instruction_set_and_thread_count(tmp_path, isa, threads):
    require_instruction_set(isa)
    assert run(tmp_path, threads, isa=isa) == undisturbed("arrays")


@pytest.mark.parametrize(("source", "kill"), [("arrays", 15), ("dataset", 17)])
def test_a_run_that_is_killed_within_an_epoch_resumes(tmp_path, source, kill):
    assert run(tmp_path, source=source, kill=kill) == ""
    assert (tmp_path / "checkpoint").exists()
    assert run(tmp_path, 2, source) == undisturbed(source)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["arrays", "dataset"])
def test_a_run_that_is_killed_at_any_moment_resumes(tmp_path, source):
    *resumed, whole = run(tmp_path, source=source, kill="each").split()
    assert len(resumed) > 40 and set(resumed) == {whole}
