"""A lookup layer's tokens, and the ids that Keras gives them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from edgeflow_converter.ir import Array

Token: TypeAlias = bytes | int

# The id of what takes no part in a vector of counts: padding, and the mask token.
LEFT_OUT = -1


@dataclass(eq=False)
class Vocabulary:
    """The mask token comes first if the output is ids, then the slots for unknown tokens."""

    max_tokens: int | None
    oov_slots: int
    mask_token: Token | None
    oov_token: Token | None
    output_mode: str

    def __post_init__(self) -> None:
        if self.max_tokens is not None and self.max_tokens <= 1:
            raise ValueError(f"max_tokens must be above 1, not {self.max_tokens}")
        if self.oov_slots < 0:
            raise ValueError(f"num_oov_indices cannot be {self.oov_slots}")
        has_mask_slot = self.mask_token is not None and self.output_mode == "int"
        self.first_oov = int(has_mask_slot)
        self.mask_id = 0 if has_mask_slot else LEFT_OUT
        self.special = [self.mask_token] * self.first_oov + [self.oov_token] * self.oov_slots
        self.idf_weights: Array | None = None  # one for each id
        self._take([])

    def __len__(self) -> int:
        return len(self.special) + len(self.tokens)

    def _take(self, tokens: Sequence[Token]) -> None:
        self.tokens = list(tokens)
        self.ids = {token: place for place, token in enumerate(tokens, len(self.special))}
        if self.mask_token is not None:
            self.ids[self.mask_token] = self.mask_id

    def _take_weights(self, weights: Array) -> None:
        """Special tokens that have no weight get the mean of the others."""
        missing = np.full(len(self) - len(weights), weights.mean())
        self.idf_weights = np.concatenate([missing, weights]).astype(np.float32)

    def assign(self, given: Sequence[Token], idf_weights: Sequence[float] | None) -> None:
        """`given` may begin with the special tokens."""
        if (idf_weights is None) == (self.output_mode == "tf_idf"):
            raise ValueError('a vocabulary has idf_weights if, and only if, the mode is "tf_idf"')
        if not given:
            raise ValueError("the vocabulary is empty")
        count = len(self.special)
        tokens = given[count:] if list(given[:count]) == self.special else given
        if repeated := [token for token, times in Counter(tokens).items() if times > 1]:
            raise ValueError(f"the vocabulary has {repeated[0]!r:.40} more than once")
        if self.mask_token in tokens:
            raise ValueError(
                f"the vocabulary has the mask token {self.mask_token!r} among its words: "
                f"remove it, or begin with all of {self.special}"
            )
        if self.max_tokens is not None and count + len(tokens) > self.max_tokens:
            raise ValueError(
                f"with its special tokens the vocabulary has {count + len(tokens)}, "
                f"and max_tokens is {self.max_tokens}"
            )
        if idf_weights is not None and np.shape(idf_weights) != (len(given),):
            raise ValueError(f"idf_weights needs one number for each of the {len(given)} tokens")
        self._take(tokens)
        if idf_weights is not None:
            self._take_weights(np.asarray(idf_weights, np.float64))

    def learn(self, documents: Iterable[Sequence[Token]]) -> None:
        """The commonest token comes first. Of two that are as common, the greater does."""
        counts, documents_with, total = Counter[Token](), Counter[Token](), 0
        for document in documents:
            counts.update(document)
            if self.output_mode == "tf_idf":
                documents_with.update(set(document))
            total += 1
        found = counts.keys() - {self.mask_token, self.oov_token}
        if not found:
            raise ValueError("adapt found no tokens in the data")
        ranked = sorted(found, key=lambda token: (counts[token], token), reverse=True)
        self._take(ranked[: self.max_tokens - len(self.special)] if self.max_tokens else ranked)
        if self.output_mode == "tf_idf":
            spread = np.array([documents_with[token] for token in self.tokens])
            self._take_weights(np.log(1 + total / (1 + spread)))
