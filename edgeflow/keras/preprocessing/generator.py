"""`ImageDataGenerator`, with which older programs read, vary and standardize their images."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgeflow.keras.loading.folders import Folder
from edgeflow.keras.loading.images import channels_of, img_to_array, is_channels_first, load_img
from edgeflow.keras.preprocessing.distortions import Distortion
from edgeflow.keras.preprocessing.flows import Batch, Flow, FolderFlow, list_images, part_of
from edgeflow.keras.utils import to_categorical
from edgeflow_converter.ir import Array

_EPSILON = 1e-6
_CLASS_MODES = ("categorical", "binary", "sparse", "input", None)


def _drawn_shift(shifts: float | Sequence[float], size: int) -> float:
    """A float is a bound, an int a number of whole steps, and a list holds the choices."""
    if not shifts:
        return 0
    if isinstance(shifts, float):
        shift = np.random.uniform(-shifts, shifts)
    else:
        shift = np.random.choice(np.asarray(shifts)) * np.random.choice([-1, 1])
    return float(shift * size if np.max(shifts) < 1 else shift)


def _drawn_within(bound: float) -> float:
    return np.random.uniform(-bound, bound) if bound else 0


@dataclass(eq=False)
class ImageDataGenerator:
    """Holds how images are varied at random and standardized. `flow` gives batches of them."""

    featurewise_center: bool = False
    samplewise_center: bool = False
    featurewise_std_normalization: bool = False
    samplewise_std_normalization: bool = False
    zca_whitening: bool = False
    zca_epsilon: float = 1e-6
    rotation_range: float = 0
    width_shift_range: float | Sequence[float] = 0.0
    height_shift_range: float | Sequence[float] = 0.0
    brightness_range: Sequence[float] | None = None
    shear_range: float = 0.0
    zoom_range: float | Sequence[float] = 0.0
    channel_shift_range: float = 0.0
    fill_mode: str = "nearest"
    cval: float = 0.0
    horizontal_flip: bool = False
    vertical_flip: bool = False
    rescale: float | None = None
    preprocessing_function: Callable[[Array], ArrayLike] | None = None
    data_format: str | None = None
    validation_split: float = 0.0
    interpolation_order: int = 1
    _: KW_ONLY
    dtype: DTypeLike | None = None

    def __post_init__(self) -> None:
        if self.zca_whitening or is_channels_first(self.data_format):
            raise ValueError("ImageDataGenerator supports neither zca_whitening nor channels_first")
        if self.fill_mode not in ("constant", "nearest", "reflect", "wrap"):
            raise ValueError(
                f"fill_mode is constant, nearest, reflect or wrap, not {self.fill_mode}"
            )
        if not 0 <= self.validation_split < 1:
            raise ValueError(f"validation_split is from 0 to below 1, not {self.validation_split}")
        zoom = self.zoom_range
        self._zooms = (1 - zoom, 1 + zoom) if isinstance(zoom, int | float) else tuple(zoom)
        if any(x is not None and len(x) != 2 for x in (self._zooms, self.brightness_range)):
            raise ValueError("zoom_range and brightness_range are pairs of bounds")
        self.featurewise_center |= self.featurewise_std_normalization
        self.samplewise_center |= self.samplewise_std_normalization
        self.dtype = self.dtype or "float32"
        self.mean: Array | None = None
        self.std: Array | None = None

    def fit(
        self, x: ArrayLike, augment: bool = False, rounds: int = 1, seed: int | None = None
    ) -> None:
        """Takes the statistics of each channel, for the `featurewise` options."""
        if seed is not None:
            np.random.seed(seed)
        images = self._images(x) * (self.rescale or 1)
        if augment:
            images = np.stack([self.random_transform(x) for _ in range(rounds) for x in images])
        self.mean = images.mean((0, 1, 2), np.float64).astype(images.dtype).reshape(1, 1, -1)
        self.std = images.std((0, 1, 2), np.float64).astype(images.dtype).reshape(1, 1, -1)

    def standardize(self, x: Array) -> Array:
        """Applies `preprocessing_function`, `rescale` and then the statistics, to one image."""
        if self.preprocessing_function:
            x = np.asarray(self.preprocessing_function(x))
        if self.rescale:
            x = x * self.rescale
        if self.samplewise_center:
            x = x - x.mean()
        if self.samplewise_std_normalization:
            x = x / (x.std() + _EPSILON)
        if not self.featurewise_center:
            return x
        if self.mean is None:
            warnings.warn("the featurewise options do nothing until `fit` is called", stacklevel=2)
            return x
        x = x - self.mean
        if self.featurewise_std_normalization and self.std is not None:
            x = x / (self.std + _EPSILON)
        return x

    def _drawn(self, shape: Sequence[int], seed: int | None) -> Distortion:
        """The numbers are drawn in Keras's order."""
        if seed is not None:
            np.random.seed(seed)
        theta = _drawn_within(self.rotation_range)
        tx = _drawn_shift(self.height_shift_range, shape[0])
        ty = _drawn_shift(self.width_shift_range, shape[1])
        shear = _drawn_within(self.shear_range)
        zx, zy = (
            (1, 1)
            if self._zooms == (1, 1)
            else np.random.uniform(self._zooms[0], self._zooms[1], 2)
        )
        horizontal = np.random.random() < 0.5 and self.horizontal_flip
        vertical = np.random.random() < 0.5 and self.vertical_flip
        intensity = _drawn_within(self.channel_shift_range) or None
        bounds = self.brightness_range
        brightness = None if bounds is None else np.random.uniform(bounds[0], bounds[1])
        return Distortion(theta, tx, ty, shear, zx, zy, horizontal, vertical, intensity, brightness)

    def get_random_transform(
        self, img_shape: Sequence[int], seed: int | None = None
    ) -> dict[str, float | None]:
        return dataclasses.asdict(self._drawn(img_shape, seed))

    def apply_transform(self, x: Array, transform_parameters: Mapping[str, Any]) -> Array:
        distortion = Distortion(**transform_parameters)
        return distortion.applied(x, self.fill_mode, self.cval, self.interpolation_order)

    def random_transform(self, x: Array, seed: int | None = None) -> Array:
        return self.apply_transform(x, self.get_random_transform(x.shape, seed))

    def _images(self, x: ArrayLike) -> Array:
        images = np.asarray(x, self.dtype)
        if images.ndim != 4:
            raise ValueError(f"images are [count, height, width, channels], not {images.shape}")
        return images

    def _prepared(self, images: Sequence[Array] | Array) -> Array:
        return np.array([self.standardize(self.random_transform(x)) for x in images], self.dtype)

    def flow(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: ArrayLike | None = None,
        seed: int | None = None,
        *,
        subset: str | None = None,
    ) -> Flow:
        """Batches of these images, with any labels and weights."""
        images = self._images(x)
        others = [] if y is None else [np.asarray(v) for v in (y, sample_weight) if v is not None]
        if any(len(each) != len(images) for each in others):
            raise ValueError(f"{len(images)} images need as many labels and weights")
        kept = np.arange(len(images))[part_of(len(images), self.validation_split, subset)]
        has_classes = subset and others and others[0].dtype.kind in "iub"
        if has_classes and (missing := np.setdiff1d(others[0], others[0][kept]).tolist()):
            raise ValueError(f"the {subset} subset has no label {missing[0]}: shuffle the data")

        def make_batch(places: Array) -> Batch:
            batch = self._prepared(images[kept[places]])
            return (batch, *(each[kept[places]] for each in others)) if others else batch

        return Flow(make_batch, len(kept), batch_size, shuffle, seed)

    def flow_from_directory(
        self,
        directory: Folder,
        target_size: Sequence[int] = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        *,
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
    ) -> FolderFlow:
        """Batches of the images in a folder with a subfolder for each class."""
        channels_of(color_mode)
        if class_mode not in _CLASS_MODES:
            raise ValueError(f"class_mode is one of {_CLASS_MODES}, not {class_mode!r}")
        listing = list_images(directory, classes, follow_links, self.validation_split, subset)
        paths, labels, names = listing.paths, listing.labels, listing.class_names
        assert labels is not None and names is not None
        print(f"Found {len(paths)} images belonging to {len(names)} classes.")

        def read(path: str) -> Array:
            image = load_img(path, color_mode, target_size, interpolation, keep_aspect_ratio)
            return img_to_array(image)

        def make_batch(places: Array) -> Batch:
            batch = self._prepared([read(paths[place]) for place in places])
            if class_mode is None:
                return batch
            if class_mode == "input":
                return batch, batch.copy()
            if class_mode == "categorical":
                return batch, to_categorical(labels[places], len(names))
            return batch, labels[places].astype(self.dtype)

        flow = FolderFlow(make_batch, len(paths), batch_size, shuffle, seed)
        flow.describe(directory, listing)
        return flow
