"""Keras itself as the reference for a Keras file, where the user has it installed."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from edgeflow.conversion.keras_safety import hazard, stored_objects
from edgeflow.keras.engine import symbolic
from edgeflow.keras.functional.network import named_leaves
from edgeflow.keras.functional.versions import as_meant
from edgeflow.keras.models import Model
from edgeflow.keras.saving import container
from edgeflow_converter.importers.engine import Arrays, Engine, first_line
from edgeflow_converter.importers.worker import Worker, WorkerError

_BACKENDS = ("tensorflow", "jax", "torch")


class KerasUnavailable(Exception):
    """Keras cannot be the reference for this file. The message says why."""


@contextmanager
def keras_engine(path: Path, model: Model) -> Iterator[Engine]:
    """`model` is our own reading of the file, which gives the inputs and outputs their names."""
    with container.opened(path) as contents:
        description, written_by = contents.description or {}, contents.keras_version
    is_keras_2 = (written_by or "").startswith("2.")
    package = "tf_keras" if is_keras_2 and find_spec("tf_keras") else "keras"
    if not find_spec(package):
        raise KerasUnavailable("Keras is not installed (pip install keras, and a back end)")
    if reason := hazard(path, description):
        raise KerasUnavailable(f"the file is not handed to Keras, since {reason}")
    with _started(package, path) as worker:
        version = str(_answer(worker))
        if _depends_on_version(description, written_by, version):
            raise KerasUnavailable(
                f"Keras {version} computes this model otherwise than Keras {written_by}, "
                "which saved it"
            )
        structure = model._exported_inputs()
        placeholders = named_leaves(structure, "input")

        def run(signature: str, feeds: Arrays) -> Arrays:
            arrays = {placeholder: feeds[name] for name, placeholder in placeholders.items()}
            outputs = _answer(worker, symbolic.substituted(structure, arrays))
            return {name: np.asarray(y) for name, y in model._named_outputs(outputs).items()}

        def reset() -> None:
            _answer(worker, None)

        yield Engine(f"Keras {version}", run, reset=reset)


def _depends_on_version(description: dict[str, Any], written_by: str | None, version: str) -> bool:
    """Versions of Keras disagree on masks, on a stored `training` and on the hard sigmoid."""

    def is_disputed(stored: Mapping[str, Any]) -> bool:
        keys = ("mask_zero", "mask", "attention_mask", "training")
        values = ("Masking", "hard_sigmoid")
        return any(map(stored.get, keys)) or any(item in values for item in stored.values())

    if written_by is None or not any(map(is_disputed, stored_objects(description))):
        return False
    return bool(as_meant(description, written_by) != as_meant(description, version))


@contextmanager
def _started(package: str, path: Path) -> Iterator[Worker]:
    backend = next((name for name in _BACKENDS if find_spec(name)), _BACKENDS[0])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # Keras tells the format by the name.
        copy = Path(folder, "model.keras" if zipfile.is_zipfile(path) else "model.h5")
        shutil.copyfile(path, copy)
        script = Path(__file__).with_name("keras_worker.py")
        with closing(
            Worker(script, package, copy, environment={"KERAS_BACKEND": backend})
        ) as worker:
            yield worker


def _answer(worker: Worker, *request: object) -> object:
    """The answer to the request, or without one the first that Keras gives."""
    try:
        return worker.ask(*request) if request else worker.reply()
    except WorkerError as error:
        raise KerasUnavailable(f"Keras cannot run the file ({first_line(error)})") from None
