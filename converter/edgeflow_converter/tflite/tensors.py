"""Reading tensors: their types, their packed or sparse data, and their quantization."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
import tflite

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.tflite.model import Quantization, Tensor
from edgeflow_converter.tflite.options import has_fields_from, names_in

# The newest types, unions and fields, which the `tflite` package's schema lacks.
_TYPE_NAMES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
_BLOCKWISE = 2
_EXTERNAL_BUFFER_FIELD = 10

_PACKED_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}
_DTYPES: dict[str, DType] = {dtype.name.upper(): dtype for dtype in DTYPES} | {
    "INT4": np.dtype(np.int8),
    "INT2": np.dtype(np.int8),
    "UINT4": np.dtype(np.uint8),
    "BFLOAT16": np.dtype(np.float32),
}
# For tensors that the file describes without storing each element.
MOST_IMPLIED_ELEMENTS = 2**30


def integers(vector: Any) -> tuple[int, ...]:
    """The result of a generated `AsNumpy` accessor, which is 0 for an absent vector."""
    return tuple(vector.tolist()) if isinstance(vector, np.ndarray) else ()


def text(string: bytes | None) -> str:
    return (string or b"").decode(errors="replace")


def _elements(raw: Array, type: str, count: int) -> Array:
    dtype = _DTYPES[type]
    bits = _PACKED_BITS.get(type, 16 if type == "BFLOAT16" else 8 * dtype.itemsize)
    needed = -(-count * bits // 8)
    if len(raw) < needed:
        raise ValueError(f"a tensor of {count} elements has only {len(raw)} bytes")
    raw = raw[:needed]
    if type == "BFLOAT16":
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(dtype)
    if bits < 8:  # the first element is in the lowest bits; the shift back extends the sign
        raised = raw[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        return np.asarray(raised.view(dtype) >> (8 - bits)).ravel()[:count]
    return raw != 0 if type == "BOOL" else np.require(raw.view(dtype), requirements="A")


def _sparse_vector(code: int, table: Any) -> Array:
    vector = getattr(tflite, names_in(tflite.SparseIndexVector)[code])()
    vector.Init(table.Bytes, table.Pos)
    return np.array(integers(vector.ValuesAsNumpy()), np.int64)


def _densified(raw: Array, type: str, shape: tuple[int, ...], sparsity: Any) -> Array:
    """Each level of the traversal is dense or compressed. Levels past the rank lie in blocks."""
    if math.prod(shape) > MOST_IMPLIED_ELEMENTS:
        raise ValueError(f"a sparse tensor has the shape {list(shape)}")
    order = integers(sparsity.TraversalOrderAsNumpy())
    coordinates: dict[int, Array] = {}
    count, sizes = 1, {}
    for level, axis in enumerate(order):
        metadata = sparsity.DimMetadata(level)
        if metadata.Format() == tflite.DimensionType.DENSE:
            sizes[axis] = metadata.DenseSize()
            if not 0 <= count * sizes[axis] <= math.prod(shape):
                raise ValueError("a sparse tensor has more elements than its shape")
            parents, places = np.divmod(np.arange(count * sizes[axis]), max(sizes[axis], 1))
        else:
            segments = _sparse_vector(metadata.ArraySegmentsType(), metadata.ArraySegments())
            places = _sparse_vector(metadata.ArrayIndicesType(), metadata.ArrayIndices())
            parents = np.searchsorted(segments, np.arange(len(places)), "right") - 1
        coordinates = {a: known[parents] for a, known in coordinates.items()} | {axis: places}
        count = len(places)
    for inner, axis in enumerate(integers(sparsity.BlockMapAsNumpy()), len(shape)):
        coordinates[axis] = coordinates[axis] * sizes[inner] + coordinates[inner]
    dense = np.zeros(shape, _DTYPES[type])
    dense[tuple(coordinates[axis] for axis in range(len(shape)))] = _elements(raw, type, count)
    return dense


def _quantization(table: Any, tensor: Tensor) -> Quantization | None:
    """Scales on a float tensor, and a lone scale of 0, are left by tools and mean nothing."""
    if table is None or tensor.dtype is None or tensor.dtype.kind not in "iu":
        return None
    if not table.ScaleLength() or (table.ScaleLength() == 1 and table.Scale(0) == 0):
        return None
    scale = table.ScaleAsNumpy().copy()
    if not np.all(np.isfinite(scale) & (scale >= 0)):
        raise ValueError(f'the scale of "{tensor.name}" is not a positive number')
    offsets = np.array(integers(table.ZeroPointAsNumpy()) or [0], tensor.dtype)
    zero_point = np.broadcast_to(offsets, scale.shape).copy()
    if len(scale) == 1:
        return Quantization(scale.reshape(()), zero_point.reshape(()))
    # Old converters give a depthwise layer's bias the axis of its weights.
    return Quantization(
        scale, zero_point, 0 if len(tensor.shape) == 1 else table.QuantizedDimension()
    )


def _blockwise(table: Any, tensor: Tensor, tensors: list[Tensor]) -> Quantization:
    """Blocks along the last axis, whose scales and zero points are tensors of their own."""
    if table.DetailsType() != _BLOCKWISE or has_fields_from(table.Details(), 3):
        raise ConversionError(f'the tensor "{tensor.name}" has an unsupported kind of quantization')
    scales, zero_points, block = (
        table.Details().GetSlot(slot, 0, flatbuffers.number_types.Int32Flags) for slot in (4, 6, 8)
    )
    shape = (*tensor.shape[:-1], -(-tensor.shape[-1] // block))
    scale = np.reshape(np.array(tensors[scales].data, np.float32), shape)
    offsets = np.zeros(shape) if zero_points < 0 else np.array(tensors[zero_points].data, np.int64)
    return Quantization(scale, offsets.reshape(shape).astype(tensor.dtype), len(shape) - 1, block)


def _tensor(table: Any, buffer: Callable[[int], Array]) -> Tensor:
    name = text(table.Name())
    type = (_TYPE_NAMES | names_in(tflite.TensorType)).get(table.Type(), f"type {table.Type()}")
    shape = integers(table.ShapeAsNumpy())
    declared = integers(table.ShapeSignatureAsNumpy()) or shape
    if min(shape, default=0) < -1 or len(declared) != len(shape):
        raise ValueError(f'the tensor "{name}" has the shape {list(shape)}')
    if has_fields_from(table._tab, _EXTERNAL_BUFFER_FIELD):
        raise ConversionError(f'the tensor "{name}" is stored in another file, which is not read')
    raw, data, count = buffer(table.Buffer()), None, math.prod(shape)
    if type in _DTYPES and table.Sparsity() is not None:
        data = _densified(raw, type, shape, table.Sparsity())
    elif type in _DTYPES and (len(raw) or count == 0):
        data = _elements(raw, type, count).reshape(shape)
    elif type == "COMPLEX64" and len(raw):
        data = _elements(raw, "FLOAT32", 2 * count).view(np.complex64).reshape(shape)
    free_shape = tuple(None if size < 0 else size for size in declared)
    tensor = Tensor(
        name, type, _DTYPES.get(type), shape, free_shape, data, None, table.IsVariable()
    )
    return replace(tensor, quantization=_quantization(table.Quantization(), tensor))


def read_tensors(subgraph: Any, buffer: Callable[[int], Array]) -> tuple[Tensor, ...]:
    """A subgraph's tensors. Their data are views of what `buffer` gives, where the types allow."""
    tables = [subgraph.Tensors(index) for index in range(subgraph.TensorsLength())]
    tensors = [_tensor(table, buffer) for table in tables]
    for index, table in enumerate(tables):
        if table.Quantization() and table.Quantization().DetailsType():
            blocks = _blockwise(table.Quantization(), tensors[index], tensors)
            tensors[index] = replace(tensors[index], quantization=blocks)
    return tuple(tensors)
