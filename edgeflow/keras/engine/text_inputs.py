"""Strings in a traced model. No graph holds text, so it takes the ids that layers make of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, Protocol, TypeAlias

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorShape, TensorSpec
from edgeflow.core.shapes import STRING
from edgeflow.core.strings import StringTensor
from edgeflow_converter.compose import arrays
from edgeflow_converter.ir import Array

Size: TypeAlias = int | Tensor


class TextReader(Protocol):
    """A layer that turns strings into ids in Python, and may go on from those in a graph."""

    def _ids(self, texts: StringTensor) -> Array: ...

    def _ids_shape(self, sizes: Sequence[Size]) -> Sequence[Size | None]:
        """For strings of these sizes. None is a size that depends on the text."""


# A layer, and the rank that the strings have when they reach it.
Reading: TypeAlias = tuple[TextReader, int]


@dataclass(frozen=True, eq=False)
class TextStandIn:
    """What a model gets in place of a string tensor while it is traced."""

    shape: TensorShape
    ids_for: Callable[[Reading], Tensor]
    dtype = STRING

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            "in a traced model, strings can only go to TextVectorization or StringLookup. "
            "Change them in a Dataset's map, or in the layer's `standardize`"
        )


def at_rank(sizes: Sequence[Size], rank: int) -> list[Size]:
    """A model adds or drops a last axis of size 1, to fit its Input."""
    return [*sizes, 1][:rank]


def blank_spec(shape: Sequence[int | str | None]) -> TensorSpec:
    """Of a tensor that lends its sizes to `blank_text`. The last is the free number of tokens."""
    return TensorSpec([*shape, None], np.int32)


def blank_text(blank: Tensor, readings: list[Reading]) -> TextStandIn:
    """A stand-in whose ids have only the right shape. It notes who reads it in `readings`."""
    *sizes, tokens = arrays.sizes(blank)

    def zeros(reading: Reading) -> Tensor:
        if reading not in readings:
            readings.append(reading)
        layer, rank = reading
        shape = layer._ids_shape(at_rank(sizes, rank))
        return ef.zeros([tokens if size is None else size for size in shape], np.int64)

    return TextStandIn(blank.shape[:-1], zeros)
