"""Where one config means different computations in different versions of Keras."""

from __future__ import annotations

from typing import Any

from edgeflow.keras.models.wiring import DROPS_MASK, INTERSECTS_MASKS

_ALONG_TIME = ("RNN", "SimpleRNN", "GRU", "LSTM", "Bidirectional", "TimeDistributed")
_OPTIMIZERS_OF_KERAS_2 = [f"Custom>{x}" for x in ("SGD", "RMSprop", "Adam", "AdamW", "Adagrad")]
_MERGES = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")


def _update_from_keras_2(stored: dict[str, Any]) -> None:
    kind = stored.get("class_name")
    if kind in _OPTIMIZERS_OF_KERAS_2:
        stored["class_name"] = stored["class_name"].removeprefix("Custom>")
    elif kind in _MERGES:
        stored[INTERSECTS_MASKS] = True
    elif kind == "Sequential" and isinstance(stored["config"], list):
        stored["config"] = {"layers": stored["config"]}
    elif kind == "MeanMetricWrapper" and stored["config"].get("name") in ("accuracy", "acc"):
        stored["config"]["fn"] = "accuracy"  # it guessed the kind, where it had seen no data
    for key in "activation", "recurrent_activation":
        if stored.get(key) == "hard_sigmoid":
            stored[key] = "hard_sigmoid_of_keras_2"


def as_meant(stored: Any, keras_version: str) -> Any:
    """The description, changed so that it gives here what it gave in the Keras that wrote it."""
    if isinstance(stored, list):
        return [as_meant(item, keras_version) for item in stored]
    if not isinstance(stored, dict):
        return stored
    meant = {key: as_meant(item, keras_version) for key, item in stored.items()}
    # Losses need no scaling in float32.
    if str(meant.get("class_name")).startswith("LossScaleOptimizer"):
        return meant["config"]["inner_optimizer"]
    if keras_version.startswith(("1.", "2.")):
        _update_from_keras_2(meant)
    # Every earlier version passes the mask on, as Keras documents.
    if keras_version.startswith("3.16.") and meant.get("class_name") in _ALONG_TIME:
        meant[DROPS_MASK] = True
    return meant
