"""The importer of ONNX models."""

from edgeflow_converter.importers.onnx.importer import import_onnx
from edgeflow_converter.importers.onnx.support import supported_operators

__all__ = ["import_onnx", "supported_operators"]
