"""The graph that importers make, passes rewrite and the writer stores."""

from edgeflow_converter.ir.dims import Dim, Shape, Symbol
from edgeflow_converter.ir.evaluate import constant_of, evaluate
from edgeflow_converter.ir.facts import IntegerForm, Kind
from edgeflow_converter.ir.graph import DEFAULT_SIGNATURE, Graph, Port, Program, State
from edgeflow_converter.ir.operand import AnyOperand, Operand
from edgeflow_converter.ir.primitive import MultiResult, Primitive
from edgeflow_converter.ir.task import TextTables
from edgeflow_converter.ir.types import Array, DType, TensorType
from edgeflow_converter.ir.value import Label, Node, Value, constant, layer, parameter

__all__ = [
    "DEFAULT_SIGNATURE", "AnyOperand", "Array", "DType", "Dim", "Graph", "IntegerForm", "Kind",
    "Label", "MultiResult", "Node", "Operand", "Port", "Primitive", "Program", "Shape", "State",
    "Symbol", "TensorType", "TextTables", "Value", "constant", "constant_of", "evaluate", "layer",
    "parameter",
]  # fmt: skip
