"""The older home of the layers that prepare data."""

from edgeflow.keras.layers.augmentation import (
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomRotation,
    RandomTranslation,
    RandomZoom,
)
from edgeflow.keras.layers.preprocessing import CenterCrop, Normalization, Rescaling, Resizing
from edgeflow.keras.layers.text.encoding import CategoryEncoding
from edgeflow.keras.layers.text.lookup import IntegerLookup, StringLookup
from edgeflow.keras.layers.text.vectorization import TextVectorization

__all__ = [
    "CategoryEncoding", "CenterCrop", "IntegerLookup", "Normalization", "RandomContrast",
    "RandomCrop", "RandomFlip", "RandomRotation", "RandomTranslation", "RandomZoom", "Rescaling",
    "Resizing", "StringLookup", "TextVectorization",
]  # fmt: skip
