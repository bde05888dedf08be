"""`keras.utils`, under the name that Keras gives it: seeding, and preparing data for `fit`."""

from __future__ import annotations

import importlib
import random
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import edgeflow as ef
from edgeflow.core.missing import missing_name
from edgeflow.core.types import DTypeLike
from edgeflow.keras.backend import clear_session
from edgeflow.keras.engine.configuration import (
    custom_object_scope,
    get_custom_objects,
    register_keras_serializable,
)
from edgeflow.keras.engine.configuration import deserialize as deserialize_keras_object
from edgeflow.keras.engine.configuration import serialize as serialize_keras_object
from edgeflow.keras.training.batches import pack_x_y_sample_weight, unpack_x_y_sample_weight
from edgeflow_converter.ir import Array

# What is imported on first use.
_HOMES = {
    name: f"edgeflow.keras.{module}"
    for module, names in {
        "callbacks.progbar": ("Progbar",),
        "loading.array_datasets": ("split_dataset", "timeseries_dataset_from_array"),
        "loading.downloads": ("get_file",),
        "loading.folder_datasets": (
            "audio_dataset_from_directory",
            "image_dataset_from_directory",
            "text_dataset_from_directory",
        ),
        "loading.images": ("array_to_img", "img_to_array", "load_img", "save_img"),
        "models.plotting": ("plot_model",),
    }.items()
    for name in names
}

__all__ = [
    "CustomObjectScope", "PyDataset", "Sequence", "clear_session", "custom_object_scope",
    "deserialize_keras_object", "get_custom_objects", "normalize", "pack_x_y_sample_weight",
    "pad_sequences", "register_keras_serializable", "serialize_keras_object", "set_random_seed",
    "to_categorical", "unpack_x_y_sample_weight", *_HOMES,
]  # fmt: skip


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise missing_name(__name__, name, __all__)


def set_random_seed(seed: int) -> None:
    """Seeds Python's, NumPy's and edgeflow's global generators."""
    random.seed(seed)
    np.random.seed(seed)
    ef.random.set_seed(seed)


def to_categorical(x: ArrayLike, num_classes: int | None = None) -> Array:
    """Class numbers as float32 one-hot rows. A last axis of 1 is dropped first."""
    labels = np.asarray(x).astype(np.int64)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    count = num_classes or labels.max(initial=-1) + 1
    if (outside := labels[(labels < 0) | (labels >= count)]).size:
        raise ValueError(f"{outside[0]} is not one of {count} classes")
    return (labels[..., None] == np.arange(count)).astype(np.float32)


def normalize(x: ArrayLike, axis: int = -1, order: int = 2) -> Array:
    """Each vector along the axis, divided by its norm. Zeros stay zeros."""
    norms = np.linalg.norm(np.asarray(x), order, axis, keepdims=True)
    return np.asarray(x / np.where(norms == 0, 1, norms))


def pad_sequences(
    sequences: Iterable[Any],
    maxlen: int | None = None,
    dtype: DTypeLike = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: float = 0.0,
) -> Array:
    """Sequences as the rows of one array, padded or cut at the start ("pre") or end ("post")."""
    if not {padding, truncating} <= {"pre", "post"}:
        raise ValueError('padding and truncating are "pre" or "post"')
    rows = [np.asarray(row, dtype) for row in sequences]
    length = max(map(len, rows), default=0) if maxlen is None else maxlen
    item = next((row.shape[1:] for row in rows if len(row)), ())
    padded = np.full((len(rows), length, *item), value, dtype)
    for target, row in zip(padded, rows, strict=True):
        if count := min(len(row), length):
            kept = row[-count:] if truncating == "pre" else row[:count]
            target[slice(-count, None) if padding == "pre" else slice(count)] = kept
    return padded


class PyDataset:
    """Subclasses define `__len__`, and a `__getitem__` that gives one batch."""

    def __init__(self, **parallelism: Any) -> None: ...

    def on_epoch_end(self) -> None: ...


Sequence = PyDataset
CustomObjectScope = custom_object_scope
