"""The Python interpreter among threads, signals and forks. test_native.py does the same in C++."""

import gc
import multiprocessing
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgeflow_runtime import Cancelled, InputError, Interpreter, Model
from support.device_models import cnn_model, sample_model
from support.native_builds import run
from support.small_models import images

ONES = np.ones(3, np.float32)

# Prints by how many KiB the process grew, once it was warm.
GROWTH = """
import resource, sys
import numpy as np
from edgeflow_runtime import InputError, Interpreter

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() // 1024

def work(runs, loads):
    for i in range(runs):
        interpreter.run({"rows": rows[: i % 4]}, "product")
        interpreter([1, 2, 3])
        if i % 10 == 0:
            interpreter.restore_state(interpreter.save_state())
            try:
                interpreter(rows)
            except InputError:
                pass
    for i in range(loads):
        source = sys.argv[1] if i % 2 else open(sys.argv[1], "rb").read()
        Interpreter(source, threads=2)(rows, signature="product")

interpreter, rows = Interpreter(sys.argv[1]), np.ones((200, 64), np.float32)
work(2000, 50)
before = resident()
work(100_000, 1000)
print(resident() - before)
"""


def test_another_thread_cancels_a_run_and_the_state_is_kept():
    interpreter = Interpreter(sample_model())
    interpreter(ONES)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(interpreter, True, signature="spin")
        while not running.done():
            interpreter.cancel()
            time.sleep(0.001)
    assert isinstance(running.exception(), Cancelled)
    assert interpreter(ONES).tolist() == [2, 2, 2]


def test_ctrl_c_ends_an_endless_run():
    interpreter = Interpreter(sample_model())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            interpreter(True, signature="spin")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert interpreter(ONES).tolist() == [1, 1, 1]


def test_threads_that_share_an_interpreter_lose_no_update():
    interpreter = Interpreter(sample_model())
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda _: interpreter(ONES)[0], range(400)))
    assert sorted(totals) == list(range(1, 401))


def test_threads_that_share_a_model_each_get_their_own_results():
    model, batches = Model(cnn_model("int8")), [images(n, seed=n) for n in range(1, 25)]
    wanted = [Interpreter(model, threads=1)(x).tobytes() for x in batches]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: Interpreter(model, 2)(x).tobytes(), batches)) == wanted


def test_an_interpreter_keeps_its_model_and_bound_state_alive():
    interpreter = Interpreter(bytearray(sample_model()))
    interpreter.bind_state("total", np.full(3, 5, np.float32))
    del interpreter.model
    gc.collect()
    assert interpreter(ONES).tolist() == [6, 6, 6]


def test_an_interpreter_cannot_be_entered_from_its_own_run():
    interpreter = Interpreter(sample_model())
    with pytest.raises(InputError, match="inside its own run"):
        interpreter.trace({"x": ONES}, lambda *_: interpreter(ONES))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_what_its_parent_ran_on_threads():
    interpreter, x = Interpreter(cnn_model(), threads=2), images(64)
    wanted = interpreter(x).tobytes()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(int(interpreter(x).tobytes() != wanted)))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0 and interpreter(x).tobytes() == wanted


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_100_000_runs_and_1_000_loads_leak_nothing(tmp_path):
    (tmp_path / "model").write_bytes(sample_model())
    # The smallest object that each run could leave behind would come to 1,500 KiB.
    assert int(run(sys.executable, "-c", GROWTH, tmp_path / "model")) < 500
