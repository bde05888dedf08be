"""The Python interpreter among threads, signals and forks. test_native.py does the same in C++."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_runtime import Cancelled, InputError, Interpreter, Model, OutOfMemory, usable_cores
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
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        interpreter(True, signature="spin")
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
    assert holds_in_a_child(lambda: interpreter(x).tobytes() == wanted)
    assert interpreter(x).tobytes() == wanted


def holds_in_a_child(condition):
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(0 if condition() else 1))
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode == 0


@contextmanager
def paused_in_another_thread(work):
    """`work` gets a function to call at the point where it is to wait."""
    reached, released = threading.Event(), threading.Event()

    def pause(*_):
        reached.set()
        released.wait(120)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work, pause)
        assert reached.wait(120)
        try:
            yield
        finally:
            released.set()
    running.result()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_run_can_run_too():
    interpreter, x = Interpreter(cnn_model(), threads=2), images(4)
    wanted = interpreter(x).tobytes()
    feeds = {interpreter.inputs[0].name: x}
    with paused_in_another_thread(lambda pause: interpreter.trace(feeds, pause)):
        assert holds_in_a_child(lambda: interpreter(x).tobytes() == wanted)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_run_is_told_that_the_state_is_unknown():
    interpreter = Interpreter(sample_model())

    def runs_after_a_reset():
        with pytest.raises(InputError, match="forked"):
            interpreter(ONES)
        interpreter.reset_state()
        return interpreter(ONES).tolist() == [1, 1, 1]

    with paused_in_another_thread(lambda pause: interpreter.trace({"x": ONES}, pause)):
        assert holds_in_a_child(runs_after_a_reset)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_run_keeps_a_bound_state():
    interpreter, total = Interpreter(sample_model()), np.zeros(3, np.float32)
    interpreter.bind_state("total", total)

    def adds_to_the_bound_array():
        total[:] = 5
        interpreter(ONES)
        return total.tolist() == [6, 6, 6]

    with paused_in_another_thread(lambda pause: interpreter.trace({"x": ONES}, pause)):
        assert holds_in_a_child(adds_to_the_bound_array)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_while_a_function_is_traced_can_call_it():
    @ef.function
    def double(x, while_tracing):
        while_tracing()
        return x * 2

    with paused_in_another_thread(lambda pause: double(ONES, pause)):
        assert holds_in_a_child(lambda: double(ONES, lambda: None).numpy().tolist() == [2, 2, 2])


def test_a_run_past_the_memory_limit_is_refused_and_a_smaller_one_works():
    unlimited = Interpreter(cnn_model(), threads=1)
    wanted = unlimited(images(1))
    limited = Interpreter(cnn_model(), threads=1, max_memory=4 * unlimited.arena_bytes)
    with pytest.raises(OutOfMemory):
        limited(images(4096))
    assert limited(images(1)).tobytes() == wanted.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(sys.platform != "linux", reason="sets the affinity")
def test_usable_cores_follows_the_affinity():
    def counts_one():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return usable_cores() == 1

    assert holds_in_a_child(counts_one)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_100_000_runs_and_1_000_loads_leak_nothing(tmp_path):
    (tmp_path / "model").write_bytes(sample_model())
    # The smallest object that each run could leave behind would come to 1,500 KiB.
    assert int(run(sys.executable, "-c", GROWTH, tmp_path / "model")) < 500
