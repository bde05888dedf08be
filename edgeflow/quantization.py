"""Quantization-aware training: fine-tuning a model under the rounding that int8 will give it."""

from edgeflow.core.missing import explain_missing_names
from edgeflow.keras.models.quantization_aware import quantize_model

__all__ = ["quantize_model"]

explain_missing_names(__name__)
