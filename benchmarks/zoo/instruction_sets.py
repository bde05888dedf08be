"""Time the zoo's models on the kernels of two instruction sets, which take turns on one thread.

python benchmarks/zoo/instruction_sets.py avx2 avxvnni NAME [NAME ...]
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

SECONDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs=2)
    parser.add_argument("names", nargs="+")
    args = parser.parse_args()
    for name in args.names:
        inputs = list(np.load(ZOO / name / "inputs.npz").values())
        source = min(ZOO.glob(f"{name}/model.*"))  # ONNX, where there is a TFLite file too
        with tempfile.TemporaryDirectory() as folder:
            ef.convert(source, path := Path(folder, "model.eflow"))
            runs = {
                each: partial(ef.Interpreter(path, 1, instruction_set=each), *inputs)
                for each in args.sets
            }
            first, second = map(statistics.median, race(runs, SECONDS).values())
        print(f"{name}: {first * 1e3:.3f} ms, then {second * 1e3:.3f} ms, {first / second:.2f}x")


if __name__ == "__main__":
    main()
