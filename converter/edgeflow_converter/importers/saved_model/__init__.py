"""TensorFlow's SavedModels. TensorFlow itself lowers one to TFLite, which is then imported."""

from edgeflow_converter.importers.saved_model.importer import import_saved_model, tensorflow_engine

__all__ = ["import_saved_model", "tensorflow_engine"]
