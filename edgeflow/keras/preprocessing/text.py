"""Keras 2's Tokenizer, which numbers the words of texts in plain Python."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from edgeflow_converter.ir import Array

__all__ = ["Tokenizer", "text_to_word_sequence", "tokenizer_from_json"]

_PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_MODES = ("binary", "count", "freq", "tfidf")


def text_to_word_sequence(
    input_text: str, filters: str = _PUNCTUATION, lower: bool = True, split: str = " "
) -> list[str]:
    """Each character of `filters` separates words, as `split` does."""
    text = input_text.lower() if lower else input_text
    separated = text.translate(dict.fromkeys(map(ord, filters), split))
    return [word for word in separated.split(split) if word]


@dataclass(eq=False)
class Tokenizer:
    """Numbers words from 1: first the `oov_token`, and then from the most frequent down.

    A text is a string or a list of words. A word that is unknown, or whose number is `num_words`
    or more, becomes the `oov_token`, or is left out if there is none.
    """

    num_words: int | None = None
    filters: str = _PUNCTUATION
    lower: bool = True
    split: str = " "
    char_level: bool = False
    oov_token: str | None = None

    def __post_init__(self) -> None:
        self.document_count = 0
        self.word_counts: Counter[str] = Counter()
        self.word_docs: Counter[str] = Counter()  # in how many texts each word is
        self.word_index: dict[str, int] = {}
        self.index_word: dict[int, str] = {}

    def _words(self, text: str | Sequence[str]) -> list[str]:
        if not isinstance(text, str | list | tuple):
            raise TypeError(f"a text is a str or a list of words, not {text!r:.60}")
        if not isinstance(text, str):
            return [word.lower() if self.lower else word for word in text]
        if self.char_level:
            return list(text.lower() if self.lower else text)
        return text_to_word_sequence(text, self.filters, self.lower, self.split)

    def fit_on_texts(self, texts: Iterable[str | Sequence[str]]) -> None:
        """Adds to the counts of earlier calls, and numbers all the words anew."""
        for words in map(self._words, texts):
            self.document_count += 1
            self.word_counts.update(words)
            self.word_docs.update(dict.fromkeys(words, 1))
        ranked = [] if self.oov_token is None else [self.oov_token]
        ranked += [word for word, _ in self.word_counts.most_common()]
        self.word_index = {word: number for number, word in enumerate(ranked, 1)}
        self.index_word = {number: word for word, number in self.word_index.items()}

    def _usable(self, numbers: Iterable[int | None]) -> list[int]:
        """None stands for an unknown word."""
        unknown = None if self.oov_token is None else self.word_index.get(self.oov_token)
        limit = self.num_words or math.inf
        replaced = (unknown if number is None or number >= limit else number for number in numbers)
        return [number for number in replaced if number is not None]

    def texts_to_sequences(self, texts: Iterable[str | Sequence[str]]) -> list[list[int]]:
        return [self._usable(map(self.word_index.get, self._words(text))) for text in texts]

    def sequences_to_texts(self, sequences: Iterable[Iterable[int]]) -> list[str]:
        known = ([n if n in self.index_word else None for n in map(int, row)] for row in sequences)
        return [" ".join(self.index_word[n] for n in self._usable(row)) for row in known]

    def texts_to_matrix(self, texts: Iterable[str | Sequence[str]], mode: str = "binary") -> Array:
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(
        self, sequences: Sequence[Sequence[int]], mode: str = "binary"
    ) -> Array:
        """A row for each sequence, and a column for each word's number."""
        if mode not in _MODES:
            raise ValueError(f"mode is one of {', '.join(_MODES)}, not {mode!r}")
        if not self.document_count and (mode == "tfidf" or not self.num_words):
            raise ValueError("this Tokenizer has seen no text: call fit_on_texts first")
        width = self.num_words or len(self.word_index) + 1
        matrix = np.zeros((len(sequences), width))
        for row, sequence in zip(matrix, sequences, strict=True):
            for number, count in Counter(n for n in sequence if n < width).items():
                if mode == "tfidf":
                    holding = self.word_docs[self.index_word.get(number, "")]
                    rarity = math.log1p(self.document_count / (1 + holding))
                    row[number] = (1 + math.log(count)) * rarity
                else:
                    row[number] = {"binary": 1, "count": count, "freq": count / len(sequence)}[mode]
        return matrix

    def to_json(self) -> str:
        """In Keras's form, where each table is a JSON text of its own."""
        docs = {self.word_index[word]: count for word, count in self.word_docs.items()}
        tables = ("word_counts", "word_docs", "word_index", "index_word")
        config = {field.name: getattr(self, field.name) for field in fields(self)}
        config |= {"document_count": self.document_count, "index_docs": json.dumps(docs)}
        config |= {name: json.dumps(getattr(self, name)) for name in tables}
        return json.dumps({"class_name": "Tokenizer", "config": config})


def tokenizer_from_json(json_string: str) -> Tokenizer:
    try:
        config = json.loads(json_string)["config"]
        tokenizer = Tokenizer(*(config[field.name] for field in fields(Tokenizer)))
        tokenizer.document_count = config["document_count"]
        tokenizer.word_counts.update(json.loads(config["word_counts"]))
        tokenizer.word_docs.update(json.loads(config["word_docs"]))
        tokenizer.word_index.update(json.loads(config["word_index"]))
        numbered = dict(json.loads(config["index_word"]))
        tokenizer.index_word = {int(number): word for number, word in numbered.items()}
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"this is not the JSON of a Tokenizer ({error!r:.80})") from None
    return tokenizer
