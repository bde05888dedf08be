"""Activations that are quantized as they arrive."""

from __future__ import annotations

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import AnyOperand
from edgeflow_converter.primitives import Scope

__all__ = ["Scope", "dynamically_rounded"]


def dynamically_rounded(x: AnyOperand, scope: Scope, block: int = 0) -> AnyOperand:
    """x as the integers of `quantize_dynamically` hold it. For ROWS, its last axis is fixed."""
    quantized = p.quantize_dynamically(x, scope=scope, block=block)
    if scope in (Scope.TENSOR, Scope.IMAGES):
        return p.dequantize(*quantized)
    return p.dequantize(*quantized, axis=x.ndim - 1, block=block or x.shape[-1])
