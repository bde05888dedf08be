"""Inputs with defaults. The file holds each as a state that no run changes."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from edgeflow_runtime import _native
from edgeflow_runtime.arguments import as_port_array
from edgeflow_runtime.model import Model
from edgeflow_runtime.specs import Signature

# The entry of the metadata that lists those states' names, in JSON.
METADATA_KEY = "optional_inputs"


def optional_input_names(model: Model, signature: Signature) -> tuple[str, ...]:
    if METADATA_KEY not in model.metadata:
        return ()
    try:
        listed = json.loads(model.metadata[METADATA_KEY])
        return tuple(spec.name for spec in signature.states if spec.name in listed)
    except (ValueError, TypeError, RecursionError):
        # An older file may have a source's own entry under this key.
        return ()


class OptionalInputs:
    """Sets those states for one run, while other threads' runs wait."""

    def __init__(self, model: Model, interpreter: _native.Interpreter) -> None:
        self._states = {spec.name: (index, spec) for index, spec in enumerate(model.states)}
        self._interpreter = interpreter
        # One for each process, since a fork may copy a lock that another thread holds.
        self._locks: dict[int, threading.RLock] = {}

    @contextmanager
    def fed(self, values: Mapping[str, Any]) -> Iterator[None]:
        arrays = {}
        for name, value in values.items():
            index, spec = self._states[name]
            arrays[index] = as_port_array(value, spec)
        with self._locks.setdefault(os.getpid(), threading.RLock()):
            before = {index: self._interpreter.get_state(index) for index in arrays}
            try:
                for index, array in arrays.items():
                    self._interpreter.set_state(index, array, False)
                yield
            finally:
                for index, array in before.items():
                    self._interpreter.set_state(index, array, False)
