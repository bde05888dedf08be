"""Check that the zoo's outputs are the same bytes however this machine computes them.

    python benchmarks/zoo/same_bytes.py [NAME ...]

Each model runs on every instruction set, and on 1, 2 and 3 threads. Where its batch is free and its
rows are independent, it also runs as one row of three. The portable path is slow on large models.
"""

import hashlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from race import ZOO

from edgeflow_converter import convert
from edgeflow_runtime import Interpreter, instruction_set

X86 = ["avx512", "avx512bw", "avxvnni", "avx2"]
SIMD = ["neon"] if platform.machine() in ("aarch64", "arm64") else X86


def digest(outputs: list[np.ndarray]) -> str:
    return hashlib.sha256(b"".join(y.tobytes() for y in outputs)).hexdigest()[:12]


def report_digests(path: str, name: str) -> None:
    inputs = list(np.load(ZOO / name / "inputs.npz").values())
    portable = instruction_set() == "portable"
    for threads in (2,) if portable else (1, 2, 3):
        model = Interpreter(path, threads)
        feeds = {spec.name: x for spec, x in zip(model.inputs, inputs, strict=True)}
        print(f"{instruction_set()}x{threads}", digest(list(model.run(feeds).values())))
    (signature,) = model.signatures.values()
    free = not any(isinstance(spec.shape[0], int) for spec in model.inputs)
    if free and signature.independent_rows and not portable:
        batch = {key: np.concatenate([np.flip(x, 1), x, x]) for key, x in feeds.items()}
        print(f"{instruction_set()}-batch", digest([y[1:2] for y in model.run(batch).values()]))


def agrees(name: str, path: Path) -> bool:
    source = ZOO / name / "model.onnx"
    convert(source if source.exists() else source.with_suffix(".tflite"), path)
    digests: dict[str, str] = {}
    for isa in *SIMD, "portable":
        command = [sys.executable, __file__, "--worker", path, name]
        lines = subprocess.check_output(command, env=os.environ | {"EDGEFLOW_ISA": isa}, text=True)
        digests |= dict(map(str.split, lines.splitlines()))
    same = len(set(digests.values())) == 1
    print(f"{name}: " + (f"same on {', '.join(digests)}" if same else f"DIFFERENT {digests}"))
    return same


def main() -> None:
    names = sys.argv[1:] or sorted(path.parent.name for path in ZOO.glob("*/expected.npz"))
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [agrees(name, Path(folder, "model.eflow")) for name in names]
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    report_digests(*sys.argv[2:]) if sys.argv[1:2] == ["--worker"] else main()
