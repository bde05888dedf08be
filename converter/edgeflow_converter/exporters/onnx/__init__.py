"""Writing a program as an ONNX model."""

from edgeflow_converter.exporters.onnx.model import export_onnx

__all__ = ["export_onnx"]
