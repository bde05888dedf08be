"""Train a model, convert it to one compact file, run that, and prove that the two agree."""

import importlib
import sys
from types import ModuleType
from typing import Any

from edgeflow import config, dtypes, errors, ops
from edgeflow.autodiff import GradientTape, UnconnectedGradients, custom_gradient
from edgeflow.config import device, get_logger
from edgeflow.core import (
    Module,
    Tensor,
    TensorShape,
    TensorSpec,
    Variable,
    executing_eagerly,
    function,
    hooks,
    init_scope,
    is_tensor,
    nest,
)
from edgeflow.core.markers import name_scope
from edgeflow.core.missing import Namespace, explain_missing_names, missing_name
from edgeflow.core.tensor_array import TensorArray
from edgeflow.dtypes import (
    DType,
    as_dtype,
    bool,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from edgeflow.ops import *  # noqa: F403
from edgeflow_converter.errors import ConversionError

__version__ = "0.3.0"

newaxis = None
version = Namespace("version", VERSION=__version__)

# What is imported on first use, so that `import edgeflow` stays quick.
_SUBMODULES = (
    "autograph",
    "compat",
    "data",
    "debugging",
    "distribute",
    "hub",
    "keras",
    "lite",
    "quantization",
    "saved_model",
    "summary",
    "test",
    "train",
)
_FROM_KERAS = ("initializers", "losses", "metrics", "optimizers")
_ASSERTIONS = ("Assert", "assert_equal", "assert_greater", "assert_less", "assert_rank")
_INITIALIZERS = tuple(
    f"{kind}_initializer"
    for kind in ("constant", "ones", "random_normal", "random_uniform", "zeros")
)
_HOMES = {
    **dict.fromkeys(_INITIALIZERS, "edgeflow.keras.initializers"),
    **dict.fromkeys(_FROM_KERAS, "edgeflow.keras"),
    **dict.fromkeys(_ASSERTIONS, "edgeflow.debugging"),
    "convert": "edgeflow.conversion",
    "custom_operator": "edgeflow.conversion.operators",
    "verify": "edgeflow.conversion",
    "read_tensors": "edgeflow.conversion",
    "Generator": "edgeflow_runtime",
    "Interpreter": "edgeflow_runtime",
    "Pipeline": "edgeflow_runtime",
}

__all__ = [
    "ConversionError", "GradientTape", "Module", "Tensor", "TensorShape", "TensorSpec",
    "UnconnectedGradients", "Variable", "as_dtype", "bool", "config", "custom_gradient",
    "device", "executing_eagerly", "float16", "float32", "float64", "function", "init_scope",
    "int8", "int16", "int32", "int64", "is_tensor", "name_scope", "nest", "newaxis", "uint8",
    "uint16", "uint32", "uint64", "errors", "get_logger", "TensorArray", "string",
    "DType", "double", "dtypes", "half", "version",
    *ops.__all__, *_SUBMODULES, *_HOMES,
]  # fmt: skip

# So that `from edgeflow.random import normal` works, though that module is in `ops`.
sys.modules.update(
    (f"edgeflow.{name}", module)
    for name in (*ops.__all__, "nest")
    if isinstance(module := globals()[name], ModuleType)
)

hooks.compile_for_xla = lambda recording: importlib.import_module("edgeflow.xla").runner(recording)
hooks.graph_definition = lambda x: importlib.import_module("edgeflow.summary.graphs").definition(x)
hooks.converter_source = lambda x: (
    importlib.import_module("edgeflow.conversion").convertible(x).source
)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"edgeflow.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise missing_name(__name__, name, __all__)


def __dir__() -> list[str]:
    return __all__


explain_missing_names(__name__)
