"""The names of `keras.config` that have a meaning here."""

from edgeflow.keras.backend import backend, epsilon, floatx, image_data_format

__all__ = ["backend", "disable_traceback_filtering", "epsilon", "floatx", "image_data_format"]


def disable_traceback_filtering() -> None:
    """Does nothing, since no traceback is ever filtered."""
