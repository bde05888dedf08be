"""Fetching a data set's files, and reading the pickles in them without running code."""

from __future__ import annotations

import pickle
import tarfile
from collections.abc import Sequence
from typing import IO, TypeAlias

import numpy as np

from edgeflow.keras.loading import downloads
from edgeflow_converter.ir import Array

# Samples and their labels, for training and for testing.
Splits: TypeAlias = tuple[tuple[Array, Array], tuple[Array, Array]]

_ARRAY_MAKERS = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy._core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy._core.multiarray", "scalar"): np.int64(0).__reduce__()[0],
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        # NumPy 1 wrote the files.
        if maker := _ARRAY_MAKERS.get((module.replace("numpy.core", "numpy._core"), name)):
            return maker
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only data is read")


def unpickled(file: IO[bytes], path: str) -> object:
    """Only Python's plain values and NumPy's arrays can come of it."""
    try:
        return _DataUnpickler(file, encoding="bytes").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def fetched(name: str, checksum: str, saved_as: str | None = None, folder: str = "datasets") -> str:
    place = f"tensorflow/tf-keras-datasets/{name}"
    return downloads.published_file(place, checksum, folder, saved_as)


def held_out(samples: Array, labels: Array, test_split: float) -> Splits:
    """The last share of the samples is for testing."""
    if not 0 <= test_split < 1:
        raise ValueError(f"test_split is a share from 0 to below 1, not {test_split}")
    count = int(len(samples) * (1 - test_split))
    return (samples[:count], labels[:count]), (samples[count:], labels[count:])


def shuffled_table(path: str, seed: int, rows: int | None = None) -> tuple[Array, Array]:
    """The first rows of a file's `x` and `y`, in the order that Keras draws."""
    with np.load(path) as arrays:
        samples, targets = arrays["x"][:rows], arrays["y"][:rows]
    order = np.random.RandomState(seed).permutation(len(samples))
    return samples[order], targets[order]


def cifar_batches(path: str, names: Sequence[str], label_key: str) -> list[tuple[Array, Array]]:
    """The images and the labels in these files of the archive, which need not be unpacked."""
    batches = {}
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name in names and (file := archive.extractfile(member)):
                batch = unpickled(file, path)
                assert isinstance(batch, dict)
                images = batch[b"data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
                batches[name] = images, np.array(batch[label_key.encode()], np.int64)[:, None]
    return [batches[name] for name in names]
