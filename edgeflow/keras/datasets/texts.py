"""What the data sets of numbered words share."""

from __future__ import annotations

import zipfile
from collections.abc import Sequence

import numpy as np

from edgeflow.keras.datasets.files import unpickled
from edgeflow_converter.ir import Array


def stored(path: str, texts_key: str, labels_key: str) -> tuple[Array, Array]:
    """The texts are lists, which NumPy stores as a pickle after the array's header."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{texts_key}.npy") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        texts = np.asarray(unpickled(file, path))
    with np.load(path) as arrays:
        return texts, arrays[labels_key]


def shuffled(
    texts: Array,
    labels: Array,
    random: np.random.RandomState,
    maxlen: int | None,
    start_char: int | None,
    index_from: int,
) -> tuple[list[list[int]], Array]:
    """The texts that are shorter than `maxlen`, with their words renumbered, and their labels."""
    start = [] if start_char is None else [start_char]
    order = random.permutation(len(texts))
    kept = [place for place in order if not maxlen or len(start) + len(texts[place]) < maxlen]
    if not kept:
        raise ValueError(f"no text is shorter than maxlen={maxlen}")
    renumbered = [start + [word + index_from for word in words] for words in texts[kept]]
    return renumbered, labels[kept]


def within_vocabulary(texts: Sequence[list[int]], known: range, oov_char: int | None) -> Array:
    """An array of lists, in which other words become `oov_char`, or are dropped if it is None."""

    def limited(words: list[int]) -> list[int]:
        if oov_char is None:
            return [word for word in words if known.start <= word < known.stop]
        return [word if known.start <= word < known.stop else oov_char for word in words]

    return np.fromiter(map(limited, texts), object)


def known_words(texts: Sequence[list[int]], skip_top: int, num_words: int | None) -> range:
    # Without a limit, Keras leaves out the very rarest word.
    return range(skip_top, num_words or max(map(max, texts)))
