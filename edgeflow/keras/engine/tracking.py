"""Finding the layers, variables and metrics that an object holds, and the weights that they own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast

import numpy as np

from edgeflow.core import Variable, as_dtype, init_scope
from edgeflow.core.types import DTypeLike, TensorLike
from edgeflow.keras import initializers

_Kind = TypeVar("_Kind")
_stored_elements: ContextVar[int | None] = ContextVar("stored_elements", default=None)


def held(value: Any, kind: type[_Kind]) -> Iterator[_Kind]:
    """The objects of a kind in a value, through lists, tuples and dicts."""
    if isinstance(value, kind):
        yield value
    elif isinstance(value, list | tuple | Mapping) and value:
        items = value.values() if isinstance(value, Mapping) else value
        # A vocabulary may be long, and holds none of them.
        if not isinstance(next(iter(items)), str | int | float):
            for item in items:
                yield from held(item, kind)


def attributes(owner: Any, kind: type[_Kind]) -> list[_Kind]:
    """Those in an object's attributes, once each, in the order of their assignment."""
    return list(dict.fromkeys(x for value in vars(owner).values() for x in held(value, kind)))


class Weight(Variable):
    """`keras.Variable`: a variable with what training needs to know of it."""

    path = ""
    learnable = True  # as it was declared; `trainable` also says whether it is frozen
    regularizer: Any = None
    constraint: Any = None

    def __init__(
        self,
        initializer: TensorLike | str | Callable[..., TensorLike],
        shape: Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        trainable: bool = True,
        *,
        name: str | None = None,
    ) -> None:
        """From a value, or from an initializer and a shape."""
        value = initializer
        if isinstance(initializer, str) or callable(initializer):
            if shape is None:
                raise ValueError("a variable that is made by an initializer needs a shape")
            value = initializers.get(initializer)(tuple(shape), dtype=dtype or "float32")
        super().__init__(cast(TensorLike, value), trainable, name, dtype, shape)
        self.path, self.learnable = self.name, trainable


@contextmanager
def left_blank(stored_elements: int | None) -> Iterator[None]:
    """Weights that a file is about to fill skip their initializers, and are no larger than it."""
    token = _stored_elements.set(stored_elements)
    try:
        yield
    finally:
        _stored_elements.reset(token)


def make_weight(path: str, shape: Sequence[Any], initializer: Any, dtype: Any) -> Weight:
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in shape):
        raise ValueError(f'the weight "{path}" needs a fixed shape, not {tuple(shape)}')
    sizes, dtype = tuple(map(int, shape)), as_dtype(dtype)
    with init_scope():
        if (left := _stored_elements.get()) is None:
            value = np.asarray(initializers.get(initializer)(sizes, dtype=dtype), dtype)
        elif math.prod(sizes) > left:
            raise ValueError(f'"{path}" of the shape {sizes} is not among the stored weights')
        else:
            _stored_elements.set(left - math.prod(sizes))
            value = np.zeros(sizes, dtype)
        if value.shape != sizes:
            raise ValueError(f'the initializer of "{path}" gave {value.shape}, not {sizes}')
        weight = Weight(value, name=path.rpartition("/")[2])
    weight.path = path
    return weight
