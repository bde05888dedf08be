"""ONNX Runtime, as the reference for ONNX sources."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import onnx

from edgeflow_converter.importers.engine import Arrays, Engine

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

OnnxSource: TypeAlias = str | os.PathLike[str] | bytes | onnx.ModelProto


def onnxruntime_session(
    source: OnnxSource, *, optimize: bool, threads: int = 0, folder: str = ""
) -> InferenceSession:
    """`folder` is where the external weights of a model in memory lie."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if folder:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, folder)
    options.add_session_config_entry("session.load_model_format", "ONNX")
    model = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnxruntime_engine(source: OnnxSource, labels: Sequence[str] = ()) -> Engine:
    """Unoptimized, so that it computes what the specification says, operator by operator.

    `labels` are a classifier's, by which its strings and maps become tensors: see `classes`.
    """
    session = onnxruntime_session(source, optimize=False)
    import onnxruntime

    def run(signature: str, feeds: Arrays) -> Arrays:
        return _outputs(session, feeds, labels)

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        return _outputs(_session_of_every_tensor(source), feeds, labels)

    return Engine(f"ONNX Runtime {onnxruntime.__version__}", run, intermediates)


def _outputs(session: InferenceSession, feeds: Arrays, labels: Sequence[str]) -> Arrays:
    places = {label: place for place, label in enumerate(labels)}
    tensors: Arrays = {}
    for output, result in zip(session.get_outputs(), session.run(None, feeds), strict=True):
        if output.type.startswith("seq(map("):
            maps = [{str(key): score for key, score in row.items()} for row in result]
            scores = np.array([[row[label] for label in labels] for row in maps], np.float32)
            tensors[output.name] = scores.reshape(len(maps), len(labels))
        elif output.type == "tensor(string)":
            indices = [places.get(text, -1) for text in result.flat]
            tensors[output.name] = np.array(indices, np.int64).reshape(result.shape)
        elif isinstance(result, np.ndarray):
            tensors[output.name] = result
    return tensors


def _session_of_every_tensor(source: OnnxSource) -> InferenceSession:
    model, folder = onnx.ModelProto(), ""
    if isinstance(source, onnx.ModelProto):
        model.CopyFrom(source)
    elif isinstance(source, bytes):
        model.ParseFromString(source)
    else:
        model.ParseFromString(Path(source).read_bytes())
        folder = str(Path(source).absolute().parent)
    present = {"", *(output.name for output in model.graph.output)}
    names = [name for node in model.graph.node for name in node.output if name not in present]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return onnxruntime_session(model, optimize=False, folder=folder)
