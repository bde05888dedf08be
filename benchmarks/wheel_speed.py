"""Compares a wheel of the runtime with the build from source, and times the wheel's installation.

    python benchmarks/wheel_speed.py dist/edgeflow_runtime-...whl MODEL.eflow...

Run it with the Python that the wheel is for. Inputs are zeros, and free sizes are 1. A tiny model
shows the cost of a call, which is where the stable ABI could matter.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TIME_MODELS = """
import json, sys, timeit, numpy as np, edgeflow_runtime as runtime
seconds = []
for path in sys.argv[1:]:
    interpreter = runtime.Interpreter(path, threads=1)
    inputs = [np.zeros([size if isinstance(size, int) else 1 for size in spec.shape], spec.dtype)
              for spec in interpreter.inputs]
    timer = timeit.Timer(lambda: interpreter(*inputs))
    calls = max(1, int(0.01 / min(timer.repeat(3, 1))))
    seconds.append(min(timer.repeat(10, calls)) / calls)
print(json.dumps(seconds))
"""


def time_models(models: list[str], first_on_path: str) -> list[float]:
    command = [sys.executable, "-c", TIME_MODELS, *models]
    return json.loads(
        subprocess.check_output(command, env=os.environ | {"PYTHONPATH": first_on_path})
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        install = ["install", "--quiet", "--no-index", "--no-deps", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", *install, arguments.wheel], check=True)
        seconds = time.perf_counter() - start
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        print(f"installed in {seconds:.1f} s, and takes {size / 1e6:.2f} MB")
        from_source, from_wheel = [], []
        for _ in range(arguments.rounds):
            from_source.append(time_models(arguments.models, ""))
            from_wheel.append(time_models(arguments.models, folder))
    for index, model in enumerate(arguments.models):
        source = min(times[index] for times in from_source)
        wheel = min(times[index] for times in from_wheel)
        times = f"source {source * 1e6:.2f} us, wheel {wheel * 1e6:.2f} us"
        print(f"{model}: {times}; the wheel's speed is {source / wheel:.3f}x")


if __name__ == "__main__":
    main()
