"""The other engines that `edgeflow bench --compare` races, each set up as its users would."""

from __future__ import annotations

import math
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from edgeflow_converter.agreement.norms import relative_error
from edgeflow_converter.importers.engine import first_line
from edgeflow_converter.importers.formats import source_kind
from edgeflow_converter.ir import Array, Program

# Gives the outputs in the model's order.
Run = Callable[[], Sequence[Array]]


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

    own = ("LiteRT", "ai-edge-litert", litert)
    if source_kind(path) == "onnx":
        own = ("ONNX Runtime", "onnxruntime", onnxruntime)
    return [_started(*each, outputs) for each in (own, ("OpenVINO", "openvino", openvino))]


def _started(name: str, package: str, start: Callable[[], Run], outputs: dict[str, Array]) -> Peer:
    try:
        run = start()
        theirs = list(map(np.asarray, run()))
    except ImportError:
        return Peer(name, problem=f"not installed (pip install {package})")
    except Exception as error:  # the engines have no common base class for their errors
        return Peer(name, problem=f"cannot run it: {first_line(error)}")
    return Peer(name, run, max(map(relative_error, outputs.values(), theirs), default=0.0))
