"""Elements as a pipeline holds them: flat arrays beside the nest that they belong in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from edgeflow.core import convert_to_tensor, nest, random_state
from edgeflow.core.shapes import STRING, as_dtype
from edgeflow.core.strings import StringTensor, as_strings
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import DTypeLike, Leaf, Structure, TensorLike
from edgeflow.data.text import with_numpy_method
from edgeflow_converter.ir import Array

# One array of an element, and what a user may give or get for it.
ElementArray: TypeAlias = Array | np.generic
ArraySource: TypeAlias = (
    TensorLike | StringTensor | str | bytes | os.PathLike[str] | Sequence["ArraySource"]
)
# The structure of an element, with None for each of its arrays.
Layout: TypeAlias = tuple["Layout", ...] | dict[str, "Layout"] | None

_TEXT_KINDS = "SU"


class Element(NamedTuple):
    """`leaves` are arrays or NumPy scalars, in the order of `nest.flatten(layout)`.

    That of a string tensor is an array of objects. After `window`, they are Datasets.
    """

    layout: Layout
    leaves: Sequence[Any]


def layout_of(value: object) -> Layout:
    """Tuples and dicts are structure. A list is an array, as in TensorFlow."""
    if isinstance(value, Mapping):
        return {key: layout_of(item) for key, item in value.items()}
    if isinstance(value, tuple):
        items = map(layout_of, value)
        return nest.named_tuple(value, items) if hasattr(value, "_fields") else tuple(items)
    return None


def leaves_of(value: Any, layout: Layout) -> list[Any]:
    """The parts of `value` that stand where `layout` has None, in the order of `nest.flatten`."""
    if layout is None:
        return [value]
    if isinstance(layout, dict):
        keys: Any = sorted(layout)
        fits = isinstance(value, Mapping) and value.keys() == layout.keys()
    else:
        keys = range(len(layout))
        fits = isinstance(value, tuple | list) and len(value) == len(layout)
    if not fits:
        raise ValueError(f"{value!r:.80} does not have the structure {layout}")
    return [leaf for key in keys for leaf in leaves_of(value[key], layout[key])]


def _is_dataset(value: object) -> bool:
    return hasattr(value, "stage")


def array_of(value: Any, dtype: DTypeLike | None = None, *, copy: bool = True) -> ElementArray:
    """Numbers take the types that tensors would. Python's text becomes NumPy's str or bytes."""
    if isinstance(value, Tensor):
        value, copy = value.array, False
    if _is_dataset(value):
        return value
    if hasattr(value, "to_numpy"):  # a column of pandas, which has its own types for text
        value = value.to_numpy()
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, StringTensor) or (dtype is not None and as_dtype(dtype) == STRING):
        return as_strings(value).array
    if isinstance(first, str | bytes | os.PathLike) or getattr(first, "dtype", None) == np.object_:
        texts = np.array(value, object)
        if not all(isinstance(text, str | bytes | os.PathLike) for text in texts.flat):
            raise TypeError(f"an element holds numbers or text, not {value!r:.80}")
        return np.array([os.fspath(text) for text in texts.flat]).reshape(texts.shape)
    fits = isinstance(value, np.ndarray) and value.dtype.isnative and dtype in (None, value.dtype)
    if fits and (not copy or value.dtype.kind in _TEXT_KINDS):
        return value.copy() if copy else value
    return convert_to_tensor(value, dtype).array


def element_of(value: Structure[ArraySource]) -> Element:
    layout = layout_of(value)
    return Element(layout, [array_of(leaf) for leaf in leaves_of(value, layout)])


def source_element(value: Structure[ArraySource]) -> Element:
    """As `element_of`, but arrays that are read-only or mapped from a file are not copied."""

    def kept(leaf: ArraySource) -> ElementArray:
        may_change = isinstance(leaf, np.ndarray) and leaf.flags.writeable
        if may_change and not isinstance(leaf, np.memmap):
            leaf = np.array(leaf)
        return array_of(leaf, copy=False)

    layout = layout_of(value)
    return Element(layout, list(map(kept, leaves_of(value, layout))))


def tensors_of(value: object) -> Structure[Tensor]:
    """A function's result as an element's tensors: a list inside it is one of them."""
    layout = layout_of(value)
    return nest.pack_sequence_as(layout, [operand(leaf) for leaf in leaves_of(value, layout)])


def rows_of(array: Array) -> Iterable[ElementArray]:
    """NumPy would give the rows of a vector of objects as bare objects, with no shape."""
    return (array[row, ...] for row in range(len(array))) if array.dtype == STRING else array


def stacked(items: Sequence[ElementArray], dtype: DTypeLike | None = None) -> Array:
    return np.stack(items) if items[0].dtype == STRING else np.array(items, dtype)


def as_array(leaf: ElementArray) -> ElementArray:
    """Read-only, since a source or a cache may hold the same memory."""
    if not isinstance(leaf, np.ndarray) or not leaf.ndim:
        return leaf[()] if isinstance(leaf, np.ndarray) else leaf
    view = leaf.view(np.ndarray)
    view.flags.writeable = False
    return view


def as_tensor(leaf: ElementArray) -> Tensor | ElementArray:
    """As with `constant`, a string tensor passes for a Tensor."""
    if _is_dataset(leaf):
        return leaf
    if leaf.dtype.kind in _TEXT_KINDS:
        return with_numpy_method(as_array(leaf))
    return cast(Tensor, StringTensor(np.asarray(leaf))) if leaf.dtype == STRING else operand(leaf)


def unpacked(element: Element, convert: Callable[[ElementArray], Leaf]) -> Structure[Leaf]:
    if element.layout is None:
        return convert(element.leaves[0])
    return nest.pack_sequence_as(element.layout, list(map(convert, element.leaves)))


def call_on(function: Callable[..., Leaf], element: Element) -> Leaf:
    """A plain tuple's items are separate arguments."""
    value = unpacked(element, as_tensor)
    return function(*value) if type(value) is tuple else function(value)


def call_seeded(function: Callable[..., Leaf], element: Element, seed: int) -> Leaf:
    """As `call_on`, with the function's random numbers following from `seed` alone."""
    with random_state.use_seed(seed):
        return call_on(function, element)
