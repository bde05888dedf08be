"""Writes a folder with a small file of each stored format, and what each should give.

    PYTHONPATH=tests python tests/release/golden/make.py tests/release/golden/VERSION

A release that changes a format adds a folder. Those of earlier releases are never written again.
Expected results come from the NumPy references and the eager trainer, not from the runtime.
"""

import sys
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.core.native import with_ports
from edgeflow.keras import layers
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Program
from edgeflow_converter.primitives import TABLE
from test_primitives import trials

SMALL_BYTES = 6000


def richest_small_trial(name):
    def size(trial):
        return sum(x.nbytes for x in [*trial.case.operands, *trial.expected] if x is not None)

    usable = [trial for trial in trials(name) if all(y.size for y in trial.expected)]
    return max(usable, key=lambda trial: size(trial) if size(trial) < SMALL_BYTES else -size(trial))


def write_primitives(folder):
    signatures, arrays = {}, {}
    for name in sorted(TABLE):
        trial = richest_small_trial(name)
        signatures[name] = with_ports(trial.graph)
        arrays |= {f"{name} in {i}": x for i, x in enumerate(trial.arguments)}
        arrays |= {f"{name} out {i}": y for i, y in enumerate(trial.expected)}
        arrays[f"{name} steps"] = trial.case.steps
    (folder / "primitives.eflow").write_bytes(compile_program(Program(signatures)))
    np.savez_compressed(folder / "primitives.npz", **arrays)


def write_network(folder):
    ef.keras.utils.set_random_seed(0)
    model = ef.keras.Sequential(
        [
            ef.keras.Input((8, 8, 2), name="image"),
            layers.Conv2D(4, 3, activation="relu", name="convolution"),
            layers.BatchNormalization(name="norm"),
            layers.DepthwiseConv2D(3, name="depthwise"),
            layers.Reshape((2, 32), name="steps"),
            layers.GRU(4, name="recurrence"),
            layers.Dense(3, name="scores"),
        ]
    )
    rng = np.random.default_rng(0)
    x, targets = rng.standard_normal((16, 8, 8, 2), np.float32), rng.random((16, 3), np.float32)
    model.compile("adam", "mse")
    model.fit(x, targets, batch_size=8, epochs=2, verbose=0)
    for mode in None, "float16", "dynamic", "int8", "int4":
        path = folder / f"network_{mode or 'float32'}.eflow"
        ef.convert(model, path, quantize=mode, calibration=x if mode else None, self_test=x)
    for name in "network.keras", "network.h5":
        model.save(folder / name)
    model.save_weights(folder / "network.weights.h5")
    ef.train.Checkpoint(model=model, step=ef.Variable(7)).write(folder / "checkpoint")
    before = model(x).numpy()
    model.train_on_batch(x, targets)
    np.savez(folder / "network.npz", x=x, targets=targets, before=before, after=model(x).numpy())


def write_state(folder):
    total = ef.Variable([0.0, 0.0], name="total")
    add = ef.function(lambda x: total.assign_add(x) + 0, input_signature=[ef.TensorSpec([2])])
    ef.convert(add, folder / "total.eflow")
    interpreter = ef.Interpreter(folder / "total.eflow")
    interpreter([1, 2])
    (folder / "total.state").write_bytes(interpreter.save_state())


def main(folder):
    folder.mkdir()
    write_primitives(folder)
    write_network(folder)
    write_state(folder)
    rows = ef.data.Dataset.from_tensor_slices({"x": np.arange(10.0), "name": list("abcdefghij")})
    list(rows.batch(4).cache(folder / "rows"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
