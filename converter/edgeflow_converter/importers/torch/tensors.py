"""PyTorch's tensors and types as NumPy's. Floats of under 32 bits are computed in float32."""

from __future__ import annotations

import numpy as np
import torch

from edgeflow_converter.compose import arrays
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Array, DType, Value, constant
from edgeflow_converter.ir.types import DTYPES

_NUMPY_TYPES: dict[torch.dtype, DType] = {getattr(torch, dtype.name): dtype for dtype in DTYPES}
TORCH_TYPES = {dtype: torch_type for torch_type, dtype in _NUMPY_TYPES.items()}
NARROW_FLOATS = (torch.float16, torch.bfloat16)


def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in NARROW_FLOATS else dtype


def stored_dtype(dtype: torch.dtype) -> DType:
    """The type of a port or a weight. NumPy has no bfloat16, so that is float32."""
    stored = _NUMPY_TYPES.get(torch.float32 if dtype == torch.bfloat16 else dtype)
    if stored is None:
        raise ConversionError(f"tensors of type {dtype} are not supported")
    return stored


def computed_dtype(dtype: torch.dtype) -> DType:
    """The type of a value inside the graph, or of each part of a complex one."""
    return stored_dtype(widened(dtype.to_real()))


def array_of(tensor: torch.Tensor) -> Array:
    """It may share the tensor's memory."""
    if tensor.is_meta:
        raise ConversionError("it is on the meta device, so it has no values. Load the weights")
    if tensor.layout != torch.strided:
        raise ConversionError(f"tensors with the layout {tensor.layout} are not supported")
    return tensor.detach().to(TORCH_TYPES[stored_dtype(tensor.dtype)]).numpy(force=True)


def computed(x: Value) -> Value:
    """A port or a weight in the type that the graph computes in."""
    return arrays.cast(x, np.float32) if x.dtype == np.float16 else x


def weight_of(tensor: torch.Tensor) -> Value:
    return computed(constant(array_of(tensor)))
