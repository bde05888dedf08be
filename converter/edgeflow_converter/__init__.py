"""From a trained model to a .eflow file, and the check that the two agree."""

from edgeflow_converter.conversion import convert
from edgeflow_converter.errors import ConversionError

__all__ = ["ConversionError", "convert"]
