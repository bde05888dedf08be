"""Time transfer learning with MobileNetV2 in edgeflow and TensorFlow, one process each, in turns.

    python benchmarks/fine_tuning.py [CASE ...] [--side 160] [--steps 4] [--rounds 3]

Both run the same Keras code, on random weights and images, in batches of 32. The first epoch
compiles, and the second is timed, on the clock and in processor time.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import time

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

BATCH, CLASSES = 32, 5
# How many of the backbone's 154 layers are frozen, and whether it normalizes by each batch.
CASES = {"head": (154, False), "top": (100, False), "all": (0, False), "batch_norm": (0, True)}


def time_second_epoch(package: str, case: str, side: int, steps: int) -> None:
    keras = importlib.import_module(package).keras
    frozen, by_batch = CASES[case]
    backbone = keras.applications.MobileNetV2((side, side, 3), include_top=False, weights=None)
    # A fresh network's activations fade to nothing, unlike those of a trained one.
    for layer in backbone.layers:
        if isinstance(layer, keras.layers.DepthwiseConv2D):
            (kernel,) = layer.get_weights()
            layer.set_weights([kernel / kernel.std() * 0.4])
    for layer in backbone.layers[:frozen]:
        layer.trainable = False
    image = keras.Input((side, side, 3))
    features = keras.layers.GlobalAveragePooling2D()(backbone(image, training=by_batch))
    model = keras.Model(image, keras.layers.Dense(CLASSES)(features))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.RMSprop(1e-5), loss)
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (BATCH * steps, side, side, 3)).astype(np.float32)
    y = random.integers(CLASSES, size=len(x))
    starts = []
    clocks = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: starts.append((time.perf_counter(), time.process_time()))
    )
    losses = model.fit(x, y, BATCH, epochs=2, verbose=0, callbacks=[clocks]).history["loss"]
    assert np.isfinite(losses).all(), losses
    print(*len(x) / np.subtract(starts[1], starts[0]))


def images_per_second(package: str, case: str, side: int, steps: int) -> list[float]:
    command = [sys.executable, __file__, "--worker", package, case, str(side), str(steps)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{package} failed on {case}:\n{done.stderr[-2000:]}")
    return [float(rate) for rate in done.stdout.split()[-2:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--side", type=int, default=160)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    leads = []
    for case in args.cases:
        rounds = [
            [images_per_second(x, case, args.side, args.steps) for x in ("tensorflow", "edgeflow")]
            for _ in range(args.rounds)
        ]
        theirs, ours = np.median(rounds, axis=0)
        on_the_clock, in_processor_time = ours / theirs
        leads.append(on_the_clock)
        print(
            f"{case}: tensorflow {theirs[0]:.1f}, edgeflow {ours[0]:.1f} images/s; "
            f"{on_the_clock:.2f}x, and {in_processor_time:.2f}x in processor time",
            flush=True,
        )
    print(f"geometric mean {statistics.geometric_mean(leads):.2f}x, worst {min(leads):.2f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        time_second_epoch(*sys.argv[2:4], *map(int, sys.argv[4:]))
    else:
        main()
