"""Converts tiny random models of transformers and timm, and compares each with PyTorch.

    python benchmarks/pytorch/architectures.py [NAME ...]

The batch is free, and so is the length of a text or a sound. timm's are left out without timm.
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from edgeflow_converter.errors import ConversionError
from support.torch_architectures import TIMM, TOLERANCE, TRANSFORMERS, largest_error


def main() -> int:
    names = sys.argv[1:] or [*TRANSFORMERS, *(TIMM if importlib.util.find_spec("timm") else ())]
    agreeing = 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            try:
                error = largest_error(name, Path(folder, "model.eflow"))
            except ConversionError as refusal:
                print(f"{name:26} {refusal}", flush=True)
                continue
            agreeing += error <= TOLERANCE
            print(f"{name:26} {error:.1e}", flush=True)
    print(f"{agreeing} of {len(names)} agree within {TOLERANCE}")
    return int(agreeing < len(names))


if __name__ == "__main__":
    sys.exit(main())
