"""Quantizing a language model a matrix at a time, before it becomes a graph."""

from edgeflow_converter.quantization.language.modes import quantized_language_model

__all__ = ["quantized_language_model"]
