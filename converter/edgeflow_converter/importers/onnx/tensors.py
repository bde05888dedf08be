"""ONNX's element types and stored tensors as NumPy's. External data is mapped, not read."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from onnx import SparseTensorProto, TensorProto, helper, numpy_helper

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.weight_files import WeightFiles
from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.types import DTYPES, FLOAT32

_PLAIN: dict[int, DType] = {helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in DTYPES}


def type_name(code: int) -> str:
    known = code in TensorProto.DataType.values()
    return TensorProto.DataType.Name(code).lower() if known else f"number {code}"


def plain_dtype(code: int) -> DType:
    if code not in _PLAIN:
        raise ConversionError(f"tensors of the type {type_name(code)} are not supported")
    return _PLAIN[code]


def carrier_dtype(code: int) -> DType:
    """The type itself, or for a narrow one the plain type that holds each of its values."""
    name = type_name(code)
    if name in ("int4", "int2", "uint4", "uint2"):
        return np.dtype(name[:-1] + "8")
    return FLOAT32 if name.startswith(("bfloat", "float8", "float4")) else plain_dtype(code)


class TensorReader:
    """Reads the tensors of the model at `path`, which is None for a model in memory."""

    def __init__(self, path: Path | None) -> None:
        self._weight_files = WeightFiles(path)

    def dense(self, tensor: TensorProto) -> Array:
        try:
            dtype = carrier_dtype(tensor.data_type)
            if min(tensor.dims, default=0) < 0:
                raise ValueError(f"{list(tensor.dims)} is not a shape")
            external = tensor.data_location == TensorProto.EXTERNAL
            array = self._external(tensor) if external else numpy_helper.to_array(tensor)
        except (ValueError, ConversionError) as error:
            raise ConversionError(f'the tensor "{tensor.name}" cannot be read: {error}') from None
        return array.astype(dtype, copy=False)

    def sparse(self, tensor: SparseTensorProto) -> Array:
        values, places = self.dense(tensor.values), self.dense(tensor.indices)
        array = np.zeros(tuple(tensor.dims), values.dtype)
        (array.reshape(-1) if places.ndim == 1 else array)[*np.atleast_2d(places.T)] = values
        return array

    def _external(self, tensor: TensorProto) -> Array:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, start = entries.get("location", ""), int(entries.get("offset", 0))
        data, dtype = self._weight_files.mapped(location), _PLAIN.get(tensor.data_type)
        needed = math.prod(tensor.dims) * dtype.itemsize if dtype else len(data) - start
        length = int(entries.get("length", needed))
        if not 0 <= start <= start + length <= len(data):
            raise ValueError(f'"{location}" is cut short: it has {len(data)} bytes')
        part = data[start : start + length]
        if dtype:
            return part.view(dtype).reshape(tuple(tensor.dims))
        inline = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=part.tobytes())
        return numpy_helper.to_array(inline)
