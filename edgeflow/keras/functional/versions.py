"""Where one config means different computations in different versions of Keras."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from edgeflow.keras.engine.quirks import Quirk
from edgeflow.keras.functional.wiring import OBEYS_TRAINING

_Version = tuple[int, ...]


class _Era(NamedTuple):
    """The layers that have a quirk, from the version `since` up to but not including `until`."""

    quirk: Quirk
    layers: tuple[str, ...]
    since: _Version = (0,)
    until: _Version = (4,)


_ALONG_TIME = ("RNN", "SimpleRNN", "GRU", "LSTM", "Bidirectional", "TimeDistributed")
_MERGES = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")
_ATTENTIONS = ("Attention", "AdditiveAttention")
_ERAS = (
    _Era(Quirk.DROPS_MASK, ("Normalization", "Rescaling", "Identity"), until=(3,)),
    _Era(Quirk.DROPS_MASK, _ALONG_TIME, since=(3, 16), until=(3, 17)),
    _Era(Quirk.DROPS_MASK, (*_MERGES, *_ATTENTIONS), since=(3,), until=(3, 4)),
    _Era(Quirk.INTERSECTS_MASKS, _MERGES, until=(3, 4)),
    _Era(Quirk.SKIPS_MASKED_INPUTS, ("Maximum", "Minimum"), since=(3, 4)),
    _Era(Quirk.CLEARS_INPUT_MASKS, ("MultiHeadAttention",), since=(3, 8)),
    _Era(Quirk.KEEPS_MASKED_WEIGHTS, ("MultiHeadAttention", "Softmax"), until=(3, 10)),
    _Era(Quirk.KEEPS_MASKED_WEIGHTS, _ATTENTIONS, until=(3, 16)),
    _Era(Quirk.PASSES_INNER_MASK, ("TimeDistributed",), until=(3,)),
    _Era(Quirk.TAKES_ANY_BATCH, ("Sequential",)),
    _Era(Quirk.CROPS_CORNER_AT_INFERENCE, ("RandomCrop",), since=(3, 6), until=(3, 8)),
    _Era(Quirk.KEEPS_SIZE_AT_INFERENCE, ("RandomCrop",), since=(3, 8)),
)
# From here on a stored `training` is what the user wrote, and it also holds for the calls after it.
# Before, Keras 3 filled it in by itself, and the model's caller overrode it.
_OBEYS_STORED_TRAINING = (3, 16)
_OPTIMIZERS_OF_KERAS_2 = [f"Custom>{x}" for x in ("SGD", "RMSprop", "Adam", "AdamW", "Adagrad")]


def as_meant(description: dict[str, Any], keras_version: str | None) -> dict[str, Any]:
    """The description, changed so that it gives here what it gave in the Keras that wrote it.

    The version is None where it is not known, and in our own files, which store their quirks.
    """
    numbers = re.findall(r"\d+", keras_version or "")
    version = tuple(map(int, numbers[:2])) if len(numbers) >= 2 else None
    return _updated_object(description, version)


def _updated(stored: object, version: _Version | None) -> object:
    if isinstance(stored, list):
        return [_updated(item, version) for item in stored]
    return _updated_object(stored, version) if isinstance(stored, dict) else stored


def _updated_object(stored: dict[str, Any], version: _Version | None) -> dict[str, Any]:
    meant: dict[str, Any] = {key: _updated(item, version) for key, item in stored.items()}
    kind = meant.get("class_name")
    # Losses need no scaling in float32.
    if str(kind).startswith("LossScaleOptimizer"):
        return dict(meant["config"]["inner_optimizer"])
    if version is None:
        return meant
    for era in _ERAS:
        if kind in era.layers and era.since <= version < era.until:
            meant[era.quirk] = True
    if version < (3,):
        _update_from_keras_2(meant)
    elif version >= _OBEYS_STORED_TRAINING and "input_layers" in meant:
        meant[OBEYS_TRAINING] = True
    return meant


def _update_from_keras_2(stored: dict[str, Any]) -> None:
    kind = stored.get("class_name")
    if kind in _OPTIMIZERS_OF_KERAS_2:
        stored["class_name"] = stored["class_name"].removeprefix("Custom>")
    elif kind == "Sequential" and isinstance(stored["config"], list):
        stored["config"] = {"layers": stored["config"]}
    elif kind == "MeanMetricWrapper" and stored["config"].get("name") in ("accuracy", "acc"):
        stored["config"]["fn"] = "accuracy"  # it guessed the kind, where it had seen no data
    for key in "activation", "recurrent_activation":
        if stored.get(key) == "hard_sigmoid":
            stored[key] = "hard_sigmoid_of_keras_2"
