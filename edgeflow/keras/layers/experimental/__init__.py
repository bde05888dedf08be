"""Where some layers were before TensorFlow 2.6."""

from edgeflow.keras.layers.experimental import preprocessing

__all__ = ["preprocessing"]
