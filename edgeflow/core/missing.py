"""The error for a name that a program for TensorFlow uses, and that edgeflow does not have."""

from __future__ import annotations

import difflib
import re
import sys
from collections.abc import Callable, Iterable
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, NoReturn

# For TensorFlow's names, without the package's, the nearest way here. The first match counts.
_NEAREST_WAYS = {
    r"compat\.v1\..*|Session|Graph|placeholder|estimator": (
        "TensorFlow 1's graphs and sessions are not supported; use eager tensors and ef.function"
    ),
    r"sparse|SparseTensor.*": "there are no sparse tensors; use a dense one, or scatter_nd",
    r"ragged|Ragged.*|data\..*ragged.*": "there are no ragged tensors; use padded_batch and a mask",
    r"signal\.i?fft(\dd)?": "there is no complex type; signal.rfft gives `real` and `imag`",
    r"bfloat16|keras\.mixed_precision": 'layers compute in float32; try quantize="float16"',
    r"data\.TFRecordDataset|train\.(Example|Feature.*|.*List)|io\.(parse_.*|.*Feature|TFR.*)": (
        "TFRecord files are not read; use Dataset.from_generator"
    ),
    r"autograph\.(to_graph|trace)": (
        "ef.function rewrites control flow by itself, and autograph.to_code shows the result"
    ),
    r"feature_column|lookup": "use keras.layers.StringLookup, IntegerLookup and CategoryEncoding",
    r"(math\.|dtypes\.)?complex\d*|math\.(real|imag|angle|conj)": "there is no complex type",
    r"linalg\.(svd|qr|eigh?|eigvalsh?|pinv|lstsq|expm)": "call NumPy's or SciPy's on `x.numpy()`",
    r"distribute\.(OneDeviceStrategy|TPUStrategy|.*AllReduce|experimental)": (
        "use MirroredStrategy in one process, and MultiWorkerMirroredStrategy in several"
    ),
    r"config\.optimizer": "graphs are always optimized; for XLA, pass jit_compile=True",
    r"profiler|summary\.trace_(on|off|export)": (
        "summary.graph draws a function, and `edgeflow bench` times a converted file"
    ),
    r"summary\.audio": "write the sound with audio.encode_wav",
    r"debugging\.(en|dis)able_check_numerics": "call debugging.check_numerics on a tensor",
    r"test\.(TestCase|main)": "use unittest or pytest, with numpy.testing",
    r"keras\.optimizers\.legacy": "use the class of the same name in keras.optimizers",
    r"keras\.optimizers\.LossScaleOptimizer": "layers compute in float32, so no loss is scaled",
    r"keras\.optimizers\.(Adafactor|Adamax|Ftrl|Lamb|Lion|Muon)": (
        "subclass keras.optimizers.Optimizer, and define update_step"
    ),
    r"keras\.applications\.(ConvNeXt|DenseNet|EfficientNetV2|InceptionRes|NASNet|ResNet).*": (
        "save the model in Keras, and open that file with keras.models.load_model"
    ),
}

# For other names, what to do if the name is not merely misspelt, by its namespace.
_GENERAL_WAYS = {
    "keras.activations": "Any function of a tensor can be an activation.",
    "keras.callbacks": "You can subclass Callback.",
    "keras.initializers": "Any function of a shape and a dtype can be an initializer.",
    "keras.layers": "You can subclass Layer.",
    "keras.losses": "Any function of y_true and y_pred can be a loss.",
    "keras.metrics": "You can subclass Metric.",
    "keras.ops": "TensorFlow's functions work in a layer's `call` too.",
    "keras.optimizers": "You can subclass Optimizer.",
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
    namespace = path.rpartition(".")[0]
    general = f" {_GENERAL_WAYS[namespace]}" if namespace in _GENERAL_WAYS else ""
    whole = "Keras" if path.startswith("keras.") else "TensorFlow"
    return AttributeError(
        f"{message}. edgeflow has only a part of {whole}: see docs/from-tensorflow.md."
        f"{nearest}{general}"
    )


def explaining_missing_names(module: str, present: Iterable[str]) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def explain(name: str) -> NoReturn:
        raise missing_name(module, name, present)

    return explain


def explain_missing_names(package: str) -> None:
    """Gives a `__getattr__` to the package, and to the public modules that it has imported."""
    members = vars(sys.modules[package])
    public = members.get("__all__", ())
    members.setdefault("__getattr__", explaining_missing_names(package, public))
    for member in map(members.get, public):
        if isinstance(member, ModuleType) and "__getattr__" not in vars(member):
            explain_missing_names(member.__name__)


class Namespace(SimpleNamespace):
    """A group of names that is too small for a module of its own."""

    __slots__ = ("_path",)

    def __init__(self, path: str = "", /, **members: object) -> None:
        super().__init__(**members)
        self._path = path

    if not TYPE_CHECKING:  # SimpleNamespace's own declaration takes any name

        def __getattr__(self, name: str) -> NoReturn:
            raise missing_name(self._path, name, vars(self))
