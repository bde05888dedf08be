"""Keras itself as the reference for a Keras file, where the user has it installed."""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
    with _Worker.started(package, path) as worker:
        version = str(worker.reply())
        if _depends_on_version(description, written_by, version):
            raise KerasUnavailable(
                f"Keras {version} computes this model otherwise than Keras {written_by}, "
                "which saved it"
            )
        structure = model._exported_inputs()
        placeholders = named_leaves(structure, "input")

        def run(signature: str, feeds: Arrays) -> Arrays:
            arrays = {placeholder: feeds[name] for name, placeholder in placeholders.items()}
            outputs = worker.ask(symbolic.substituted(structure, arrays))
            return {name: np.asarray(y) for name, y in model._named_outputs(outputs).items()}

        def reset() -> None:
            worker.ask(None)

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


class _Worker:
    """The other end of keras_worker.py."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    @classmethod
    @contextmanager
    def started(cls, package: str, path: Path) -> Iterator[_Worker]:
        backend = next((name for name in _BACKENDS if find_spec(name)), _BACKENDS[0])
        # On the CPU, since accelerators multiply with fewer bits.
        on_cpu = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "KERAS_TORCH_DEVICE": "cpu"}
        environment = {"KERAS_BACKEND": backend, **os.environ, **on_cpu}
        with tempfile.TemporaryDirectory() as folder:
            # Keras tells the format by the name.
            copy = Path(folder, "model.keras" if zipfile.is_zipfile(path) else "model.h5")
            shutil.copyfile(path, copy)
            script = Path(__file__).with_name("keras_worker.py")
            process = subprocess.Popen(
                [sys.executable, "-P", script, package, copy],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=environment,
            )
            with process:
                try:
                    yield cls(process)
                finally:
                    process.kill()

    def ask(self, request: object) -> object:
        pickle.dump(request, self._requests)
        self._requests.flush()
        return self.reply()

    def reply(self) -> object:
        try:
            succeeded, result = pickle.load(self._replies)
        except EOFError:
            raise KerasUnavailable("Keras stopped without an answer") from None
        if not succeeded:
            raise KerasUnavailable(f"Keras cannot run the file ({first_line(Exception(result))})")
        return result
