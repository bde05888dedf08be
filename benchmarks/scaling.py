"""Data-parallel training of a small CNN: measured on this machine, and modelled for a cluster.

    python benchmarks/scaling.py [--ranks 2] [--rounds 5]

Each rank has one thread and 64 samples a step. The model takes the measured time of a step and the
size of the gradients, and assumes a network: its figures are no measurement.
"""

import argparse
import json
import math
import shutil
import statistics
import subprocess
import sys
import sysconfig
import time

import numpy as np

import edgeflow as ef

ROWS_A_RANK, STEPS = 64, 100
# Name, bytes a second, and seconds a message.
NETWORKS = [("10 Gbit/s, 50 µs", 1.25e9, 50e-6), ("100 Gbit/s, 2 µs", 12.5e9, 2e-6)]
MODELLED_RANKS = (2, 8, 32, 128)


def cnn() -> ef.keras.Model:
    layers = ef.keras.layers
    model = ef.keras.Sequential(
        [
            ef.keras.Input((28, 28, 1)),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(64, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10),
        ]
    )
    model.compile("adam", ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def time_second_epoch() -> None:
    ef.config.threading.set_intra_op_parallelism_threads(1)
    strategy = ef.distribute.MultiWorkerMirroredStrategy()
    batch = ROWS_A_RANK * strategy.num_replicas_in_sync
    random = np.random.default_rng(0)
    x = random.random((STEPS * batch, 28, 28, 1), np.float32)
    y = random.integers(0, 10, len(x))
    with strategy.scope():
        model = cnn()
    model.fit(x[: 10 * batch], y[: 10 * batch], batch, verbose=0)
    started = time.perf_counter()
    model.fit(x, y, batch, verbose=0)
    seconds = (time.perf_counter() - started) / STEPS
    if strategy.is_chief:
        print(json.dumps({"seconds": seconds, "bytes": 4 * model.count_params()}))


def measure(ranks: int) -> dict[str, float]:
    mpiexec = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    command = [mpiexec, "-n", str(ranks), sys.executable, __file__, "--worker"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def exchange_seconds(ranks: int, size: float, bandwidth: float, latency: float) -> float:
    """A check that the workers agree, then a reduce-scatter and an all-gather by halving."""
    return 3 * math.log2(ranks) * latency + 2 * (ranks - 1) / ranks * size / bandwidth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return time_second_epoch()
    rounds = [(measure(1), measure(options.ranks)) for _ in range(options.rounds)]
    times = [[x["seconds"] for x in each] for each in zip(*rounds, strict=True)]
    # The slowest rank sets the pace, so a busy machine costs several ranks more than one.
    for name, pick in ("best", min), ("median", statistics.median):
        alone, shared = map(pick, times)
        print(
            f"measured, {name} round: {alone * 1e3:.2f} ms a step alone, {shared * 1e3:.2f} ms on "
            f"{options.ranks} ranks; {options.ranks * alone / shared:.2f}x the samples a second"
        )
    size = rounds[0][0]["bytes"]
    print(f"gradients: {size} bytes a step")
    for name, *network in NETWORKS:
        gains = (
            f"{n * alone / (shared + exchange_seconds(n, size, *network)):.1f}x on {n}"
            for n in MODELLED_RANKS
        )
        print(f"modelled, {name}: {', '.join(gains)}")


if __name__ == "__main__":
    main()
