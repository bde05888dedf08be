"""The callback that stores a model as it trains."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgeflow.keras.callbacks.base import Logs
from edgeflow.keras.callbacks.steering import Monitoring
from edgeflow_runtime.paths import require_local


def require_frequency(save_freq: str | int) -> None:
    if save_freq != "epoch" and not (isinstance(save_freq, int) and save_freq > 0):
        raise ValueError(f'save_freq is "epoch" or a number of batches, not {save_freq!r}')


def _require_fitting_name(path: str, *, weights_only: bool) -> None:
    """A fault in the name should not wait for the end of an epoch."""
    if weights_only and path.endswith(".keras"):
        raise ValueError(f"the path of weights alone must end in .weights.h5, not .keras: {path}")
    # A field, such as {loss:.2f}, may bring a dot into the name.
    is_folder = not re.search(r"\.[^/\\]*$|\{(?!epoch|batch)[^/\\]*$", path)
    if not (weights_only or is_folder or path.endswith((".keras", ".h5", ".hdf5"))):
        raise ValueError(f"the path must end in .keras: {path}")


@dataclass(eq=False)
class ModelCheckpoint(Monitoring):
    """Saves the model or its weights. The path may hold `{epoch}`, `{batch}` and any log."""

    filepath: str | os.PathLike[str]
    monitor: str = "val_loss"
    verbose: int = 0
    save_best_only: bool = False
    save_weights_only: bool = False
    mode: str = "auto"
    save_freq: str | int = "epoch"
    initial_value_threshold: float | None = None

    _kept = ("best", "_batches_seen")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_frequency(self.save_freq)
        require_local(self.filepath)
        _require_fitting_name(os.fspath(self.filepath), weights_only=self.save_weights_only)
        self.best, self._batches_seen = self.initial_value_threshold, 0

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._batches_seen += 1
        if isinstance(self.save_freq, int) and self._batches_seen % self.save_freq == 0:
            self._save({"batch": batch + 1, **logs})

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_freq == "epoch":
            self._save(logs)

    def _save(self, logs: Mapping[str, Any]) -> None:
        if self.save_best_only and (value := self._watched(logs)) is not None:
            if not self._beats(value, self.best):
                return
            self.best = value
        if not self._is_chief:
            return
        try:
            path = os.fspath(self.filepath).format(epoch=self._epoch + 1, **logs)
        except KeyError as error:
            raise ValueError(f"the path names {error}, but the logs are {list(logs)}") from None
        (self.model.save_weights if self.save_weights_only else self.model.save)(path)
        self._say(f"Epoch {self._epoch + 1}: saved {path}")
