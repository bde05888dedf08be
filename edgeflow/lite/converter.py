"""TFLiteConverter: TensorFlow Lite's settings, as the arguments of `convert`."""

from __future__ import annotations

import enum
import functools
import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow.conversion import chosen_keys, convert, exported
from edgeflow.saved_model import contains_saved_model
from edgeflow.saved_model.options import require_serving_tag
from edgeflow_converter.importers.formats import is_export


class Optimize(enum.Enum):
    """Any of them asks for quantization."""

    DEFAULT = "DEFAULT"
    OPTIMIZE_FOR_SIZE = "OPTIMIZE_FOR_SIZE"
    OPTIMIZE_FOR_LATENCY = "OPTIMIZE_FOR_LATENCY"


class OpsSet(enum.Enum):
    """There is one set of operators here, so only TFLITE_BUILTINS_INT8 changes anything."""

    TFLITE_BUILTINS = "TFLITE_BUILTINS"
    TFLITE_BUILTINS_INT8 = "TFLITE_BUILTINS_INT8"
    SELECT_TF_OPS = "SELECT_TF_OPS"


@dataclass
class TargetSpec:
    supported_ops: Iterable[OpsSet] = (OpsSet.TFLITE_BUILTINS,)
    supported_types: Iterable[Any] = field(default_factory=list)


def _by_signature(dataset: Callable[[], Iterable[object]]) -> object:
    """For several signatures, each sample comes as a pair of its signature's key and its inputs."""
    samples = dataset() if callable(dataset) else dataset
    if not isinstance(samples, Iterator):
        return samples
    first = list(itertools.islice(samples, 1))
    match first:
        case [(str(), Mapping())]:
            grouped: dict[str, list[object]] = {}
            pairs: Iterable[Any] = itertools.chain(first, samples)
            for key, inputs in pairs:
                grouped.setdefault(key, []).append(inputs)
            return grouped
    return itertools.chain(first, samples)


@functools.cache
def _warn_once_of_format() -> None:
    warnings.warn(
        "convert() gives a .eflow file, whatever name you save it under. It runs on edgeflow's "
        "runtime, as in edgeflow.lite.Interpreter, and not on TensorFlow Lite's.",
        stacklevel=3,
    )


class TFLiteConverter:
    """Make one with a `from_` method, set its attributes, and call `convert`."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.optimizations: Iterable[Optimize] = []
        self.representative_dataset: Callable[[], Iterable[Any]] | None = None
        self.target_spec = TargetSpec()
        self.inference_input_type: Any = np.float32
        self.inference_output_type: Any = np.float32

    @classmethod
    def from_keras_model(cls, model: Any) -> TFLiteConverter:
        return cls(model)

    @classmethod
    def from_saved_model(
        cls,
        saved_model_dir: str | os.PathLike[str],
        signature_keys: Sequence[str] | None = None,
        tags: Iterable[str] | None = None,
    ) -> TFLiteConverter:
        """From a folder that edgeflow saved, or, with TensorFlow installed, from a SavedModel."""
        from edgeflow_converter.importers.registry import load_source

        require_serving_tag(tags)
        if not contains_saved_model(saved_model_dir):
            raise FileNotFoundError(f"there is no saved model at {os.fspath(saved_model_dir)}")
        if is_export(saved_model_dir):
            return cls(exported(saved_model_dir, signature_keys).source)
        program = load_source(saved_model_dir)
        keys = chosen_keys(program.signatures, signature_keys)
        alike = (next(iter(program.signatures)), *program.aliases)
        aliases = tuple(key for key in keys[1:] if key in alike and keys[0] in alike)
        signatures = {key: program.signatures[key] for key in keys}
        return cls(replace(program, signatures=signatures, aliases=aliases))

    @classmethod
    def from_concrete_functions(
        cls, funcs: Sequence[Any], trackable_obj: Any = None
    ) -> TFLiteConverter:
        """Several functions become signatures with their names."""
        # A loaded signature is a function itself, and not one's trace.
        named = {getattr(each, "function", each).__name__: each for each in funcs}
        if len(named) != len(funcs):
            raise ValueError("the functions need different names, which become their signatures'")
        return cls(funcs[0] if len(funcs) == 1 else named)

    def _quantization(self) -> dict[str, Any]:
        types = set(map(np.dtype, self.target_spec.supported_types))
        if unknown := types - set(map(np.dtype, ("float32", "float16", "int8"))):
            raise ValueError(f"supported_types takes float16 or int8, not {unknown.pop()}")
        ends = {"input_type": self.inference_input_type, "output_type": self.inference_output_type}
        integers = {end: np.dtype(x).name for end, x in ends.items() if np.dtype(x) != np.float32}
        only_int8 = set(self.target_spec.supported_ops) == {OpsSet.TFLITE_BUILTINS_INT8}
        needs_data = integers or only_int8 or np.dtype("int8") in types
        if self.optimizations and np.dtype("float16") in types and not needs_data:
            return {"quantize": "float16"}
        if self.representative_dataset is not None and (self.optimizations or needs_data):
            calibration = _by_signature(self.representative_dataset)
            return {"quantize": "int8", "calibration": calibration, **integers}
        if needs_data:
            raise ValueError("integer operators, inputs or outputs need a representative_dataset")
        return {"quantize": "dynamic"} if self.optimizations else {}

    def convert(self) -> bytes:
        """The bytes of a .eflow file. They run on edgeflow's runtime, not on TensorFlow Lite's."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            result = convert(self._source, Path(folder, "model.eflow"), **self._quantization())
            if result.float_layers:
                warnings.warn(f"left in float: {', '.join(result.float_layers)}", stacklevel=2)
            _warn_once_of_format()
            return result.path.read_bytes()
