"""Keras 3's layers, models and training loop, on edgeflow's runtime."""

import importlib
from types import ModuleType

from edgeflow import __version__ as __version__
from edgeflow.core.missing import explain_missing_names, missing_name
from edgeflow.keras import (
    activations,
    backend,
    callbacks,
    config,
    constraints,
    export,
    initializers,
    layers,
    losses,
    metrics,
    models,
    ops,
    optimizers,
    random,
    regularizers,
    saving,
    utils,
)
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.engine.tracking import Weight as Variable
from edgeflow.keras.layers import Input, Layer
from edgeflow.keras.losses import Loss
from edgeflow.keras.metrics import Metric
from edgeflow.keras.models import Model, Sequential
from edgeflow.keras.optimizers import Optimizer

# What is imported on first use.
_SUBMODULES = ("applications", "datasets", "preprocessing")

__all__ = [
    "Input", "KerasTensor", "Layer", "Loss", "Metric", "Model", "Optimizer", "Sequential",
    "Variable", "activations", "backend", "callbacks", "config", "constraints", "export",
    "initializers", "layers", "losses", "metrics", "models", "ops", "optimizers", "random",
    "regularizers", "saving", "utils", *_SUBMODULES,
]  # fmt: skip


def __getattr__(name: str) -> ModuleType:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise missing_name(__name__, name, __all__)


explain_missing_names(__name__)
