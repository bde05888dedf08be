"""Models: sequential, functional and subclassed."""

from edgeflow.keras.models import quantization_aware  # noqa: F401 (so that files can name it)
from edgeflow.keras.models.model import Model
from edgeflow.keras.models.sequential import Sequential
from edgeflow.keras.saving import load_model, save_model

__all__ = ["Model", "Sequential", "load_model", "save_model"]
