"""Checkpoint and CheckpointManager."""

from __future__ import annotations

import glob
import operator
import os
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgeflow.core import Module, Variable, random_state
from edgeflow.distribute.workers import writes_files
from edgeflow.train import tracking
from edgeflow.train.entries import CheckpointError
from edgeflow.train.locating import STATE_FILE, PathLike, listed_checkpoints, write_state
from edgeflow.train.reader import VALUE_SUFFIX, load_checkpoint
from edgeflow.train.tensor_file import SUFFIX, write_tensors

_RANDOM_STATE = "_random_state"
_BOOKKEEPING = ("save_counter", _RANDOM_STATE, "_CHECKPOINTABLE_OBJECT_GRAPH")


class RestoreStatus:
    """What `restore` left unused. Every object that it was given has been restored."""

    def __init__(self, path: str | None, unused: list[str], stray: list[str]) -> None:
        self._path, self._unused, self._stray = path, unused, stray

    def assert_existing_objects_matched(self) -> Self:
        if self._path is None:
            raise AssertionError("there was no checkpoint to restore")
        return self

    assert_nontrivial_match = assert_existing_objects_matched

    def assert_consumed(self) -> Self:
        if self.expect_partial().assert_existing_objects_matched()._unused:
            raise AssertionError(f"nothing took {tracking.some_of(self._unused)} of {self._path}")
        return self

    def expect_partial(self) -> Self:
        self._stray = []
        return self

    def __del__(self) -> None:
        # Only now is it known that nobody will call expect_partial.
        if self._stray:
            warnings.warn(
                f"nothing took {tracking.some_of(self._stray)} of {self._path}. Create those "
                "variables before restoring, or call expect_partial() on restore's result.",
                stacklevel=1,
            )


class Checkpoint(Module):
    """Saves its attributes' variables and state, and with them the global random state.

    An attribute is a Variable, Module, model, optimizer, metric, Dataset, iterator or other
    Checkpoint, or a list or dict of those. The paths below `root` have no prefix.
    """

    def __init__(self, root: Any = None, **objects: Any) -> None:
        for name, item in objects.items():
            if not tracking.tracked(item) and not isinstance(item, Module | list | tuple | dict):
                raise TypeError(f"{name}={item!r:.40} has no state to save: use an ef.Variable")
        self._root = root
        self.save_counter = Variable(np.int64(0), trainable=False, name="save_counter")
        vars(self).update(objects)

    def _objects(self) -> dict[str, Any]:
        named = {name: item for name, item in vars(self).items() if name != "_root"}
        objects = tracking.tracked(self._root) | tracking.tracked(named)
        return objects | {_RANDOM_STATE: random_state.generator()}

    def write(self, file_prefix: PathLike) -> str:
        """Writes PREFIX.safetensors, whole or not at all. Of several workers, the first does."""
        prefix = os.fspath(file_prefix).removesuffix(SUFFIX)
        arrays = tracking.saved_arrays(self._objects())  # on every worker: a run's merges metrics
        if writes_files():
            write_tensors(prefix + SUFFIX, arrays)
        return prefix

    def write_next(self, file_prefix: PathLike, number: Any = None) -> str:
        """`write`, to a prefix that ends in `number`, or else in the count of saves."""
        count = int(self.save_counter.assign_add(1))
        return self.write(
            f"{os.fspath(file_prefix)}-{count if number is None else operator.index(number)}"
        )

    def save(self, file_prefix: PathLike) -> str:
        """Writes PREFIX-N, and makes it the folder's latest checkpoint. Gives that prefix."""
        prefix = self.write_next(file_prefix)
        if writes_files():
            write_state(os.path.dirname(prefix) or ".", [prefix])
        return prefix

    def restore(self, save_path: PathLike | None) -> RestoreStatus:
        """Restores every object, or raises CheckpointError and changes none. None does nothing.

        The checkpoint may hold more than is asked for, and may be one of TensorFlow's.
        """
        if save_path is None:
            return RestoreStatus(None, [], [])
        reader, objects = load_checkpoint(save_path), self._objects()
        keys = [key.removesuffix(VALUE_SUFFIX) for key in reader.entries]
        owned = tracking.keys_by_object(objects, keys)
        # TensorFlow's checkpoints lack our bookkeeping, and store a shared object only once.
        found = {id(objects[path]) for path in objects if owned[path]}
        objects = {
            path: item
            for path, item in objects.items()
            if owned[path] or not (path in _BOOKKEEPING or id(item) in found)
        }
        values = {p: {key: np.asarray(reader.get_tensor(key)) for key in owned[p]} for p in objects}
        try:
            tracking.restore_objects(objects, values)
        except CheckpointError as error:
            raise CheckpointError(f"cannot restore {reader.path}: {error}") from None
        taken = {key for each in owned.values() for key in each}
        unused = [key for key in keys if key not in taken and key not in _BOOKKEEPING]
        stray = [key for key in unused if self._root is not None or key.split("/")[0] in vars(self)]
        return RestoreStatus(reader.path, unused, stray)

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

    def save(self, checkpoint_number: Any = None) -> str:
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
        files = [Path(prefix + SUFFIX) for prefix in prefixes if Path(prefix).parent == folder]
        for stem in f"{glob.escape(self._name[:39])}*", "checkpoint":
            files += folder.glob(f".{stem}.*.partial")
        for file in files:
            file.unlink(missing_ok=True)
