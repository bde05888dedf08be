"""Writes a model that resizes with each filter, and digests of what this runtime computes for it.

PYTHONPATH=tests python tests/release/golden/record_pixel_bytes.py tests/release/golden/NAME-bytes
"""

import json
import sys
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_converter.ir.ports import with_ports
from edgeflow_runtime import Interpreter
from support.digests import digests

# The size, the window's corner and the window's size. The last takes the height first.
WINDOWS = [
    ([41, 87], [2, 5], [37, 75]),
    ([150, 200], [-3, 130], [40, 80]),
    ([7, 140], [0, 0], [7, 140]),
]


def resizing(filter):
    images = [parameter(np.uint8, (70, 150, channels)) for channels in (3, 1)]
    results = [
        p.resize_pixels(x, *window, np.full(x.shape[-1], 114, np.uint8), filter=filter)
        for x in images
        for window in WINDOWS
    ]
    return with_ports(Graph(tuple(images), tuple(results)))


def main(folder):
    folder.mkdir()
    path = folder / "resize_pixels.eflow"
    graphs = {each.name.lower(): resizing(each) for each in p.PixelFilter}
    path.write_bytes(compile_program(Program(graphs)))
    np.savez(folder / "inputs.npz")
    recorded = {path.stem: digests(Interpreter(path), {})}
    (folder / "digests.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
