"""The batches that `ImageDataGenerator` gives, by index for `fit`, or endlessly in a loop."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from typing import Self, TypeAlias

import numpy as np

from edgeflow.keras.loading import folders
from edgeflow.keras.utils import PyDataset
from edgeflow_converter.ir import Array

Batch: TypeAlias = Array | tuple[Array, ...]

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".tif", ".tiff")


class Flow(PyDataset):
    """It draws from NumPy's global generator as Keras does, so a seed gives Keras's batches."""

    def __init__(
        self,
        make_batch: Callable[[Array], Batch],
        count: int,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
    ) -> None:
        if batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")
        self._make_batch, self.n, self.batch_size = make_batch, count, batch_size
        self.shuffle, self.seed = shuffle, seed
        self.index_array: Array | None = None
        self.batch_index = self.total_batches_seen = 0

    def __len__(self) -> int:
        return math.ceil(self.n / self.batch_size)

    def on_epoch_end(self) -> None:
        self.index_array = np.random.permutation(self.n) if self.shuffle else np.arange(self.n)

    def reset(self) -> None:
        """Makes `next` start another pass."""
        self.batch_index = 0

    def _batch(self, index: int, *, reorder: bool) -> Batch:
        if not 0 <= index < len(self):
            raise IndexError(f"there is no batch {index} among {len(self)}")
        if self.seed is not None:
            np.random.seed(self.seed + self.total_batches_seen)
        self.total_batches_seen += 1
        if reorder:
            self.on_epoch_end()
        assert self.index_array is not None
        start = index * self.batch_size
        return self._make_batch(self.index_array[start : start + self.batch_size])

    def __getitem__(self, index: int) -> Batch:
        return self._batch(index, reorder=self.index_array is None)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        batch = self._batch(self.batch_index, reorder=self.batch_index == 0)
        self.batch_index = (self.batch_index + 1) % len(self)
        return batch

    next = __next__


class FolderFlow(Flow):
    """It also tells which files and classes it has."""

    def describe(self, directory: folders.Folder, listing: folders.Listing) -> None:
        self.directory, self.filepaths, self.samples = directory, listing.paths, len(listing.paths)
        self.filenames = [os.path.relpath(path, directory) for path in listing.paths]
        self.classes = self.labels = listing.labels
        self.class_indices = {name: n for n, name in enumerate(listing.class_names or ())}
        self.num_classes = len(self.class_indices)


def part_of(count: int, validation_split: float, subset: str | None) -> slice:
    """The validation samples are the first."""
    if subset is None:
        return slice(None)
    if subset not in ("training", "validation"):
        raise ValueError(f'subset is "training" or "validation", not {subset!r}')
    boundary = int(count * validation_split)
    return slice(boundary) if subset == "validation" else slice(boundary, None)


def list_images(
    directory: folders.Folder,
    classes: Sequence[str] | None,
    follow_links: bool,
    validation_split: float,
    subset: str | None,
) -> folders.Listing:
    """Each class is split by itself."""
    names = list(classes or folders.subfolders(directory))
    paths: list[str] = []
    labels: list[int] = []
    for label, name in enumerate(names):
        found = folders.files_within(os.path.join(directory, name), _SUFFIXES, follow_links)
        chosen = found[part_of(len(found), validation_split, subset)]
        paths += chosen
        labels += [label] * len(chosen)
    return folders.Listing(paths, np.array(labels, np.int32), names)
