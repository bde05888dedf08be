"""New models with the layers of others, and with new weights."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from edgeflow.keras.engine.configuration import custom_object_scope, is_builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.functional.versions import as_meant
from edgeflow.keras.functional.wiring import describe_layer, make_layer


def model_from_json(json_string: str, custom_objects: Mapping[str, Any] | None = None) -> Layer:
    """From what `to_json` gave, here or in Keras. As with `load_model`, no code is run."""
    stored = json.loads(json_string)
    if not isinstance(stored, dict) or not {"class_name", "config"} <= stored.keys():
        raise ValueError("this JSON does not describe a model")
    with custom_object_scope(custom_objects):
        return make_layer(as_meant(stored, stored.get("keras_version")))


def clone_model(model: Layer) -> Layer:
    used = (x for layer in model._all_layers() for x in (type(layer), *vars(layer).values()))
    users = {x.__name__: x for x in used if hasattr(x, "__name__") and not is_builtin(x)}
    with custom_object_scope(users):
        return make_layer(describe_layer(model))
