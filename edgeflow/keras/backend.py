"""The settings that Keras keeps for a whole process."""

from __future__ import annotations

from collections import Counter

__all__ = ["backend", "clear_session", "epsilon", "floatx", "image_data_format"]

EPSILON = 1e-7
_names_given: Counter[str] = Counter()


def unique_name(stem: str) -> str:
    """dense, dense_1, dense_2 and so on."""
    _names_given[stem] += 1
    return stem if _names_given[stem] == 1 else f"{stem}_{_names_given[stem] - 1}"


def clear_session() -> None:
    """Starts the numbering of automatic layer names again."""
    _names_given.clear()


def backend() -> str:
    return "edgeflow"


def epsilon() -> float:
    return EPSILON


def floatx() -> str:
    return "float32"


def image_data_format() -> str:
    return "channels_last"
