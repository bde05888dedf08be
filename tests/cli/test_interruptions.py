"""A full disk, Ctrl-C and a kill each leave the old file as it was."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from support import small_models as models

resource = pytest.importorskip("resource")

WRITES = [
    "convert cnn.onnx -o old",
    "convert cnn.onnx -o old.onnx",
    "run cnn.eflow x.npy -o old --tensor pool",
    "verify cnn.onnx cnn.eflow --report old",
]


@pytest.fixture
def untouched(edgeflow):
    def files():
        return {path: path.read_bytes() for path in Path().iterdir()}

    for name in ("old", "old.onnx"):
        Path(name).write_text("precious")
    before = files()
    return lambda: files() == before


@pytest.mark.parametrize("line", WRITES)
def test_a_write_that_finds_no_room_names_the_file(edgeflow, untouched, line):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        message = edgeflow(line, 2).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message.startswith("error: old") and "too large" in message
    assert untouched()


@pytest.mark.parametrize("line", WRITES)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_write_leaves_nothing_behind(
    edgeflow, untouched, monkeypatch, line, number
):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(number))
    assert edgeflow(line, 128 + number).err.strip() == ""
    assert untouched()


def test_a_kill_during_a_write_keeps_the_old_file(untouched):
    code = (
        "import os, edgeflow.cli; os.fsync = lambda _: os.kill(os.getpid(), 9); edgeflow.cli.main()"
    )
    assert subprocess.run([sys.executable, "-c", code, *WRITES[0].split()]).returncode == -9
    assert Path("old").read_text() == "precious"


def test_ctrl_c_ends_a_run_that_never_would(edgeflow, untouched):
    ef.convert(models.count_to_ten(), "loop.eflow")
    np.save("zero.npy", np.float32(0))
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        edgeflow("run loop.eflow zero.npy -o old", 130)
    finally:
        timer.cancel()
    assert Path("old").read_text() == "precious"
