"""A served model: a private copy of its file, which is loaded again when the file changes."""

from __future__ import annotations

import logging
import os
import threading
import time
from collections import Counter
from pathlib import Path

from edgeflow.serving.embedders import Embedders, embedding_size
from edgeflow.serving.generators import Generators
from edgeflow.serving.limits import Limits, Refusal
from edgeflow_converter.base.files_in_use import open_replaceable
from edgeflow_converter.base.text_tables import one_line
from edgeflow_runtime import Error, Interpreter, Model, ModelError, Signature

_log = logging.getLogger(__name__)
TENSORFLOW_DEFAULT = "serving_default"


class Version:
    """One state of the file. It lives for as long as a request that began with it."""

    def __init__(self, path: Path, number: int, limits: Limits) -> None:
        self.number = str(number)
        self.loaded_at = int(time.time())
        self._limits = limits
        try:
            # Bytes and not a mapping, which would kill the process if the file were overwritten.
            with open_replaceable(path) as file:
                self._model = Model(file.read())
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None
        self.generators = Generators(self._model, limits) if self._model.generates_text else None
        size = embedding_size(self._model)
        self.embedders = Embedders(self._model, size, limits) if size else None
        self.idle = [] if self.generators else [self.new_interpreter()]
        self.signatures: dict[str, Signature] = self._model.signatures

    @property
    def has_openai_route(self) -> bool:
        return bool(self.generators or self.embedders)

    def new_interpreter(self) -> Interpreter:
        return Interpreter(self._model, self._limits.threads, max_memory=self._limits.memory_bytes)

    def interpreter(self) -> Interpreter:
        """For one worker alone, which appends it to `idle` when done."""
        try:
            return self.idle.pop()
        except IndexError:
            return self.new_interpreter()

    def signature_name(self, name: object) -> str:
        if isinstance(name, str) and name in self.signatures:
            return name
        if name in (None, "", TENSORFLOW_DEFAULT):
            return next(iter(self.signatures))
        raise Refusal(f'there is no signature "{name}"; there are {", ".join(self.signatures)}')


class ServedModel:
    def __init__(self, name: str, path: Path, limits: Limits) -> None:
        self.name, self._path, self._limits = name, path, limits
        self.reloads: Counter[str] = Counter(ok=0, failed=0)
        self._stamp = self._current_stamp()
        self.version = Version(path, 1, limits)
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name=f"watch {name}", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()

    def _current_stamp(self) -> tuple[int, ...]:
        status = os.stat(self._path)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _watch(self) -> None:
        while not self._closed.wait(self._limits.reload_interval):
            try:
                stamp = self._current_stamp()
            except OSError:  # removed, perhaps to be replaced
                continue
            if stamp != self._stamp:
                self._stamp = stamp
                self._reload()

    def _reload(self) -> None:
        """A half-written file fails its checksum, and is tried again when it next changes."""
        try:
            self.version = Version(self._path, int(self.version.number) + 1, self._limits)
        except (Error, OSError, MemoryError) as error:
            self.reloads["failed"] += 1
            _log.warning(one_line(f"{self.name} stays at version {self.version.number}: {error}"))
        else:
            self.reloads["ok"] += 1
            _log.info("%s is now at version %s", one_line(self.name), self.version.number)
