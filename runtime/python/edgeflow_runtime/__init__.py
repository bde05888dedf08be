"""Runs .eflow models. It needs only NumPy."""

from edgeflow_runtime._native import instruction_set, usable_cores, version
from edgeflow_runtime.errors import Cancelled, Error, InputError, ModelError, OutOfMemory
from edgeflow_runtime.generator import Generator, Reply
from edgeflow_runtime.interpreter import Interpreter
from edgeflow_runtime.model import Model
from edgeflow_runtime.pipeline import Pipeline
from edgeflow_runtime.specs import NodeTime, Signature, Spec

__version__ = version()
__all__ = [
    "Cancelled", "Error", "Generator", "InputError", "Interpreter", "Model", "ModelError",
    "NodeTime", "OutOfMemory", "Pipeline", "Reply", "Signature", "Spec", "instruction_set",
    "usable_cores",
]  # fmt: skip
