"""The older name of `pad_sequences`."""

from edgeflow.keras.utils import pad_sequences

__all__ = ["pad_sequences"]
