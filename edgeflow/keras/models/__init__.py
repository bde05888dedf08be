"""Models: sequential, functional and subclassed."""

from edgeflow.keras.models import quantization_aware  # noqa: F401 (so that files can name it)
from edgeflow.keras.models.copying import clone_model, model_from_json
from edgeflow.keras.models.model import Model
from edgeflow.keras.models.sequential import Sequential
from edgeflow.keras.saving import load_model, save_model

__all__ = ["Model", "Sequential", "clone_model", "load_model", "model_from_json", "save_model"]
