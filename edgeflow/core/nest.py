"""Nested tuples, lists and dicts of leaves. As in TensorFlow, a dict's leaves go by sorted key."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from edgeflow.core.types import Leaf, Structure

__all__ = ["flatten", "is_nested", "map_structure", "pack_sequence_as"]


# Cached, since a check against Mapping is slow and every training step walks its batch.
_is_nested_type: Callable[[type], bool] = lru_cache(256)(
    lambda kind: issubclass(kind, tuple | list | Mapping)
)


def is_nested(structure: object) -> bool:
    return _is_nested_type(type(structure))


def flatten_with_paths(
    structure: object, path: tuple[str | int, ...] = ()
) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Each leaf, after the keys, field names and indices that lead to it."""
    if isinstance(structure, Mapping):
        for key in sorted(structure):
            yield from flatten_with_paths(structure[key], (*path, key))
    elif isinstance(structure, tuple | list):
        names = getattr(structure, "_fields", range(len(structure)))
        for name, item in zip(names, structure, strict=True):
            yield from flatten_with_paths(item, (*path, name))
    else:
        yield path, structure


def flatten(structure: Any) -> list[Any]:
    if not _is_nested_type(type(structure)):
        return [structure]
    listed = isinstance(structure, (tuple, list))
    items = structure if listed else map(structure.__getitem__, sorted(structure))
    return [leaf for item in items for leaf in flatten(item)]


def named_tuple(like: object, items: Iterable[Leaf]) -> tuple[Leaf, ...]:
    """A named tuple of the same class as `like`."""
    kind: Callable[..., tuple[Leaf, ...]] = type(like)  # type: ignore[assignment]
    return kind(*items)


def _pack(structure: Any, leaves: Iterator[Leaf]) -> Structure[Leaf]:
    if not _is_nested_type(type(structure)):
        return next(leaves)
    if not isinstance(structure, (tuple, list)):
        packed = {key: _pack(structure[key], leaves) for key in sorted(structure)}
        return {key: packed[key] for key in structure}
    items = [_pack(item, leaves) for item in structure]
    if hasattr(structure, "_fields"):
        return named_tuple(structure, items)
    return tuple(items) if isinstance(structure, tuple) else items


def pack_sequence_as(structure: object, flat_sequence: Sequence[object]) -> Any:
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return _pack(structure, iter(flat_sequence))


def outline(structure: Any) -> Hashable:
    """Equal for structures that differ in their leaves alone. Lists count as tuples."""
    if not _is_nested_type(type(structure)):
        return None
    if isinstance(structure, (tuple, list)):
        return tuple(map(outline, structure))
    return frozenset((key, outline(item)) for key, item in structure.items())


def assert_same_structure(first: object, second: object) -> None:
    if outline(first) != outline(second):
        shown = (map_structure(lambda _: ..., each) for each in (first, second))
        raise ValueError("the structures differ: {} against {}".format(*shown))


def map_structure(func: Callable[..., Any], *structures: object) -> Any:
    for other in structures[1:]:
        assert_same_structure(structures[0], other)
    return _pack(structures[0], iter(list(map(func, *map(flatten, structures)))))
