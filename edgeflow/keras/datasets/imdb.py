"""Film reviews and whether they praise the film, by Maas and others (2011)."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path

import numpy as np

from edgeflow.keras.datasets.files import Splits, fetched, unpickled
from edgeflow_converter.ir import Array

__all__ = ["get_word_index", "load_data"]

_SHA256 = "69664113be75683a8fe16e3ed0ab59fda8886cb3cd7ada244f7d9544e4676b9f"
_WORD_INDEX_MD5 = "bfafd718b763782e994055a2d397834f"


def _stored(path: str, split: str) -> tuple[Array, Array]:
    """The reviews are lists, which NumPy stores as a pickle after the array's header."""
    with zipfile.ZipFile(path) as archive, archive.open(f"x_{split}.npy") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        reviews = np.asarray(unpickled(file, path))
    with np.load(path) as arrays:
        return reviews, arrays[f"y_{split}"]


def load_data(
    path: str = "imdb.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> Splits:
    """Reviews as lists of numbers, and labels of 0 or 1: 25,000 to train on, and 25,000 to test.

    A word's number is its rank by frequency plus `index_from`. Numbers below `skip_top`, or from
    `num_words` on, become `oov_char`, or are dropped if that is None. Only reviews shorter than
    `maxlen` are kept.
    """
    file, random = fetched("imdb.npz", _SHA256, path), np.random.RandomState(seed)
    start = [] if start_char is None else [start_char]

    def shuffled(split: str) -> tuple[list[list[int]], Array]:
        reviews, labels = _stored(file, split)
        order = random.permutation(len(reviews))
        kept = [place for place in order if not maxlen or len(start) + len(reviews[place]) < maxlen]
        if not kept:
            raise ValueError(f"no review is shorter than maxlen={maxlen}")
        return [start + [word + index_from for word in words] for words in reviews[kept]], labels[
            kept
        ]

    (x_train, y_train), (x_test, y_test) = shuffled("train"), shuffled("test")
    # Without a limit, Keras leaves out the very rarest word.
    end = num_words or max(map(max, x_train + x_test))

    def known(words: list[int]) -> list[int]:
        if oov_char is None:
            return [word for word in words if skip_top <= word < end]
        return [word if skip_top <= word < end else oov_char for word in words]

    training, test = (np.fromiter(map(known, reviews), object) for reviews in (x_train, x_test))
    return (training, y_train), (test, y_test)


def get_word_index(path: str = "imdb_word_index.json") -> dict[str, int]:
    """Each word's rank by frequency, from 1."""
    file = fetched("imdb_word_index.json", _WORD_INDEX_MD5, path)
    return dict(json.loads(Path(file).read_bytes()))
