"""The graph of objects in a checkpoint of TensorFlow's.

A variable is stored under one of the paths of attributes that lead to it, and which one depends on
what else was saved: a layer's kernel often lies under its optimizer. The graph has all the paths.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edgeflow.train.entries import MALFORMED, CheckpointError
from edgeflow.train.reader import VALUE_SUFFIX, CheckpointReader
from edgeflow.train.sorted_table import message_fields
from edgeflow.train.tracking import child_path

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
# A Keras object is given TensorFlow's values below this name, by their paths within it.
FOREIGN = "tensorflow"
# Below `FOREIGN`: for each optimizer, the variables that only its list leads to, by their places.
UNNAMED = "_unnamed"
_OPTIMIZED = "/_trainable_variables/"
_MOST_PATHS = 1_000_000


@dataclass(frozen=True)
class _Object:
    """A TrackableObject. A variable has the key of its value."""

    children: dict[str, int]
    key: str | None

    @classmethod
    def parse(cls, content: bytes) -> _Object:
        fields = message_fields(content)
        references, tensors = map(message_fields, fields[1]), map(message_fields, fields[2])
        children = {b"".join(each[2]).decode(): sum(each[1]) for each in references}
        keys = (b"".join(each[3]).decode() for each in tensors)
        values = (key.removesuffix(VALUE_SUFFIX) for key in keys if key.endswith(VALUE_SUFFIX))
        return cls(children, next(values, None))


def _paths(objects: list[_Object]) -> Iterator[tuple[str, str]]:
    """Shortest first. Objects that share much have too many paths, and the longest are left out."""
    pending: deque[tuple[str, tuple[int, ...]]] = deque([("", (0,))])
    count = 0
    while pending:
        path, places = pending.popleft()
        found = objects[places[-1]]
        if found.key is not None:
            yield path, found.key
        count += len(found.children)
        children = found.children.items() if count <= _MOST_PATHS else ()
        pending += [(child_path(path, n), (*places, i)) for n, i in children if i not in places]


def variable_paths(reader: CheckpointReader) -> dict[str, str]:
    """From every path of attributes that leads to a variable, to the key of its value."""
    if GRAPH_KEY not in reader.entries:
        return {}
    content = np.asarray(reader.get_tensor(GRAPH_KEY), object).item()
    try:
        return dict(_paths(list(map(_Object.parse, message_fields(content)[1]))))
    except MALFORMED as error:
        raise CheckpointError(f"cannot read the objects of {reader.path}: {error}") from None


def unnamed_variables(paths: Mapping[str, str]) -> dict[str, str]:
    """Keras 3 leaves out the layers in a list or dict, so only an optimizer has their weights."""
    named = {key for path, key in paths.items() if _OPTIMIZED not in f"/{path}"}
    owners: dict[str, int] = {}
    found = {}
    for key in paths.values():
        if key not in named:
            # The key is a path too, and the same for all the ways to one optimizer.
            owner, _, place = f"/{key}".rpartition(_OPTIMIZED)
            found[f"{UNNAMED}/{owners.setdefault(owner, len(owners))}/{place}"] = key
    return found
