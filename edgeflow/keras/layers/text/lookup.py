"""Layers that give each string or integer its place in a vocabulary."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.core.frames import require_eager
from edgeflow.core.strings import StringTensor, TextLike, as_strings, each_string
from edgeflow.keras.engine.configuration import builtin
from edgeflow.keras.engine.layer import Layer
from edgeflow.keras.engine.text_inputs import Size, TextStandIn
from edgeflow.keras.layers.text.encoding import checked_mode, encoded, require_dense
from edgeflow.keras.layers.text.vocabulary import Token, Vocabulary
from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Array

# The tokens, or the path of a file with one on each line.
Tokens: TypeAlias = Sequence[str | bytes | int] | Array | str | os.PathLike[str]
Weights: TypeAlias = Sequence[float] | None


class Lookup(Layer):
    """What the layers with a vocabulary share. Each declares these fields in Keras's order."""

    if TYPE_CHECKING:
        max_tokens: int | None
        output_mode: str
        pad_to_max_tokens: bool
        sparse: bool
        vocabulary: Tokens | None
        idf_weights: Weights

    # From a file's config, since its layers are wired before its vocabularies are read.
    _stored_size: int | None = None

    def _start(self, oov_slots: int, mask_token: object, oov_token: object) -> None:
        require_dense(sparse=self.sparse)
        modes = ("int", "one_hot", "multi_hot", "count", "tf_idf")
        self.output_mode = checked_mode(self.output_mode, modes)
        if self.pad_to_max_tokens and self.max_tokens is None:
            raise ValueError("pad_to_max_tokens needs max_tokens")
        if getattr(self, "invert", False) and self.output_mode != "int":
            raise ValueError('invert needs the output_mode "int"')
        mask, oov = (x if x is None else self._tokens([x])[0] for x in (mask_token, oov_token))
        self._vocabulary = Vocabulary(self.max_tokens, oov_slots, mask, oov, self.output_mode)
        if self.vocabulary is not None:
            self.set_vocabulary(self.vocabulary, self.idf_weights)
        elif self.idf_weights is not None:
            raise ValueError("idf_weights needs a vocabulary")
        self.vocabulary = self.idf_weights = None

    def _array(self, values: object) -> Array:
        """Of tokens."""
        raise NotImplementedError

    def _tokens(self, values: object) -> list[Token]:
        return list(self._array(values).ravel().tolist())

    def _documents(self, batch: Array) -> Iterable[Sequence[Token]]:
        return batch.reshape(-1, batch.shape[-1] if batch.ndim else 1).tolist()  # type: ignore[no-any-return]

    def _adapt(self, data: object, steps: int | None) -> None:
        require_eager("adapt")

        def batches() -> Iterator[Array]:
            if isinstance(data, list | tuple | str | bytes) or hasattr(data, "__array__"):
                whole = self._array(data)
                yield whole[:, None] if whole.ndim == 1 else whole
                return
            if not isinstance(data, Iterable):
                raise TypeError(f"adapt takes an array or batches, not {type(data).__name__}")
            if steps is None and isinstance(data, ef.data.Dataset) and data.cardinality() == -1:
                raise ValueError("the dataset never ends, so steps is needed")
            for batch in itertools.islice(data, steps):
                yield self._array(batch[0] if isinstance(batch, tuple) else batch)

        self._vocabulary.learn(itertools.chain.from_iterable(map(self._documents, batches())))

    def set_vocabulary(self, vocabulary: Tokens, idf_weights: Weights = None) -> None:
        """From a list, which may begin with the special tokens, or a file with one on each line."""
        if isinstance(vocabulary, str | os.PathLike):
            text = Path(vocabulary).read_text(encoding=getattr(self, "encoding", "utf-8"))
            vocabulary = text.removeprefix("\ufeff").removesuffix("\n").split("\n")
        self._vocabulary.assign(self._tokens(vocabulary), idf_weights)

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[str | int | None]:
        """The tokens in the order of their ids."""
        special = self._vocabulary.special if include_special_tokens else []
        encoding = getattr(self, "encoding", "utf-8")
        tokens = (*special, *self._vocabulary.tokens)
        return [token.decode(encoding) if isinstance(token, bytes) else token for token in tokens]

    def vocabulary_size(self) -> int:
        return len(self._vocabulary)

    def _encoded(self, ids: Tensor) -> Tensor:
        if self.output_mode == "int":
            return ids
        size = len(self._vocabulary) if self._vocabulary.tokens else self._stored_size
        depth = self.max_tokens if self.pad_to_max_tokens else size
        if depth is None:
            raise ValueError(f'"{self.output_mode}" needs a vocabulary: give one, or call adapt')
        vectors = encoded(ids, self.output_mode, depth)
        if (weights := self._vocabulary.idf_weights) is None:
            return vectors
        return vectors * np.pad(weights, (0, depth - len(weights)))

    def get_config(self) -> dict[str, object]:
        config, weights = super().get_config(), self._vocabulary.idf_weights
        if self._vocabulary.tokens:
            config["vocabulary"] = self.get_vocabulary()
            config["idf_weights"] = None if weights is None else weights.tolist()
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, object]) -> Self:
        options = dict(config)
        if isinstance(options.get("vocabulary"), str):
            raise ValueError("its vocabulary is the path of another file, which is never opened")
        size = options.pop("vocabulary_size", None)
        options.pop("has_input_vocabulary", None)  # Keras 2's note of where the vocabulary lies
        layer = super().from_config(options)
        layer._stored_size = size if isinstance(size, int) else None
        return layer


class StringReader(Lookup):
    """A lookup of strings. They become ids in Python, and the rest can be traced."""

    def _array(self, values: object) -> Array:
        return as_strings(values).array  # type: ignore[arg-type]

    def _adapted(self, inputs: TextLike | TextStandIn) -> StringTensor | TextStandIn:
        if isinstance(inputs, Tensor):
            raise TypeError(
                f'it takes strings, not {inputs.dtype}: write Input(..., dtype="string")'
            )
        return inputs if isinstance(inputs, TextStandIn) else as_strings(inputs)

    def _ids_of(self, tokens: Sequence[Token]) -> list[int]:
        ids, unknown = self._vocabulary.ids, self._vocabulary.first_oov
        if not self._vocabulary.oov_slots and (absent := [x for x in tokens if x not in ids]):
            raise ValueError(
                f"{absent[0]!r:.40} is not in the vocabulary, and num_oov_indices is 0"
            )
        return [ids.get(token, unknown) for token in tokens]

    def _ids(self, texts: StringTensor) -> Array:
        return np.array(self._ids_of(self._tokens(texts)), np.int64).reshape(texts.shape)

    def _ids_shape(self, sizes: Sequence[Size]) -> Sequence[Size | None]:
        return sizes

    def call(self, inputs: StringTensor | TextStandIn) -> Tensor:
        if isinstance(inputs, TextStandIn):
            return self._encoded(inputs.ids_for((self, inputs.ndim)))
        return self._encoded(ef.constant(self._ids(inputs)))


@builtin
class StringLookup(StringReader):
    """Each string's id, or with `invert` each id's string."""

    max_tokens: int | None = None
    num_oov_indices: int = 1
    mask_token: str | None = None
    oov_token: str = "[UNK]"
    vocabulary: Tokens | None = None
    idf_weights: Weights = None
    invert: bool = False
    output_mode: str = "int"
    pad_to_max_tokens: bool = False
    sparse: bool = False
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.num_oov_indices > 1:
            raise ValueError("num_oov_indices above 1 needs TensorFlow's hash of strings: use 1")
        super().__post_init__()
        self._start(self.num_oov_indices, self.mask_token, self.oov_token)

    def adapt(self, data: object, steps: int | None = None) -> None:
        """Learns the vocabulary from an array, or from an iterable of batches."""
        self._adapt(data, steps)

    def _adapted(self, inputs: TextLike | TextStandIn) -> StringTensor | TextStandIn:
        return ef.convert_to_tensor(inputs) if self.invert else super()._adapted(inputs)  # type: ignore[arg-type,return-value]

    def call(self, inputs: Tensor | StringTensor | TextStandIn) -> Tensor | StringTensor:  # type: ignore[override]
        if not isinstance(inputs, Tensor):
            return super().call(inputs)
        require_eager("making strings from ids")
        known = self._vocabulary
        tokens = [*known.special, *known.tokens]
        return StringTensor(
            each_string(
                lambda i: tokens[i] if 0 <= i < len(tokens) else known.oov_token, inputs.array
            )
        )


@builtin
class IntegerLookup(Lookup):
    """Each integer's id, or with `invert` each id's integer."""

    max_tokens: int | None = None
    num_oov_indices: int = 1
    mask_token: int | None = None
    oov_token: int = -1
    vocabulary: Tokens | None = None
    vocabulary_dtype: str = "int64"
    idf_weights: Weights = None
    invert: bool = False
    output_mode: str = "int"
    sparse: bool = False
    pad_to_max_tokens: bool = False

    def __post_init__(self) -> None:
        if self.vocabulary_dtype != "int64":
            raise ValueError(f'vocabulary_dtype must be "int64", not {self.vocabulary_dtype!r}')
        super().__post_init__()
        self._start(self.num_oov_indices, self.mask_token, self.oov_token)

    def adapt(self, data: object, steps: int | None = None) -> None:
        """Learns the vocabulary from an array, or from an iterable of batches."""
        self._adapt(data, steps)

    def _array(self, values: object) -> Array:
        return np.asarray(values).astype(np.int64)

    def _adapted(self, inputs: Tensor | Array) -> Tensor:
        return ef.cast(inputs if isinstance(inputs, Tensor) else self._array(inputs), np.int64)

    def call(self, inputs: Tensor) -> Tensor:
        known = self._vocabulary
        if self.invert:
            tokens = self._array([*known.special, *known.tokens, known.oov_token])
            is_known = (inputs >= 0) & (inputs < len(known))
            return ef.gather(tokens, ef.where(is_known, inputs, len(known)))
        ids, is_known = _searched(known.ids, inputs)
        if known.oov_slots:
            ids = ef.where(is_known, ids, known.first_oov + inputs % known.oov_slots)
        else:
            message = "an integer is not in the vocabulary, and num_oov_indices is 0"
            ids = p.check(ids, ef.reduce_all(is_known), message=message)
        return self._encoded(ids)


def _searched(table: Mapping[Token, int], sought: Tensor) -> tuple[Tensor, Tensor]:
    """The values of the keys `sought`, and whether each is in the table, by binary search."""
    place = ef.zeros_like(sought)
    if not table:
        return place, ef.zeros_like(sought, np.bool_)
    keys, values = (ef.constant(x, np.int64) for x in zip(*sorted(table.items()), strict=True))
    for bit in reversed(range((len(table) - 1).bit_length())):
        further = ef.minimum(place + 2**bit, len(table) - 1)
        place = ef.where(ef.gather(keys, further) <= sought, further, place)
    return ef.gather(values, place), ef.equal(ef.gather(keys, place), sought)
