"""ONNX models, in and out."""

from edgeflow_converter.onnx.importer import import_onnx

__all__ = ["import_onnx"]
