"""The progress bar. It moves on a terminal; a log gets one line for each epoch."""

from __future__ import annotations

import shutil
import sys
import time
from typing import Any

import numpy as np

from edgeflow.keras.callbacks.base import Callback, Logs
from edgeflow_converter.base.text_tables import one_line

_WIDTH = 20
_SECONDS_BETWEEN_DRAWINGS = 0.1


class ProgressBar(Callback):
    def __init__(self, animated: bool) -> None:
        self._animated = animated and (sys.stdout.isatty() or "ipykernel" in sys.modules)
        self._in_fit = False

    def _start(self, title: str) -> None:
        self._title, self._done, self._drawn_length = title, 0, 0
        self._started = self._drawn_at = time.monotonic()

    def _line(self, logs: Any) -> str:
        total = self.params["steps"]
        values = (f"{one_line(name)} {np.mean(value):.4g}" for name, value in (logs or {}).items())
        count = f"{self._done}/{total or '?'}"
        if self._animated and total:
            filled = min(_WIDTH * self._done // total, _WIDTH)
            count = f"[{'=' * filled}{' ' * (_WIDTH - filled)}] {count}"
        seconds = f"{time.monotonic() - self._started:.1f} s"
        return "  ".join([self._title, count, seconds, *values]).lstrip()

    def _advance(self, batch: int, logs: Any) -> None:
        self._done = batch + 1
        if self._animated and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWINGS:
            # A line that wraps could not be drawn over.
            line = self._line(logs)[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line:<{self._drawn_length}}", end="", flush=True)
            self._drawn_at, self._drawn_length = time.monotonic(), len(line)

    def _finish(self, logs: Any) -> None:
        start = "\r" if self._drawn_length else ""
        print(f"{start}{self._line(logs):<{self._drawn_length}}", flush=True)

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._in_fit = True
        self._start(f"Epoch {epoch + 1}/{self.params['epochs']}")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._advance(batch, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._finish(logs)

    def on_test_begin(self, logs: Logs | None = None) -> None:
        if not self._in_fit:
            self._start("")

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._in_fit:
            self._advance(batch, logs)

    def on_test_end(self, logs: Any = None) -> None:
        if not self._in_fit:
            self._finish(logs)

    def on_predict_begin(self, logs: Logs | None = None) -> None:
        self._start("")

    def on_predict_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._advance(batch, None)

    def on_predict_end(self, logs: Logs | None = None) -> None:
        if self._drawn_length:
            self._finish(None)
