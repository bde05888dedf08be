"""Time the zoo's models as edgeflow quantizes them, beside its own float.

    python benchmarks/zoo/quantized.py [--threads 1]

Calibration uses the one stored input, which is enough for timing but not for accuracy.
"""

import argparse
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from race import ZOO

import edgeflow as ef
from edgeflow.cli.bench import race

MODES = {"mobilenet_v2": "int8", "resnet50": "int8", "minilm": "dynamic", "distilgpt2": "int4"}
SECONDS = 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    for name, mode in MODES.items():
        inputs = dict(np.load(ZOO / name / "inputs.npz"))
        if mode == "int4":
            inputs = {key: tokens[:, :1] for key, tokens in inputs.items()}
        runs = {}
        with tempfile.TemporaryDirectory() as folder:
            for quantize in None, mode:
                path = Path(folder, f"{quantize}.eflow")
                calibration = inputs if quantize == "int8" else None
                ef.convert(
                    ZOO / name / "model.onnx", path, quantize=quantize, calibration=calibration
                )
                runs[path.stem] = partial(ef.Interpreter(path, threads), *inputs.values())
            plain, quantized = map(statistics.median, race(runs, SECONDS).values())
        print(
            f"{name}: float {plain * 1e3:.2f} ms, {mode} {quantized * 1e3:.2f} ms, "
            f"{plain / quantized:.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
