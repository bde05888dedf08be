"""The error for a name that a program for TensorFlow uses, and that edgeflow does not have."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable
from typing import NoReturn

# For TensorFlow's names, without the package's, the nearest way here. The first match counts.
_NEAREST_WAYS = {
    r"compat\.v1\..*|Session|Graph|placeholder|estimator": (
        "TensorFlow 1's graphs and sessions are not supported; use eager tensors and ef.function"
    ),
    r"sparse|SparseTensor.*": "there are no sparse tensors; use a dense one, or scatter_nd",
    r"ragged|Ragged.*|data\..*ragged.*": "there are no ragged tensors; use padded_batch and a mask",
    r"complex\d*|signal\.i?fft.*": "there is no complex type; signal.rfft gives `real` and `imag`",
    r"bfloat16|keras\.mixed_precision": 'layers compute in float32; try quantize="float16"',
    r"data\.TFRecordDataset|train\.(Example|Feature.*)|io\.(parse_.*|.*Feature|TFRecord.*)": (
        "TFRecord files are not read; use Dataset.from_generator"
    ),
    r"saved_model": 'use model.save("model.keras"), or ef.convert for a file to deploy',
    r"autograph": "ef.function rewrites control flow by itself, and has no options for it",
    r"feature_column|lookup": "encode the features in a Dataset's map",
}


def missing_name(module: str, name: str, present: Iterable[str]) -> AttributeError:
    message = f"module {module!r} has no attribute {name!r}"
    if name.startswith("_"):
        return AttributeError(message)
    path = f"{module}.{name}".removeprefix("edgeflow.").removeprefix("ops.")
    for pattern, way in _NEAREST_WAYS.items():
        if re.fullmatch(pattern, path):
            return AttributeError(f"TensorFlow has {path}, and edgeflow does not: {way}")
    similar = difflib.get_close_matches(name, list(present))
    nearest = f" The nearest names are {', '.join(similar)}." if similar else ""
    return AttributeError(
        f"{message}. edgeflow has only a part of TensorFlow: see docs/from-tensorflow.md.{nearest}"
    )


def explaining_missing_names(module: str, present: Iterable[str]) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def explain(name: str) -> NoReturn:
        raise missing_name(module, name, present)

    return explain
