"""Film reviews and whether they praise the film, by Maas and others (2011)."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from edgeflow.keras.datasets import texts
from edgeflow.keras.datasets.files import Splits, fetched

__all__ = ["get_word_index", "load_data"]

_SHA256 = "69664113be75683a8fe16e3ed0ab59fda8886cb3cd7ada244f7d9544e4676b9f"
_WORD_INDEX_MD5 = "bfafd718b763782e994055a2d397834f"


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
    (x_train, y_train), (x_test, y_test) = (
        texts.shuffled(
            *texts.stored(file, f"x_{split}", f"y_{split}"), random, maxlen, start_char, index_from
        )
        for split in ("train", "test")
    )
    known = texts.known_words(x_train + x_test, skip_top, num_words)
    training, test = (texts.within_vocabulary(x, known, oov_char) for x in (x_train, x_test))
    return (training, y_train), (test, y_test)


def get_word_index(path: str = "imdb_word_index.json") -> dict[str, int]:
    """Each word's rank by frequency, from 1."""
    file = fetched("imdb_word_index.json", _WORD_INDEX_MD5, path)
    return dict(json.loads(Path(file).read_bytes()))
