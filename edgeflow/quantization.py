"""Quantization-aware training: fine-tuning a model under the rounding that int8 will give it."""

from edgeflow.keras.models.quantization_aware import quantize_model

__all__ = ["quantize_model"]
