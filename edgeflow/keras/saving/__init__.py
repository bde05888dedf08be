"""Models and weights in the .keras and .h5 formats."""

from edgeflow.keras.engine.configuration import (
    custom_object_scope,
    get_custom_objects,
    register_keras_serializable,
)
from edgeflow.keras.engine.configuration import deserialize as deserialize_keras_object
from edgeflow.keras.engine.configuration import serialize as serialize_keras_object
from edgeflow.keras.saving.reading import load_model, load_weights
from edgeflow.keras.saving.writing import save_model, save_weights

__all__ = [
    "custom_object_scope", "deserialize_keras_object", "get_custom_objects", "load_model",
    "load_weights", "register_keras_serializable", "save_model", "save_weights",
    "serialize_keras_object",
]  # fmt: skip
