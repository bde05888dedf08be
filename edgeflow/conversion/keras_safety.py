"""Whether a Keras file may be handed to Keras, which imports and calls what a file names.

Its `safe_mode` has had holes, such as stored functions of Keras's own that download files. So a
file is passed on only if everything that it names, anywhere, is something that we would load too.
"""

from __future__ import annotations

import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from edgeflow.keras.engine.configuration import is_builtin_name
from edgeflow.keras.engine.operation import OPERATIONS
from edgeflow.keras.functional import tensorflow_functions
from edgeflow.keras.saving import container

_PACKAGES = ("keras", "tf_keras", "tensorflow", "builtins")
_PLAIN_DATA = (
    *("__tuple__", "__numpy__", "__tensor__", "__slice__", "__ellipsis__", "__keras_tensor__"),
    *("DTypePolicy", "FloatDTypePolicy", "Policy", "TensorShape", "Functional", "Model"),
)


def stored_objects(description: object) -> Iterator[Mapping[str, Any]]:
    """Every dict in a model's description, at any depth."""
    pending = [description]
    while pending:
        item = pending.pop()
        if isinstance(item, Mapping):
            yield item
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)


def hazard(path: Path, description: Mapping[str, Any]) -> str | None:
    """What makes the file unsafe to open with Keras, if anything."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            extra = set(archive.namelist()) - {
                container.CONFIG,
                container.METADATA,
                container.WEIGHTS,
            }
        if extra:
            return f'it also holds "{min(extra)}"'
    # Keras is told not to compile, so it never reads the outermost model's optimizer and loss.
    model = {key: item for key, item in description.items() if key != "compile_config"}
    for stored in stored_objects(model):
        if ("class_name" in stored or "module" in stored) and (name := _unknown_name(stored)):
            return f'it names "{name}"'
    return None


def _unknown_name(stored: Mapping[str, Any]) -> str | None:
    kind, config = str(stored.get("class_name")), stored.get("config")
    name = str(config) if kind == "function" else kind
    module = str(stored.get("module") or "keras")
    if module.partition(".")[0] not in _PACKAGES or (module == "builtins" and kind != "function"):
        return f"{module}.{name}"
    if (registered := stored.get("registered_name")) not in (None, kind, name):
        return str(registered)
    if kind in tensorflow_functions.KINDS:
        function = str(config.get("function")) if isinstance(config, Mapping) else kind
        return None if tensorflow_functions.is_supported(function) else function
    is_known = name in _PLAIN_DATA or name in OPERATIONS or is_builtin_name(name)
    return None if is_known and name != "Lambda" else name
