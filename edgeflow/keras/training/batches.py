"""A batch as arrays, from the forms in which users give data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgeflow.core import nest
from edgeflow.core.strings import as_strings, is_text
from edgeflow_converter.ir import Array


def pack_x_y_sample_weight(x: object, y: object = None, sample_weight: object = None) -> object:
    """A batch as a `train_step` gets it. Inputs alone are in a tuple only if they are a list."""
    if sample_weight is not None:
        return x, y, sample_weight
    if y is not None:
        return x, y
    return (x,) if isinstance(x, tuple | list) else x


def unpack_x_y_sample_weight(data: Any) -> tuple[Any, Any, Any]:
    """The three parts of a batch, with None for those that it lacks."""
    if not isinstance(data, tuple | list):
        return data, None, None
    if not 1 <= len(data) <= 3:
        raise ValueError(f"a batch is x, (x, y) or (x, y, sample_weight), not {len(data)} parts")
    x, y, sample_weight = (*data, None, None)[:3]
    return x, y, sample_weight


def _is_array(x: Any) -> bool:
    while isinstance(x, list) and x and isinstance(x[0], list):
        x = x[0]
    return hasattr(x, "__array__") or (isinstance(x, list) and (not x or np.isscalar(x[0])))


def as_arrays(structure: Any) -> Any:
    """Lists of numbers, tensors and data frames become arrays, without a copy where they can."""
    if structure is None:
        return None
    if nest.is_nested(structure) and not _is_array(structure):
        if isinstance(structure, Mapping):
            return {key: as_arrays(item) for key, item in structure.items()}
        return (tuple if isinstance(structure, tuple) else list)(map(as_arrays, structure))
    if is_text(structure):
        return as_strings(structure).array
    array = np.asarray(structure)
    if array.dtype.kind == "O":  # a data frame whose columns differ in type
        try:
            array = array.astype(np.float32)
        except (TypeError, ValueError):
            raise ValueError("the data is ragged or not numeric: pad or encode it first") from None
    if array.dtype.kind not in "fiub":
        raise ValueError(f"the data must be numbers or strings, not {array.dtype}: encode it first")
    return array


def _plain(array: Array) -> Array:
    wanted = np.float32 if array.dtype.kind == "f" else array.dtype.newbyteorder("=")
    return np.asarray(array, wanted, order="C")


def as_batch(data: Any) -> Any:
    """Contiguous arrays, with float32 for all floats."""
    return nest.map_structure(lambda x: None if x is None else _plain(x), as_arrays(data))


def row_count(structure: Any) -> int:
    counts = {x.shape[0] if x.ndim else None for x in nest.flatten(structure) if x is not None}
    if len(counts) != 1 or None in counts:
        shapes = ", ".join(str(x.shape) for x in nest.flatten(structure) if x is not None)
        raise ValueError(
            f"the arrays must have one number of samples, but their shapes are {shapes}"
        )
    return int(counts.pop() or 0)


def rows_of(structure: Any, rows: Any) -> Any:
    return nest.map_structure(lambda x: None if x is None else _plain(x[rows]), structure)


def holds_arrays(x: Any) -> bool:
    """Whether this is the data itself, rather than an iterable of batches."""
    if isinstance(x, list) and x and isinstance(x[0], tuple) and not np.isscalar(x[0][0]):
        return False
    return nest.is_nested(x) or hasattr(x, "__array__")


def with_class_weights(
    batch: Any, class_weight: Mapping[int, float]
) -> tuple[object, Array, Array]:
    x, y, sample_weight = unpack_x_y_sample_weight(batch)
    if sample_weight is not None or not isinstance(y, np.ndarray):
        raise ValueError("class_weight needs one array of targets, and no sample_weight")
    classes = y.argmax(-1) if y.ndim > 1 and y.shape[-1] > 1 else np.rint(y)
    weights = np.ones(classes.shape, np.float32)
    for number, weight in class_weight.items():
        weights[classes == int(number)] = weight
    return x, y, weights
