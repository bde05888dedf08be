"""Data-parallel training of a small CNN: measured on this machine, and modelled for a cluster.

    mpiexec -n 2 python benchmarks/scaling.py [--rounds 15]

Each rank has one thread and 64 samples a step. The model takes the measured time of a step and the
size of the gradients, and assumes a network: its figures are no measurement.
"""

import argparse
import math
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

import edgeflow as ef

ROWS_A_RANK, STEPS = 64, 50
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


def seconds_a_step(epoch: Callable[[], object]) -> float:
    """Of the slowest rank. One that has finished sleeps, and so leaves its core idle."""
    world = MPI.COMM_WORLD
    world.Barrier()
    started = time.perf_counter()
    epoch()
    seconds = time.perf_counter() - started
    others = world.Ibarrier()
    while not others.Test():
        time.sleep(0.005)
    return world.allreduce(seconds, MPI.MAX) / STEPS


def exchange_seconds(ranks: int, size: float, bandwidth: float, latency: float) -> float:
    """A check that the workers agree, then a reduce-scatter and an all-gather by halving."""
    return 3 * math.log2(ranks) * latency + 2 * (ranks - 1) / ranks * size / bandwidth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    ef.config.threading.set_intra_op_parallelism_threads(1)
    lone_model, strategy = cnn(), ef.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        shared_model = cnn()
    ranks, random = strategy.num_replicas_in_sync, np.random.default_rng(0)
    x = random.random((STEPS * ROWS_A_RANK * ranks, 28, 28, 1), np.float32)
    y = random.integers(0, 10, len(x))

    def own_epoch() -> None:
        lone_model.fit(x[::ranks], y[::ranks], ROWS_A_RANK, verbose=0)

    def measure(turn: int) -> list[float]:
        """The ranks take turns at being alone, since cores may differ."""
        return [
            seconds_a_step(lambda: strategy.rank == turn % ranks and own_epoch()),
            seconds_a_step(own_epoch),
            seconds_a_step(lambda: shared_model.fit(x, y, ROWS_A_RANK * ranks, verbose=0)),
        ]

    times = np.array([measure(turn) for turn in range(rounds + 1)][1:])
    if not strategy.is_chief:
        return
    alone, _, shared = np.median(times, 0)
    print(f"measured: {alone * 1e3:.2f} ms a step alone, {shared * 1e3:.2f} ms on {ranks} ranks")
    for column, name in (2, "one model"), (1, "a model each, with no exchange"):
        least, median, most = np.percentile(ranks * times[:, 0] / times[:, column], [0, 50, 100])
        print(f"measured, {name}: {median:.2f}x the samples a second ({least:.2f} to {most:.2f})")
    size = 4 * shared_model.count_params()
    print(f"gradients: {size} bytes a step")
    for name, *network in NETWORKS:
        gains = (
            f"{n * alone / (shared + exchange_seconds(n, size, *network)):.1f}x on {n}"
            for n in MODELLED_RANKS
        )
        print(f"modelled, {name}: {', '.join(gains)}")


if __name__ == "__main__":
    main()
