"""Nested tuples, lists and dicts of leaves. As in TensorFlow, a dict's leaves go by sorted key."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

__all__ = ["flatten", "is_nested", "map_structure", "pack_sequence_as"]


def is_nested(structure: Any) -> bool:
    return isinstance(structure, tuple | list | Mapping)


def flatten_with_paths(structure: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, Any]]:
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
    return [leaf for _, leaf in flatten_with_paths(structure)]


def _pack(structure: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(structure, Mapping):
        packed = {key: _pack(structure[key], leaves) for key in sorted(structure)}
        return {key: packed[key] for key in structure}
    if isinstance(structure, tuple | list):
        items = [_pack(item, leaves) for item in structure]
        if hasattr(structure, "_fields"):
            return type(structure)(*items)
        return tuple(items) if isinstance(structure, tuple) else items
    return next(leaves)


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return _pack(structure, iter(flat_sequence))


def outline(structure: Any) -> Hashable:
    """Equal for structures that differ in their leaves alone. Lists count as tuples."""
    if isinstance(structure, Mapping):
        return frozenset((key, outline(item)) for key, item in structure.items())
    return tuple(map(outline, structure)) if isinstance(structure, tuple | list) else None


def assert_same_structure(first: Any, second: Any) -> None:
    if outline(first) != outline(second):
        shown = (map_structure(lambda _: ..., each) for each in (first, second))
        raise ValueError("the structures differ: {} against {}".format(*shown))


def map_structure(func: Callable[..., Any], *structures: Any) -> Any:
    for other in structures[1:]:
        assert_same_structure(structures[0], other)
    return _pack(structures[0], iter(list(map(func, *map(flatten, structures)))))
