"""Reading tensors: their types, and their plain, packed or sparse data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.tflite.model import NARROW_BITS, Tensor
from edgeflow_converter.importers.tflite.scales import read_quantization
from edgeflow_converter.importers.tflite.schema import (
    Fields,
    Table,
    classes,
    names_in,
    reading,
    text,
)
from edgeflow_converter.importers.tflite.storage import Storage
from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.types import DTYPES

_DTYPES: dict[str, DType] = {dtype.name.upper(): dtype for dtype in DTYPES} | {
    "INT4": np.dtype(np.int8),
    "INT2": np.dtype(np.int8),
    "UINT4": np.dtype(np.uint8),
    "BFLOAT16": np.dtype(np.float32),
}
# For tensors that the file describes without storing each element.
MOST_IMPLIED_ELEMENTS = 2**30
# Old converters never set has_rank. What a list holds follows from the operators on it.
_IGNORED_FIELDS = ("has_rank", "variant_tensors")


def dtype_of_code(code: int) -> DType:
    """For a type that an option names by the schema's number."""
    return _DTYPES[names_in(classes.TensorType)[code]]


def _elements(raw: Array, type: str, count: int) -> Array:
    dtype = _DTYPES[type]
    bits = NARROW_BITS.get(type, 8 * dtype.itemsize)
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


def _sparse_vector(level: Fields, name: str, owner: str) -> Array:
    with reading(level.union(name, classes.SparseIndexVector), owner) as vector:
        values = np.array(vector["values"], np.int64)
    if np.any(values < 0):
        raise ValueError(f"{owner} has a negative index")
    return values


def _densified(raw: Array, type: str, shape: tuple[int, ...], table: Table, owner: str) -> Array:
    """Each level of the traversal is dense or compressed. Levels past the rank lie in blocks."""
    if math.prod(shape) > MOST_IMPLIED_ELEMENTS:
        raise ValueError(f"a sparse tensor has the shape {list(shape)}")
    with reading(table, owner) as sparsity:
        levels = zip(sparsity["traversal_order"].tolist(), sparsity["dim_metadata"], strict=True)
        blocked_axes = sparsity["block_map"].tolist()
    coordinates: dict[int, Array] = {}
    count, sizes = 1, {}
    for axis, metadata in levels:
        with reading(metadata, owner) as level:
            sizes[axis] = level["dense_size"]
            if names_in(classes.DimensionType)[level["format"]] == "SPARSE_CSR":
                segments = _sparse_vector(level, "array_segments", owner)
                places = _sparse_vector(level, "array_indices", owner)
                parents = np.searchsorted(segments, np.arange(len(places)), "right") - 1
            elif 0 <= count * sizes[axis] <= math.prod(shape):
                parents, places = np.divmod(np.arange(count * sizes[axis]), max(sizes[axis], 1))
            else:
                raise ValueError("a sparse tensor has more elements than its shape")
        coordinates = {a: known[parents] for a, known in coordinates.items()} | {axis: places}
        count = len(places)
    for inner, axis in enumerate(blocked_axes, len(shape)):
        coordinates[axis] = coordinates[axis] * sizes[inner] + coordinates[inner]
    dense = np.zeros(shape, _DTYPES[type])
    dense[tuple(coordinates[axis] for axis in range(len(shape)))] = _elements(raw, type, count)
    return dense


def _data(raw: Array, type: str, shape: tuple[int, ...]) -> Array | None:
    count = math.prod(shape)
    if type in _DTYPES and (len(raw) or count == 0):
        return _elements(raw, type, count).reshape(shape)
    if type == "COMPLEX64" and len(raw):
        return _elements(raw, "FLOAT32", 2 * count).view(np.complex64).reshape(shape)
    return None


def _tensor(table: Table, storage: Storage) -> tuple[Tensor, Table | None]:
    """The tensor without its quantization, and the table of that."""
    owner = f'the tensor "{text(table.Name())}"'
    with reading(table, owner, ignoring=_IGNORED_FIELDS) as fields:
        name, code, is_variable = text(fields["name"]), fields["type"], fields["is_variable"]
        shape = tuple(fields["shape"].tolist())
        declared = tuple(fields["shape_signature"].tolist()) or shape
        sparsity, quantization = fields["sparsity"], fields["quantization"]
        raw = storage.buffer(fields["buffer"])
        if identifier := fields.get("external_buffer", 0):
            raw = storage.external_buffer(identifier, owner)
    if min(shape, default=0) < -1 or len(declared) != len(shape):
        raise ValueError(f"{owner} has the shape {list(shape)}")
    if is_variable and raw.any():
        raise ConversionError(f"{owner} is a variable with stored values, which is not supported")
    type = names_in(classes.TensorType).get(code, f"type {code}")
    if sparsity is not None and type in _DTYPES:
        data: Array | None = _densified(raw, type, shape, sparsity, owner)
    elif sparsity is not None:
        raise ConversionError(f"{owner} is sparse and {type}, which is not supported")
    else:
        data = _data(raw, type, shape)
    free_shape = tuple(None if size < 0 else size for size in declared)
    tensor = Tensor(name, type, _DTYPES.get(type), shape, free_shape, data, None, is_variable)
    return tensor, quantization


def read_tensors(tables: Sequence[Table], storage: Storage) -> tuple[Tensor, ...]:
    """A subgraph's tensors. Their data are views of the storage, where the types allow."""
    read = [_tensor(table, storage) for table in tables]
    plain = [tensor for tensor, _ in read]  # the scales of blocks are tensors among these
    return tuple(
        replace(tensor, quantization=read_quantization(table, tensor, plain))
        for tensor, table in read
    )
