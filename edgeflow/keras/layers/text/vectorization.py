"""TextVectorization: texts are standardized, split into tokens, and looked up."""

from __future__ import annotations

import string
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

import edgeflow as ef
from edgeflow.core.strings import StringTensor, TextLike, as_strings, each_string
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.text_inputs import Size
from edgeflow.keras.layers.dense import require_positive
from edgeflow.keras.layers.text.encoding import require_dense
from edgeflow.keras.layers.text.lookup import StringReader, Tokens, Weights
from edgeflow_converter.ir import Array

TextFunction: TypeAlias = Callable[[StringTensor], TextLike]

LOWERING = ("lower_and_strip_punctuation", "lower")
STRIPPING = ("lower_and_strip_punctuation", "strip_punctuation")
_PUNCTUATION = string.punctuation.encode()


def _require_choice(name: str, given: object, choices: Sequence[str]) -> None:
    if isinstance(given, Mapping):
        raise ValueError(
            f"its {name} is your function {given.get('config')}: pass it in custom_objects"
        )
    if not (given is None or callable(given) or given in choices):
        raise ValueError(f"{name} is {', '.join(choices)}, None or a function, not {given!r}")


@builtin
class TextVectorization(StringReader):
    """Each text as the ids of its tokens, where 0 pads and 1 is unknown, or as their counts."""

    max_tokens: int | None = None
    standardize: str | TextFunction | None = "lower_and_strip_punctuation"
    split: str | TextFunction | None = "whitespace"
    ngrams: int | Sequence[int] | None = None
    output_mode: str = "int"
    output_sequence_length: int | None = None
    pad_to_max_tokens: bool = False
    vocabulary: Tokens | None = None
    idf_weights: Weights = None
    sparse: bool = False
    ragged: bool = False
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        require_dense(ragged=self.ragged)
        _require_choice("standardize", self.standardize, (*LOWERING, "strip_punctuation"))
        _require_choice("split", self.split, ("whitespace", "character"))
        if self.output_sequence_length is not None:
            require_positive(output_sequence_length=self.output_sequence_length)
            if self.output_mode != "int":
                raise ValueError('output_sequence_length needs the output_mode "int"')
        ngrams = 1 if self.ngrams is None else self.ngrams
        self._widths = tuple(ngrams if isinstance(ngrams, Sequence) else range(1, ngrams + 1))
        require_positive(ngrams=min(self._widths, default=ngrams))
        super().__post_init__()
        self._start(oov_slots=1, mask_token="", oov_token="[UNK]")

    def adapt(self, data: object, batch_size: int | None = None, steps: int | None = None) -> None:
        """Learns the vocabulary from an array of texts, or from an iterable of batches."""
        self._adapt(data, steps)

    def _standardized(self, texts: Array) -> Array:
        if callable(self.standardize):
            return as_strings(self.standardize(StringTensor(texts))).array
        if self.standardize in LOWERING:
            texts = each_string(bytes.lower, texts)
        if self.standardize in STRIPPING:
            texts = each_string(lambda text: text.translate(None, _PUNCTUATION), texts)
        return texts

    def _words(self, text: bytes) -> list[bytes]:
        if self.split == "whitespace":
            return text.split()
        one = StringTensor.of_one(text)
        # One text at a time, since the parts of several would make a ragged tensor.
        parts = self.split(one) if callable(self.split) else ef.strings.unicode_split(one, "UTF-8")
        return list(as_strings(parts).array.flat)

    def _with_ngrams(self, words: list[bytes]) -> list[bytes]:
        if self._widths == (1,):
            return words
        return [
            b" ".join(words[start : start + width])
            for width in self._widths
            for start in range(len(words) - width + 1)
        ]

    def _documents(self, batch: Array) -> list[list[bytes]]:
        """Without a split, the last axis holds the words."""
        self._ids_shape(batch.shape)
        texts = self._standardized(batch)
        rows = super()._documents(texts) if self.split is None else map(self._words, texts.flat)
        return list(map(self._with_ngrams, rows))  # type: ignore[arg-type]

    def _ids_shape(self, sizes: Sequence[Size]) -> Sequence[Size | None]:
        length = self.output_sequence_length
        if self.split is None:
            keeps_shape = length is None and self._widths == (1,)
            return sizes if keeps_shape else [*sizes[:-1], length]
        if len(sizes) > 1 and isinstance(sizes[-1], int) and sizes[-1] != 1:
            raise ValueError(
                f"texts to split are [batch] or [batch, 1], but the last size is {sizes[-1]}"
            )
        return [*(sizes[:-1] if len(sizes) > 1 else sizes), length]

    def _ids(self, texts: StringTensor) -> Array:
        rows = self._documents(texts.array)
        length = self.output_sequence_length or max(map(len, rows), default=0)
        ids = np.full((len(rows), length), self._vocabulary.mask_id, np.int64)
        for padded, tokens in zip(ids, rows, strict=True):
            padded[: len(tokens)] = self._ids_of(tokens[:length])
        return ids.reshape([length if x is None else x for x in self._ids_shape(texts.shape)])
