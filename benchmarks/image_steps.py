"""What the steps around an image classifier add to its time, for a photo of 640x480 pixels.

    python benchmarks/image_steps.py mobilenet_v2.tflite [--threads 1] [--rounds 200]

The model is any ONNX or TFLite classifier. The network alone and its whole Pipeline, ranking
included, take turns in one process. "New size" gives every photo another size than the last.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeflow_converter import convert
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.ir.task import Task
from edgeflow_converter.pipelines.classification import Classification
from edgeflow_converter.pipelines.images import ImageSteps
from edgeflow_runtime import Interpreter, Pipeline

PLAIN = ImageSteps(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
STEPS = {
    "crop, bilinear": replace(PLAIN, fit="crop", crop_fraction=0.875),
    "crop, bicubic": replace(PLAIN, fit="crop", crop_fraction=0.875, filter="bicubic"),
    "stretch, bilinear": PLAIN,
    "letterbox, bilinear": replace(PLAIN, fit="letterbox"),
}


def median_seconds(runs: list[Callable[[], object]], rounds: int) -> list[float]:
    seconds = np.zeros((rounds, len(runs)))
    for turn, place in np.ndindex(seconds.shape):
        started = time.perf_counter()
        runs[place]()
        seconds[turn, place] = time.perf_counter() - started
    return np.median(seconds, axis=0).tolist()


def measure(path: Path, threads: int, rounds: int) -> list[float]:
    random = np.random.default_rng(0)
    photo, other = (random.integers(0, 256, (rows, 640, 3), np.uint8) for rows in (480, 481))
    photos = itertools.cycle([photo, other])
    network = Interpreter(path, threads=threads)
    steady, replanned = (Pipeline(path, threads=threads) for _ in range(2))
    feeds = network.run({"pixels": photo}, "preprocess")
    runs = [lambda: network.run(feeds), lambda: steady(photo), lambda: replanned(next(photos))]
    return median_seconds(runs, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    program = load_source(arguments.model)
    print(f"{'Steps':22}{'Network':>10}{'Pipeline':>11}{'Added':>8}{'New size':>10}")
    for name, steps in STEPS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "model.eflow"
            convert(replace(program, task=Task(steps, Classification())), path)
            alone, whole, resized = measure(path, arguments.threads, arguments.rounds)
        print(
            f"{name:22}{alone * 1e3:7.2f} ms{whole * 1e3:8.2f} ms"
            f"{whole / alone - 1:8.1%}{resized / alone - 1:10.1%}"
        )


if __name__ == "__main__":
    main()
