"""Newswires and their 46 topics, from the collection Reuters-21578."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from edgeflow.keras.datasets import texts
from edgeflow.keras.datasets.files import Splits, fetched, held_out

__all__ = ["get_word_index", "load_data"]

_SHA256 = "d6586e694ee56d7a4e65172e12b3e987c03096cb01eab99753921ef915959916"
_WORD_INDEX_MD5 = "4d44cc38712099c9e383dc6e5f11a921"


def load_data(
    path: str = "reuters.npz",
    num_words: int | None = None,
    skip_top: int = 0,
    maxlen: int | None = None,
    test_split: float = 0.2,
    seed: int = 113,
    start_char: int | None = 1,
    oov_char: int | None = 2,
    index_from: int = 3,
) -> Splits:
    """Newswires as lists of numbers, and their topics. Words are numbered as in `imdb`."""
    stored = texts.stored(fetched("reuters.npz", _SHA256, path), "x", "y")
    random = np.random.RandomState(seed)
    wires, topics = texts.shuffled(*stored, random, maxlen, start_char, index_from)
    known = texts.known_words(wires, skip_top, num_words)
    return held_out(texts.within_vocabulary(wires, known, oov_char), topics, test_split)


def get_word_index(path: str = "reuters_word_index.json") -> dict[str, int]:
    """Each word's rank by frequency, from 1."""
    file = fetched("reuters_word_index.json", _WORD_INDEX_MD5, path)
    return dict(json.loads(Path(file).read_bytes()))
