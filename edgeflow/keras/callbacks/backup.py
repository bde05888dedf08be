"""The callback that stores a whole run of `fit`, so that a killed program can go on."""

from __future__ import annotations

import contextlib
import json
import os
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgeflow.keras.callbacks.base import Callback, Logs
from edgeflow.keras.callbacks.checkpoints import require_frequency
from edgeflow.keras.engine.argument_order import also_in_keras_order
from edgeflow.train import Checkpoint, CheckpointManager
from edgeflow.train.entries import CheckpointError
from edgeflow.train.locating import listed_checkpoints
from edgeflow_converter.base.atomic import atomic_file
from edgeflow_runtime.paths import require_local

# Beside the backup of a program's second or later fit: an outline of each fit up to that one.
_FITS_FILE = "fits.json"
# For each folder, the outlines of the fits that this process has finished with it.
_finished_fits: defaultdict[Path, list[str]] = defaultdict(list)


def _is_for_a_later_fit(folder: Path, finished: list[str], outline: str) -> bool:
    """Whether this fit had ended already when the program was killed, in a later one."""
    if not (listed_checkpoints(os.fspath(folder)) and (folder / _FITS_FILE).exists()):
        return False
    *earlier, killed = json.loads((folder / _FITS_FILE).read_bytes())
    if len(finished) >= len(earlier):
        return False
    # A program may also skip the fits that it has done, and start with the one that was killed.
    return bool(outline == earlier[len(finished)] or outline != killed)


@also_in_keras_order("backup_dir save_freq double_checkpoint delete_checkpoint")
@dataclass(eq=False)
class BackupAndRestore(Callback):
    """Lets a killed `fit` go on, when it is run again, to the bytes that it would have had.

    A backup holds the weights, the optimizer, the random states, the place in the data, the metrics
    and the other callbacks' state. With `delete_checkpoint` it is deleted when `fit` ends. With
    `double_checkpoint` the one before is kept too, in case the last is damaged.

    Several fits may use one folder in turn. Those that had ended before the kill run again, and
    keep their backups in a folder within it.
    """

    backup_dir: str | os.PathLike[str]
    save_freq: str | int = "epoch"
    delete_checkpoint: bool = True
    double_checkpoint: bool = field(default=False, kw_only=True)

    _runs_last = True  # so that it stores what the others did, and restores after their resets

    def __post_init__(self) -> None:
        require_frequency(self.save_freq)
        require_local(self.backup_dir)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        run, agree = self.model._run_in_progress, self.model._strategy.agree
        self._root = self._folder = Path(self.backup_dir).resolve()
        self._outline, finished = self._outline_of_fit(), _finished_fits[self._root]
        while agree(_is_for_a_later_fit(self._folder, finished, self._outline)):
            self._folder /= "earlier"
        self._manager = CheckpointManager(
            Checkpoint(model=self.model, run=run),
            self._folder,
            max_to_keep=2 if self.double_checkpoint else 1,
            checkpoint_name="backup",
        )
        self._restore()
        place = run.epoch, run.step
        if agree(place) != place:
            raise ValueError(f"every worker must see the same backups in {self.backup_dir}")
        self._note_fits(finished)

    def _outline_of_fit(self) -> str:
        """Enough to tell most of a program's fits apart."""
        optimizer = self.model.optimizer
        frozen = [place for place, x in enumerate(self.model.layers) if not x.trainable]
        return (
            f"{self.params['epochs']} epochs of {self.params['steps']} steps with "
            f"{type(optimizer).__name__}, frozen layers {frozen}"
        )

    def _restore(self) -> None:
        try:
            self._manager.restore_or_initialize()
        except CheckpointError as error:
            if len(self._manager.checkpoints) < 2:
                raise
            warnings.warn(f"{error}; the backup before it is used", stacklevel=2)
            self._manager.checkpoint.restore(self._manager.checkpoints[-2])

    def _note_fits(self, finished: list[str]) -> None:
        if not self._is_chief:
            return
        if finished:
            with atomic_file(self._folder / _FITS_FILE) as file:
                file.write(json.dumps([*finished, self._outline]).encode())
        else:
            (self._folder / _FITS_FILE).unlink(missing_ok=True)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # A run that is being stopped still has the end of its epoch to go through.
        due = isinstance(self.save_freq, int) and (batch + 1) % self.save_freq == 0
        if due and not self.model.stop_training:
            self._manager.save()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._manager.save()

    def on_train_end(self, logs: Logs | None = None) -> None:
        if not self.delete_checkpoint:
            return
        self._manager._clear()
        _finished_fits[self._root].append(self._outline)
        self._note_fits([])
        if self._folder != self._root and self._is_chief:
            with contextlib.suppress(OSError):  # it is not empty
                self._folder.rmdir()
