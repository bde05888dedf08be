"""`tf.dtypes`: the types of a tensor's elements."""

from edgeflow.core.element_types import DType
from edgeflow.core.types import DTypeLike
from edgeflow.ops import cast

__all__ = [
    "DType", "as_dtype", "bool", "cast", "double", "float16", "float32", "float64", "half", "int8",
    "int16", "int32", "int64", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip

float16, float32, float64 = map(DType, ("float16", "float32", "float64"))
half, double = float16, float64
int8, int16, int32, int64 = map(DType, ("int8", "int16", "int32", "int64"))
uint8, uint16, uint32, uint64 = map(DType, ("uint8", "uint16", "uint32", "uint64"))
bool = DType("bool")
string = DType("string")


def as_dtype(type_value: DTypeLike) -> DType:
    return DType(type_value)
