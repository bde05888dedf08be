"""The importer of TensorFlow Lite (LiteRT) files."""

from edgeflow_converter.importers.tflite.importer import import_tflite, supported_operators

__all__ = ["import_tflite", "supported_operators"]
