"""The settings that Keras keeps for a whole process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from edgeflow.core import Variable
from edgeflow.core.types import TensorLike
from edgeflow.keras import backend_functions
from edgeflow.keras.backend_functions import *  # noqa: F403

__all__ = [
    "backend", "clear_session", "epsilon", "floatx", "get_value", "image_data_format", "set_value",
    *backend_functions.__all__,
]  # fmt: skip

EPSILON = 1e-7
_names_given: Counter[str] = Counter()
_names_in_block: ContextVar[Counter[str]] = ContextVar("names_in_block")


def unique_name(stem: str) -> str:
    """dense, dense_1, dense_2 and so on."""
    given = _names_in_block.get(_names_given)
    given[stem] += 1
    return stem if given[stem] == 1 else f"{stem}_{given[stem] - 1}"


@contextmanager
def names_from_the_start() -> Iterator[None]:
    """Automatic names count from 0 in this block, so that a file gives the same ones each time."""
    token = _names_in_block.set(Counter())
    try:
        yield
    finally:
        _names_in_block.reset(token)


def clear_session() -> None:
    """Starts the numbering of automatic layer names again."""
    _names_given.clear()


def backend() -> str:
    return "edgeflow"


def get_value(x: object) -> object:
    return x.numpy() if hasattr(x, "numpy") else x


def set_value(x: Variable, value: TensorLike) -> None:
    x.assign(value)


def epsilon() -> float:
    return EPSILON


def floatx() -> str:
    return "float32"


def image_data_format() -> str:
    return "channels_last"
