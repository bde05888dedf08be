"""The graph that importers make, passes rewrite and the writer stores."""

from edgeflow_converter.ir.dims import Dim, Shape, Symbol
from edgeflow_converter.ir.evaluate import constant_of, evaluate
from edgeflow_converter.ir.graph import DEFAULT_SIGNATURE, Graph, Port, Program, State
from edgeflow_converter.ir.operand import Operand
from edgeflow_converter.ir.primitive import Primitive
from edgeflow_converter.ir.types import Array, DType, TensorType
from edgeflow_converter.ir.value import Label, Node, Value, constant, layer, parameter

__all__ = [
    "DEFAULT_SIGNATURE", "Array", "DType", "Dim", "Graph", "Label", "Node", "Operand", "Port",
    "Primitive", "Program", "Shape", "State", "Symbol", "TensorType", "Value", "constant",
    "constant_of", "evaluate", "layer", "parameter",
]  # fmt: skip
