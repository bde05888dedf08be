"""Writes models that reach every op and kernel, and digests of what this runtime computes for them.

    PYTHONPATH=tests python tests/release/golden/record_bytes.py tests/release/golden/VERSION-bytes

With the names of some ops after the folder, it records those alone, each with more cases.
Run it with the release that the folder is named after. Such a folder is never written again.
"""

import json
import sys
from pathlib import Path

import numpy as np

from edgeflow.core.native import with_ports
from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program, convert
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_runtime import Interpreter
from support.digests import digests
from test_primitives import trials

CASES_OF_AN_OP = 4
SMALL_BYTES = 3000
RANDOM = np.random.default_rng(0)


def operand_bytes(trial):
    return sum(x.nbytes for x in trial.case.operands if x is not None)


def cases_of(ops, count, small_bytes):
    """For each op, the largest of its test cases that are small, or else its smallest."""
    graphs, inputs = {}, {}
    for op in ops:
        usable = [trial for trial in trials(op) if all(y.size for y in trial.expected)]
        usable.sort(key=operand_bytes)
        small = [trial for trial in usable if operand_bytes(trial) < small_bytes] or usable[:1]
        for number, trial in enumerate(small[-count:]):
            graphs[f"{op}.{number}"] = trial.graph
            inputs |= {f"{op}.{number} in {i}": x for i, x in enumerate(trial.arguments)}
    return graphs, inputs


def float_weights(*shape):
    return (RANDOM.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)


def byte_weights(*shape):
    return RANDOM.integers(-127, 128, shape).astype(np.int8)


def float_chain(x):
    y = p.convolution(x, float_weights(1, 1, 8, 48), activation=p.Activation.HARD_SWISH)
    y = p.convolution(y, float_weights(3, 3, 1, 48), groups=48, pads=(1, 1, 1, 1))
    y = p.convolution(y, float_weights(1, 1, 48, 8), None, x)
    return p.convolution(y, float_weights(3, 3, 8, 20), strides=(2, 2), pads=(0, 0, 1, 1))


def float_winograd(x):
    weights = float_weights(3, 3, 20, 36)
    return p.convolution(x, weights, pads=(1, 1, 1, 1), algorithm=p.Algorithm.WINOGRAD)


def byte_product(x, size, columns, residual=None, **attributes):
    run = size * x.shape[3]
    weights = byte_weights(size, -(-run // 4) * 4, columns)
    weights[:, run:] = 0
    scales = np.full(columns, 0.01 / np.sqrt(size * run), np.float32)
    bias = RANDOM.integers(-999, 999, columns).astype(np.int32)
    attributes |= {"size": (size, size), "zero_point": 128, "output": (128, 0, 255)}
    return p.integer_product(x, weights, None, scales, bias, residual, **attributes)


def byte_depthwise(x, size, **window):
    channels = x.shape[3]
    scales, bias = np.full(channels, 0.01 / size, np.float32), float_weights(channels) * 99
    weights = byte_weights(size, size, channels)
    return p.integer_depthwise(
        x, weights, None, scales, bias, zero_point=128, output=(128, 0, 255), **window
    )


def byte_chain(x):
    narrow = byte_product(x, 3, 16, strides=(2, 2), pads=(0, 0, 1, 1))
    y = byte_depthwise(byte_product(narrow, 1, 96), 3, pads=(1, 1, 1, 1))
    y = byte_product(y, 1, 16, narrow, residual_zero_point=128, residual_scale=0.5)
    y = byte_depthwise(byte_product(y, 1, 72), 5, strides=(2, 2), pads=(1, 1, 2, 2))
    return byte_product(y, 1, 24)


def byte_winograd(x):
    return byte_product(x, 3, 32, pads=(1, 1, 1, 1))


def checked(x):
    """A case of its own has a constant flag, so the converter takes the op out."""
    return p.check(x, p.less(x, np.float32(99)), message="too large")


def networks():
    """Large enough for depth-first chains, for Winograd's algorithm and for threads."""
    graphs = {}
    for function, dtype, shape in [
        (checked, np.float32, ()),
        (float_chain, np.float32, (2, 70, 45, 8)),
        (float_winograd, np.float32, (1, 30, 27, 20)),
        (byte_chain, np.uint8, (2, 170, 130, 3)),
        (byte_winograd, np.uint8, (1, 34, 34, 64)),
    ]:
        x = parameter(dtype, shape, "x")
        graphs[function.__name__] = Graph((x,), (function(x),))
    return graphs


def dense_layers():
    """One row and many take different kernels."""
    weights = float_weights(128, 136)
    inputs = {f"rows_{rows}": parameter(np.float32, (rows, 128), "x") for rows in (1, 61)}
    return {name: Graph((x,), (p.matmul(x, weights),)) for name, x in inputs.items()}


def main(folder, ops):
    folder.mkdir()
    more = 4 if ops else 1
    cases, inputs = cases_of(ops or sorted(p.TABLE), more * CASES_OF_AN_OP, more * SMALL_BYTES)
    np.savez_compressed(folder / "inputs.npz", **inputs)
    models = {"ops": (cases, None)}
    if not ops:
        modes = "float16", "dynamic", "int4"
        models["networks"] = networks(), None
        models |= {f"dense_{mode}": (dense_layers(), mode) for mode in modes}
    recorded = {}
    for name, (graphs, mode) in models.items():
        program = Program({key: with_ports(graph) for key, graph in graphs.items()})
        path = folder / f"{name}.eflow"
        if mode:
            convert(program, path, quantize=mode)
        else:
            path.write_bytes(compile_program(program))
        recorded[name] = digests(Interpreter(path), inputs)
    (folder / "digests.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
