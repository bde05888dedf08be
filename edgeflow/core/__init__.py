"""Tensors, variables and tracing."""

from edgeflow.core import nest
from edgeflow.core.control import scan
from edgeflow.core.frames import executing_eagerly, init_scope, is_tracing
from edgeflow.core.function import ConcreteFunction, Function, function
from edgeflow.core.markers import mark, observing, stop_gradient
from edgeflow.core.module import Module
from edgeflow.core.shapes import TensorShape, TensorSpec, as_dtype
from edgeflow.core.strings import is_tensor
from edgeflow.core.tensor import Tensor, constant, convert_to_tensor
from edgeflow.core.tracing import infer_specs, trace_program
from edgeflow.core.variable import Variable

__all__ = [
    "ConcreteFunction", "Function", "Module", "Tensor", "TensorShape", "TensorSpec", "Variable",
    "as_dtype", "constant", "convert_to_tensor", "executing_eagerly", "function", "infer_specs",
    "init_scope", "is_tensor", "is_tracing", "mark", "nest", "observing", "scan", "stop_gradient",
    "trace_program",
]  # fmt: skip
