"""Making a model smaller and faster with narrower numbers. docs/quantization.md has the methods."""

from edgeflow_converter.quantization.calibration import Samples, recorded
from edgeflow_converter.quantization.pipeline import Recipe, quantize_program
from edgeflow_converter.quantization.placement import PortTypes

__all__ = ["PortTypes", "Recipe", "Samples", "quantize_program", "recorded"]
