"""Checkpoint and CheckpointManager."""

from __future__ import annotations

import glob
import operator
import os
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np

from edgeflow.core import Module, Variable, random_state
from edgeflow.core.frames import require_eager
from edgeflow.distribute.workers import writes_files
from edgeflow.train import tracking
from edgeflow.train.locating import STATE_FILE, PathLike, listed_checkpoints, write_state
from edgeflow.train.reader import load_checkpoint
from edgeflow.train.restoring import RANDOM_STATE, Restoration
from edgeflow.train.tensor_file import SUFFIX, write_tensors


class RestoreStatus:
    """What `restore` has left unused so far. Every object that it was given has been restored."""

    def __init__(self, restoration: Restoration | None) -> None:
        self._restoration = restoration

    def _restored(self) -> Restoration:
        if self._restoration is None:
            raise AssertionError("there was no checkpoint to restore")
        return self._restoration

    def assert_existing_objects_matched(self) -> Self:
        self._restored()
        return self

    assert_nontrivial_match = assert_existing_objects_matched

    def assert_consumed(self) -> Self:
        restoration = self.expect_partial()._restored()
        if unused := restoration.unused():
            raise AssertionError(f"nothing took {tracking.some_of(unused)} of {restoration.path}")
        return self

    def expect_partial(self) -> Self:
        if self._restoration is not None:
            self._restoration.expected.clear()
        return self


class Checkpoint(Module):
    """Saves its attributes' variables and state, and with them the global random state.

    An attribute is a Variable, Module, model, optimizer, metric, Dataset, iterator or other
    Checkpoint, or a list or dict of those. The paths below `root` have no prefix.
    """

    def __init__(self, root: object = None, **objects: Any) -> None:
        for name, item in objects.items():
            if not tracking.tracked(item) and not isinstance(item, Module | list | tuple | dict):
                raise TypeError(f"{name}={item!r:.40} has no state to save: use an ef.Variable")
        self._root = root
        self.save_counter = Variable(np.int64(0), trainable=False, name="save_counter")
        vars(self).update(objects)

    def _objects(self) -> dict[str, Any]:
        named = {name: item for name, item in vars(self).items() if name != "_root"}
        objects = tracking.tracked(self._root) | tracking.tracked(named)
        return objects | {RANDOM_STATE: random_state.generator()}

    def write(self, file_prefix: PathLike) -> str:
        """Writes PREFIX.safetensors, whole or not at all. Of several workers, the first does."""
        require_eager("writing a checkpoint")
        prefix, objects = os.fspath(file_prefix).removesuffix(SUFFIX), self._objects()
        # Every worker takes part, since a training run sums its metrics over them to save them.
        arrays = tracking.saved_arrays(objects)
        if writes_files():
            write_tensors(prefix + SUFFIX, arrays, tracking.aliases(objects, arrays))
        return prefix

    def write_next(self, file_prefix: PathLike, number: SupportsIndex | None = None) -> str:
        """`write`, to a prefix that ends in `number`, or else in the count of saves."""
        require_eager("writing a checkpoint")
        count = int(self.save_counter.assign_add(1))
        return self.write(
            f"{os.fspath(file_prefix)}-{count if number is None else operator.index(number)}"
        )

    def save(self, file_prefix: PathLike) -> str:
        """Writes PREFIX-N, and makes it the folder's latest checkpoint. Gives that prefix."""
        prefix = self.write_next(file_prefix)
        if writes_files():
            folder, name = os.path.split(file_prefix)
            write_state(folder or ".", [prefix])
            _remove_partial_files(Path(folder), name)
        return prefix

    def restore(self, save_path: PathLike | None) -> RestoreStatus:
        """Restores every object, or raises CheckpointError and changes none. None does nothing.

        The checkpoint may hold more than is asked for, and may be one of TensorFlow's. What is
        attached later, to this or to a Module below it, takes its saved value then.
        """
        require_eager("restoring a checkpoint")
        if save_path is None:
            return RestoreStatus(None)
        restoration = Restoration(load_checkpoint(save_path))
        restoration.restore(self._objects())
        restoration.expected += [
            key
            for key in restoration.unused()
            if self._root is not None or key.partition("/")[0] in vars(self)
        ]
        restoration.wait_for_attributes(self, self._root)
        return RestoreStatus(restoration)

    read = restore


class CheckpointManager:
    """Keeps a folder's last `max_to_keep` checkpoints, or all of them for None."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        *,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep < 1:
            raise ValueError(f"max_to_keep must be None or at least 1, not {max_to_keep}")
        self.checkpoint, self.directory = checkpoint, os.fspath(directory)
        self._limit, self._name = max_to_keep, checkpoint_name
        self._kept = listed_checkpoints(self.directory)

    @property
    def checkpoints(self) -> list[str]:
        """Prefixes, oldest first."""
        return list(self._kept)

    @property
    def latest_checkpoint(self) -> str | None:
        return self._kept[-1] if self._kept else None

    def restore_or_initialize(self) -> str | None:
        """Restores the latest checkpoint and gives its prefix, or gives None if there is none."""
        self.checkpoint.restore(self.latest_checkpoint)
        return self.latest_checkpoint

    def save(self, checkpoint_number: SupportsIndex | None = None) -> str:
        """The file, then the list, then the deletions: a kill between any two loses nothing."""
        stem = os.path.join(self.directory, self._name)
        prefix = self.checkpoint.write_next(stem, checkpoint_number)
        listed = [*(other for other in self._kept if other != prefix), prefix]
        kept = listed[-(self._limit or len(listed)) :]
        if writes_files():
            write_state(self.directory, kept)
            self._delete(listed[: -len(kept)])
        self._kept = kept
        return prefix

    def _clear(self) -> None:
        """The list goes first, so that it never names a file that is gone."""
        if writes_files():
            Path(self.directory, STATE_FILE).unlink(missing_ok=True)
            self._delete(self._kept)
        self._kept = []

    def _delete(self, prefixes: list[str]) -> None:
        """Only our own files in this folder, with what a kill during a save has left."""
        folder = Path(self.directory)
        for prefix in prefixes:
            if Path(prefix).parent == folder:
                Path(prefix + SUFFIX).unlink(missing_ok=True)
        _remove_partial_files(folder, self._name)
        for file in folder.glob(f".{STATE_FILE}.*.partial"):
            file.unlink(missing_ok=True)


def _remove_partial_files(folder: Path, name: str) -> None:
    """What kills have left of the checkpoints NAME-N. A partial file keeps 40 letters of a name."""
    start = glob.escape(f"{name}-"[:40])
    for file in folder.glob(f".{start}*.partial"):
        file.unlink(missing_ok=True)
