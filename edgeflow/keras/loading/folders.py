"""Listing the files of a folder with a subfolder for each class, in the order that Keras does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from edgeflow_converter.ir import Array

Folder: TypeAlias = str | os.PathLike[str]
Labels: TypeAlias = str | Sequence[float] | None


@dataclass(frozen=True)
class Listing:
    """`labels` has a row for each path."""

    paths: list[str]
    labels: Array | None
    class_names: list[str] | None

    def select(self, places: Array) -> Listing:
        labels = None if self.labels is None else self.labels[places]
        return replace(self, paths=[self.paths[place] for place in places], labels=labels)


def subfolders(directory: Folder) -> list[str]:
    """Their names, without the hidden ones."""
    with os.scandir(directory) as entries:
        return sorted(x.name for x in entries if x.is_dir() and not x.name.startswith("."))


def files_within(directory: Folder, suffixes: tuple[str, ...], follow_links: bool) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    walk = sorted(os.walk(directory, onerror=fail, followlinks=follow_links))
    return [
        os.path.join(folder, name)
        for folder, _, names in walk
        for name in sorted(names)
        if name.lower().endswith(suffixes)
    ]


def _by_subfolder(
    directory: Folder,
    suffixes: tuple[str, ...],
    class_names: Sequence[str] | None,
    follow_links: bool,
) -> Listing:
    present = subfolders(directory)
    names = present if class_names is None else list(class_names)
    if not set(names) <= set(present) or len(set(names)) < len(names):
        raise ValueError(f"class_names must be different ones of {present}, not {names}")
    found = [files_within(os.path.join(directory, x), suffixes, follow_links) for x in names]
    numbers = np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, found)))
    return Listing([path for paths in found for path in paths], numbers, names)


def _encoded(listing: Listing, label_mode: str) -> Listing:
    assert listing.labels is not None and listing.class_names is not None
    labels, count = listing.labels, len(listing.class_names)
    if label_mode == "binary":
        if count != 2:
            raise ValueError(f'label_mode="binary" needs two classes, not {listing.class_names}')
        labels = labels[:, None].astype(np.float32)
    elif label_mode == "categorical":
        if not np.isin(labels, range(count)).all():
            raise ValueError(f'label_mode="categorical" needs labels from 0 to {count - 1}')
        labels = (labels[:, None] == np.arange(count)).astype(np.float32)
    return replace(listing, labels=labels)


def list_folder(
    directory: Folder,
    suffixes: tuple[str, ...],
    labels: Labels,
    label_mode: str | None,
    class_names: Sequence[str] | None,
    follow_links: bool,
) -> Listing:
    if label_mode not in ("int", "categorical", "binary", None):
        raise ValueError(
            f'label_mode is "int", "categorical", "binary" or None, not {label_mode!r}'
        )
    if isinstance(labels, str) and labels != "inferred":
        raise ValueError(f'labels is "inferred", None, or a label for each file, not {labels!r}')
    labels = None if label_mode is None else labels
    if isinstance(labels, str):
        listing = _by_subfolder(directory, suffixes, class_names, follow_links)
    elif class_names is not None:
        raise ValueError('class_names goes with labels="inferred" and a label_mode')
    else:
        listing = Listing(files_within(directory, suffixes, follow_links), None, None)
    if not listing.paths:
        where = "the subfolders of " if isinstance(labels, str) else ""
        hint = ". Without a subfolder for each class, pass labels=None" if where else ""
        raise ValueError(f"no file in {where}{directory} ends in {' or '.join(suffixes)}{hint}")
    if labels is None or label_mode is None:
        return listing
    if not isinstance(labels, str):
        if len(labels) != len(listing.paths):
            raise ValueError(f"{directory} has {len(listing.paths)} files for {len(labels)} labels")
        given = np.asarray(labels)
        given = given.astype(np.float32 if given.dtype.kind == "f" else np.int32)
        listing = Listing(listing.paths, given, [str(label) for label in sorted(set(labels))])
    return _encoded(listing, label_mode)


def split(
    listing: Listing,
    validation_split: float | None,
    subset: str | None,
    shuffle: bool,
    seed: int | None,
) -> dict[str | None, Listing]:
    """The subsets that were asked for, by name. They have the files that Keras's have."""
    if subset not in ("training", "validation", "both", None):
        raise ValueError(f'subset is "training", "validation" or "both", not {subset!r}')
    if bool(validation_split) != bool(subset):
        raise ValueError("validation_split and subset go together")
    count = len(listing.paths)
    order = np.arange(count)
    if shuffle:
        if subset and seed is None:
            raise ValueError(
                "give a seed, so that the training and validation files do not overlap"
            )
        np.random.RandomState(np.random.randint(10**6) if seed is None else seed).shuffle(order)
    if not validation_split:
        return {None: listing.select(order)}
    if not 0 < validation_split < 1:
        raise ValueError(f"validation_split is between 0 and 1, not {validation_split}")
    boundary = count - int(validation_split * count)
    if boundary == count and subset != "training":
        raise ValueError(f"a validation_split of {validation_split} takes none of {count} files")
    parts = {"training": order[:boundary], "validation": order[boundary:]}
    return {name: listing.select(part) for name, part in parts.items() if subset in (name, "both")}
