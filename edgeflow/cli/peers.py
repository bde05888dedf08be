"""The other engines that `edgeflow bench --compare` races, each set up as its users would."""

from __future__ import annotations

import ctypes
import math
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict

import numpy as np

from edgeflow.cli import mobile_engines
from edgeflow.cli.mobile_engines import Run
from edgeflow_converter.agreement.norms import relative_error
from edgeflow_converter.importers.engine import first_line
from edgeflow_converter.importers.formats import source_kind
from edgeflow_converter.ir import Array, Program


class PeerSummary(TypedDict):
    """The figures are None for an engine that has a problem."""

    name: str
    median_seconds: float | None
    speedup: float | None
    difference: float | None
    problem: str


@dataclass(frozen=True)
class Peer:
    name: str
    run: Run | None = None
    difference: float = math.inf
    problem: str = ""

    def summary(self, times: Sequence[float] | None, own: float) -> PeerSummary:
        median = statistics.median(times) if times else None
        return {
            "name": self.name,
            "median_seconds": median,
            "speedup": median and median / own,
            "difference": self.difference if math.isfinite(self.difference) else None,
            "problem": self.problem,
        }


def installed_peers(
    path: str,
    program: Program,
    signature: str,
    feeds: dict[str, Array],
    outputs: dict[str, Array],
    threads: int,
) -> list[Peer]:
    def onnxruntime() -> Run:
        from edgeflow_converter.importers.onnx.engine import onnxruntime_session

        session = onnxruntime_session(path, optimize=True, threads=threads)
        names = list(outputs)
        return lambda: session.run(names, feeds)

    def litert() -> Run:
        from edgeflow_converter.importers.tflite.engine import LiteRT

        model = LiteRT(path, program, num_threads=threads)
        return lambda: [*map(model.run(signature, feeds).get, outputs)]  # type: ignore[list-item]

    def openvino() -> Run:
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        import openvino

        # Left to itself, it computes in bfloat16 where the CPU can.
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
        request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
        arrays = list(feeds.values())
        return lambda: list(request.infer(arrays, share_inputs=True, share_outputs=True).values())

    def mobile(engine: str, load: Callable[[str, int, dict[str, Array]], Run], *needs: str) -> Run:
        if not all(map(find_spec, needs)):
            raise ImportError(engine)
        with tempfile.TemporaryDirectory() as folder, _native_output_hidden():
            file = mobile_engines.converted(engine, Path(path), feeds, Path(folder))
            return load(str(file), threads, feeds)

    engines: list[tuple[str, str, Callable[[], Run]]] = [
        ("OpenVINO", "openvino", openvino),
        ("MNN", "mnn", partial(mobile, "mnn", mobile_engines.load_mnn, "MNN")),
    ]
    if source_kind(path) == "onnx":
        ncnn = partial(mobile, "ncnn", mobile_engines.load_ncnn, "ncnn", "pnnx")
        engines = [
            ("ONNX Runtime", "onnxruntime", onnxruntime),
            *engines,
            ("ncnn", "ncnn pnnx", ncnn),
        ]
    else:
        engines = [("LiteRT", "ai-edge-litert", litert), *engines]
    return [_started(*each, outputs) for each in engines]


@contextmanager
def _native_output_hidden() -> Iterator[None]:
    """MNN prints the processor's features from C, which would spoil the report."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def _started(name: str, package: str, start: Callable[[], Run], outputs: dict[str, Array]) -> Peer:
    try:
        run = start()
        theirs = list(map(np.asarray, run()))
    except ImportError:
        return Peer(name, problem=f"not installed (pip install {package})")
    except Exception as error:  # the engines have no common base class for their errors
        return Peer(name, problem=f"cannot run it: {first_line(error)}")
    return Peer(name, run, max(map(relative_error, outputs.values(), theirs), default=0.0))
