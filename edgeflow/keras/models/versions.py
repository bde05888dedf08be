"""Where one config means different computations in different versions of Keras."""

from __future__ import annotations

from typing import Any

from edgeflow.keras.models.wiring import DROPS_MASK, INTERSECTS_MASKS

_ALONG_TIME = ("RNN", "SimpleRNN", "GRU", "LSTM", "Bidirectional", "TimeDistributed")
_MERGES = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")


def as_meant(stored: Any, keras_version: str) -> Any:
    """The description, changed so that it gives here what it gave in the Keras that wrote it."""
    if isinstance(stored, list):
        return [as_meant(item, keras_version) for item in stored]
    if not isinstance(stored, dict):
        return stored
    meant = {key: as_meant(item, keras_version) for key, item in stored.items()}
    if keras_version.startswith(("1.", "2.")):
        for key in "activation", "recurrent_activation":
            if meant.get(key) == "hard_sigmoid":
                meant[key] = "hard_sigmoid_of_keras_2"
        if meant.get("class_name") in _MERGES:
            meant[INTERSECTS_MASKS] = True
    # Every earlier version passes the mask on, as Keras documents.
    if keras_version.startswith("3.16.") and meant.get("class_name") in _ALONG_TIME:
        meant[DROPS_MASK] = True
    return meant
