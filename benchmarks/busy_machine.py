"""How much a second thread gains while other programs want the cores too.

    python benchmarks/busy_machine.py MODEL.eflow [MODEL.eflow ...]

Two cores are used. With each number of programs that only spin, runs on one thread and on two take
turns. The figure is the mean time of a run, since what a busy machine adds is rare long waits.
"""

import os
import statistics
import subprocess
import sys
import time

import numpy as np

from edgeflow_runtime import Interpreter

ROUNDS = 4
TURN_SECONDS = 0.2


def mean_seconds(model: Interpreter) -> float:
    shapes = [[n if isinstance(n, int) else 1 for n in spec.shape] for spec in model.inputs]
    inputs = [np.ones(shape, spec.dtype) for shape, spec in zip(shapes, model.inputs, strict=True)]
    runs, started = 0, time.perf_counter()
    while not runs or time.perf_counter() < started + TURN_SECONDS:
        model(*inputs)
        runs += 1
    return (time.perf_counter() - started) / runs


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for path in sys.argv[1:]:
        models = Interpreter(path, threads=1), Interpreter(path, threads=2)
        for others in 0, 1, 2:
            spinners = [
                subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(others)
            ]
            try:
                turns = [list(map(mean_seconds, models)) for _ in range(ROUNDS)]
            finally:
                for spinner in spinners:
                    spinner.kill()
                    spinner.wait()
            one, two = map(statistics.median, zip(*turns, strict=True))
            alone = f"{one * 1e3:.1f} ms on one thread"
            print(f"{path}, {others} other programs: {alone}, {one / two:.2f}x on two")


if __name__ == "__main__":
    main()
