"""From pixels to what a network was trained on, and from its scores to ImageNet's classes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

import edgeflow as ef
from edgeflow.core import Tensor
from edgeflow.keras import ops
from edgeflow.keras.applications.assembly import IMAGENET_CLASSES
from edgeflow.keras.engine.symbolic import KerasTensor
from edgeflow.keras.loading import downloads
from edgeflow.keras.loading.images import is_channels_first
from edgeflow_converter.ir import Array

__all__ = ["decode_predictions", "preprocess_input"]

Pixels = TypeVar("Pixels", Array, Tensor, KerasTensor)

_CLASSES = "download.tensorflow.org/data/imagenet_class_index.json"
_CLASSES_MD5 = "c2c37ea517e94d9795004a39431a14cb"
_CAFFE_MEAN_BGR = (103.939, 116.779, 123.68)
TORCH_MEAN, TORCH_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _floats(x: Pixels) -> Pixels:
    if isinstance(x, KerasTensor):
        return x if x.dtype.kind == "f" else cast(KerasTensor, ops.cast(x, "float32"))
    if isinstance(x, np.ndarray):
        dtype = x.dtype if x.dtype.kind == "f" else np.float32
        return x.astype(dtype, copy=not x.flags.writeable)
    tensor = ef.convert_to_tensor(x)
    return tensor if tensor.dtype.kind == "f" else ef.cast(tensor, "float32")


def preprocess_input(x: Pixels, data_format: str | None = None, mode: str = "caffe") -> Pixels:
    """Takes RGB pixels from 0 to 255. As in Keras, a NumPy array of floats is overwritten.

    "tf" scales to between -1 and 1, "torch" standardizes by ImageNet's statistics, and "caffe"
    gives BGR less ImageNet's mean.
    """
    if mode not in ("caffe", "tf", "torch"):
        raise ValueError(f'mode is "caffe", "tf" or "torch", not {mode!r}')
    x, channels_first = _floats(x), is_channels_first(data_format)

    def by_channel(values: tuple[float, ...]) -> Array:
        return np.array(values, x.dtype).reshape((3, 1, 1) if channels_first else 3)

    if mode == "tf":
        x /= 127.5
        x -= 1.0
    elif mode == "torch":
        x /= 255.0
        x -= by_channel(TORCH_MEAN)
        x /= by_channel(TORCH_DEVIATION)
    else:
        x = x[..., ::-1, :, :] if channels_first else x[..., ::-1]
        x -= by_channel(_CAFFE_MEAN_BGR)
    return x


def as_in_caffe(x: Pixels, data_format: str | None = None) -> Pixels:
    """RGB pixels from 0 to 255, as BGR less ImageNet's mean."""
    return preprocess_input(x, data_format, "caffe")


def within_one(x: Pixels, data_format: str | None = None) -> Pixels:
    """Pixels from 0 to 255, scaled to between -1 and 1."""
    return preprocess_input(x, data_format, "tf")


def unchanged(x: Pixels, data_format: str | None = None) -> Pixels:
    """The network scales its pixels itself."""
    return x


def decode_predictions(preds: ArrayLike, top: int = 5) -> list[list[tuple[str, str, float]]]:
    """For each row of scores, the best classes as (WordNet id, name, score)."""
    scores = np.asarray(preds)
    if scores.ndim != 2 or scores.shape[1] != IMAGENET_CLASSES:
        raise ValueError(f"ImageNet's scores have the shape [batch, 1000], not {scores.shape}")
    path = downloads.published_file(_CLASSES, _CLASSES_MD5, "models")
    classes = json.loads(Path(path).read_bytes())
    return [
        [(*classes[str(number)], row[number]) for number in row.argsort()[::-1][:top]]
        for row in scores
    ]
