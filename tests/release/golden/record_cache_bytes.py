"""Writes decoders with caches, digests of what this runtime computes for them, and a saved cache.

PYTHONPATH=tests python tests/release/golden/record_cache_bytes.py tests/release/golden/NAME-bytes
"""

import json
import sys
from pathlib import Path

import numpy as np

from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Program
from edgeflow_runtime import Interpreter
from support.decoders import Decoder
from support.digests import digests

DECODERS = {
    "float16": Decoder(),
    "float32": Decoder(dtype=np.float32, window=300, cap=2.0, pairs=5, interleaved=True),
}


def main(folder):
    folder.mkdir()
    recorded = {}
    for name, decoder in DECODERS.items():
        # The signatures share the caches and run in this order, so the step follows three spans.
        runs = {"prompt": 530, "step": 1}
        graphs = {run: decoder.program(tokens).signatures["main"] for run, tokens in runs.items()}
        path = folder / f"{name}.eflow"
        path.write_bytes(compile_program(Program(graphs)))
        interpreter = Interpreter(path)
        recorded[name] = digests(interpreter, {})
        interpreter.truncate_cache(5)
        (folder / f"{name}.state").write_bytes(interpreter.save_state())
    np.savez(folder / "inputs.npz")
    (folder / "digests.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
