"""MNN and ncnn, which run only files that their own converters have made.

It imports nothing of edgeflow, so that the zoo's race can use it among the peers' packages.
Run as a script, it converts a model and tries it once.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.generic]
Feeds = dict[str, Array]
# Gives the outputs in the model's order.
Run = Callable[[], Sequence[Array]]


def _narrowed(array: Array) -> Array:
    """Neither engine has 64-bit integers."""
    return np.ascontiguousarray(array, np.int32 if array.dtype == np.int64 else array.dtype)


def _convert_for_mnn(source: Path, feeds: Feeds, target: Path) -> None:
    # The command `mnnconvert` wraps this, but also installs a package and reports its use.
    import _tools

    kind = "ONNX" if source.suffix == ".onnx" else "TFLITE"
    _tools.mnnconvert(["", "-f", kind, "--modelFile", str(source), "--MNNModel", str(target)])


def _convert_for_ncnn(source: Path, feeds: Feeds, target: Path) -> None:
    import onnx
    import pnnx

    # pnnx writes several files beside the one that it reads.
    copy = target.with_name("copy.onnx")
    onnx.save(onnx.load(source), copy)
    shapes = ",".join(
        f"[{','.join(map(str, x.shape))}]{x.dtype.kind}{8 * x.itemsize}" for x in feeds.values()
    )
    files = f"ncnnparam={target}", f"ncnnbin={target.with_suffix('.bin')}"
    subprocess.run([pnnx.EXEC_PATH, copy, f"inputshape={shapes}", "fp16=0", *files], check=True)


def load_mnn(path: str, threads: int, feeds: Feeds) -> Run:
    from MNN import expr, nn

    manager = nn.create_runtime_manager(({"backend": 0, "numThread": threads},))
    model = nn.load_module_from_file(path, [], [], runtime_manager=manager, shape_mutable=False)
    layouts = [port.data_format for port in model.get_info()["inputs"]]
    types = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8}
    arrays = list(map(_narrowed, feeds.values()))

    def run() -> list[Array]:
        inputs = [
            expr.const(x, list(x.shape), layout, types[x.dtype.name])
            for x, layout in zip(arrays, layouts, strict=True)
        ]
        return [y.read().copy() for y in model.onForward(inputs)]

    return run


def load_ncnn(path: str, threads: int, feeds: Feeds) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    # Left to itself, it computes in 16 bits where the CPU can.
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    if net.load_param(path) or net.load_model(str(Path(path).with_suffix(".bin"))):
        raise RuntimeError("it lacks one of the model's layers")
    arrays = list(map(_narrowed, feeds.values()))

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for i, x in enumerate(arrays):
                extractor.input(f"in{i}", ncnn.Mat(x, batch_index=0).clone())
            results = [extractor.extract(f"out{i}") for i in range(len(net.output_names()))]
            if any(status for status, _ in results):
                raise RuntimeError("a layer failed")
            return [y.numpy(batch_index=0).copy() for _, y in results]

    return run


_ENGINES = {"mnn": (_convert_for_mnn, load_mnn), "ncnn": (_convert_for_ncnn, load_ncnn)}


def converted(engine: str, source: Path, feeds: Feeds, folder: Path) -> Path:
    """The engine's own file, which has run once. These tools may crash, so they run apart."""
    target, inputs = folder / f"model.{engine}", folder / "inputs.npz"
    target.unlink(missing_ok=True)
    np.savez(inputs, *feeds.values())
    command = [
        sys.executable,
        "-P",
        __file__,
        engine,
        str(source.resolve()),
        str(inputs),
        target.name,
    ]
    if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
        raise RuntimeError(
            "the converted model fails" if target.exists() else "its converter fails"
        )
    return target


def _convert_and_try(engine: str, source: str, inputs: str, target: str) -> None:
    convert, load = _ENGINES[engine]
    feeds = dict(np.load(inputs))
    convert(Path(source), feeds, Path(target))
    if not load(target, 1, feeds)():
        sys.exit("the model gave no results")


if __name__ == "__main__":
    _convert_and_try(*sys.argv[1:])
