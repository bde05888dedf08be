"""ONNX models, in and out."""

from edgeflow_converter.onnx.export.model import export_onnx
from edgeflow_converter.onnx.importer import import_onnx
from edgeflow_converter.onnx.support import supported_operators

__all__ = ["export_onnx", "import_onnx", "supported_operators"]
