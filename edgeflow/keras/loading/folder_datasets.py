"""Datasets of the images, texts or sounds in a folder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

import edgeflow as ef
from edgeflow.core import Tensor, TensorSpec
from edgeflow.core.strings import StringTensor, as_strings
from edgeflow.data import AUTOTUNE, Dataset
from edgeflow.data.elements import Element
from edgeflow.data.mapping import Declared
from edgeflow.keras.layers.preprocessing import cropped_to_proportion
from edgeflow.keras.loading import folders
from edgeflow.keras.loading.folders import Folder, Labels, Listing
from edgeflow.keras.loading.images import channels_of, is_channels_first

_Sample: TypeAlias = Tensor | StringTensor
_IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png")
_INTERPOLATIONS = ("bilinear", "nearest", "bicubic")


class FolderDataset(Dataset):
    """A Dataset that also tells which classes and files it has."""

    class_names: list[str] | None
    file_paths: list[str]


@dataclass(frozen=True)
class _Reader:
    """How a file becomes a sample. Threads pay off only where decoding takes long."""

    read: Callable[[StringTensor], _Sample]
    spec: TensorSpec
    threads: int | None = None
    needs_padding: bool = False

    def samples(self, listing: Listing, shuffle_buffer: int, seed: int | None) -> Dataset:
        read, paths, labels = self.read, as_strings(listing.paths), listing.labels
        rows = Dataset.from_tensor_slices(paths if labels is None else (paths, labels))
        rows = rows.shuffle(shuffle_buffer, seed) if shuffle_buffer else rows
        if labels is None:
            return Dataset(Declared(rows.map(read, self.threads).stage, Element(None, [self.spec])))
        pairs = rows.map(lambda path, label: (read(path), label), self.threads)
        specs = [self.spec, TensorSpec(labels.shape[1:], labels.dtype)]
        return Dataset(Declared(pairs.stage, Element((None, None), specs)))

    def datasets(
        self,
        listing: Listing,
        batch_size: int | None,
        shuffle: bool,
        seed: int | None,
        validation_split: float | None,
        subset: str | None,
        verbose: bool,
    ) -> FolderDataset | list[FolderDataset]:
        parts = folders.split(listing, validation_split, subset, shuffle, seed)
        if verbose:
            names = listing.class_names
            classes = "" if names is None else f" belonging to {len(names)} classes"
            print(f"Found {len(listing.paths)} files{classes}.")
        # The files are in a random order already, so each pass only mixes neighbours, as in Keras.
        shuffle_buffer = 1024 if batch_size is None else 8 * batch_size
        results = []
        for name, part in parts.items():
            if verbose and name:
                print(f"Using {len(part.paths)} files for {name}.")
            is_shuffled = shuffle and (subset, name) != ("both", "validation")
            rows = self.samples(part, shuffle_buffer if is_shuffled else 0, seed)
            if batch_size is not None:
                rows = (rows.padded_batch if self.needs_padding else rows.batch)(batch_size)
            dataset = FolderDataset((rows.prefetch(AUTOTUNE) if self.threads else rows).stage)
            dataset.class_names, dataset.file_paths = part.class_names, part.paths
            results.append(dataset)
        return results if subset == "both" else results[0]


def image_dataset_from_directory(
    directory: Folder,
    labels: Labels = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: str = "rgb",
    batch_size: int | None = 32,
    image_size: int | Sequence[int] = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    interpolation: str = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    data_format: str | None = None,
    *,
    verbose: bool = True,
) -> FolderDataset | list[FolderDataset]:
    """Batches of images from 0 to 255, with their labels. `subset="both"` gives two Datasets."""
    channels, channels_first = channels_of(color_mode), is_channels_first(data_format)
    size = (image_size, image_size) if isinstance(image_size, int) else tuple(image_size)
    if len(size) != 2 or min(size) < 1:
        raise ValueError(f"image_size is (height, width), not {image_size}")
    height, width = map(int, size)
    if (method := interpolation.lower()) not in _INTERPOLATIONS:
        raise ValueError(f"interpolation is one of {', '.join(_INTERPOLATIONS)}, not {method!r}")
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError("choose one of crop_to_aspect_ratio and pad_to_aspect_ratio")

    def read(path: StringTensor) -> Tensor:
        image = ef.io.decode_image(ef.io.read_file(path), channels, expand_animations=False)
        if crop_to_aspect_ratio:
            image = cropped_to_proportion(image[None], height, width)[0]
        if pad_to_aspect_ratio:
            image = ef.image.resize_with_pad(image, height, width, method)
        else:
            image = ef.image.resize(image, (height, width), method)
        return ef.transpose(image, (2, 0, 1)) if channels_first else image

    shape = (channels, height, width) if channels_first else (height, width, channels)
    spec = TensorSpec(shape, np.uint8 if method == "nearest" else np.float32)
    listing = folders.list_folder(
        directory, _IMAGE_SUFFIXES, labels, label_mode, class_names, follow_links
    )
    reader = _Reader(read, spec, AUTOTUNE)
    return reader.datasets(listing, batch_size, shuffle, seed, validation_split, subset, verbose)


def text_dataset_from_directory(
    directory: Folder,
    labels: Labels = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    max_length: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    *,
    verbose: bool = True,
) -> FolderDataset | list[FolderDataset]:
    """Batches of the bytes of each .txt file, at most `max_length` of them, with their labels."""

    def read(path: StringTensor) -> StringTensor:
        text = ef.io.read_file(path)
        return text if max_length is None else ef.strings.substr(text, 0, max_length)

    listing = folders.list_folder(
        directory, (".txt",), labels, label_mode, class_names, follow_links
    )
    reader = _Reader(read, TensorSpec((), ef.string))
    return reader.datasets(listing, batch_size, shuffle, seed, validation_split, subset, verbose)


def audio_dataset_from_directory(
    directory: Folder,
    labels: Labels = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    sampling_rate: int | None = None,
    output_sequence_length: int | None = None,
    ragged: bool = False,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    *,
    verbose: bool = True,
) -> FolderDataset | list[FolderDataset]:
    """Batches of each WAV file's [samples, channels], with their labels.

    A sound is resampled to any `sampling_rate`, then cut or padded to `output_sequence_length`.
    Without that, it is padded to the longest of its batch.
    """
    if ragged:
        raise ValueError("there are no ragged tensors: give an output_sequence_length")
    length = output_sequence_length
    for name, value in ("sampling_rate", sampling_rate), ("output_sequence_length", length):
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, not {value}")

    def read(path: StringTensor) -> Tensor:
        decoded = ef.audio.decode_wav(ef.io.read_file(path))
        sound, rate = decoded.audio.numpy(), int(decoded.sample_rate)
        if sampling_rate not in (None, rate):
            from scipy.signal import resample_poly

            sound = resample_poly(sound, sampling_rate, rate)
        if length is not None:
            sound = np.pad(sound[:length], [(0, max(length - len(sound), 0)), (0, 0)])
        return ef.constant(sound, np.float32)

    listing = folders.list_folder(
        directory, (".wav",), labels, label_mode, class_names, follow_links
    )
    reader = _Reader(read, TensorSpec((length, None), np.float32), needs_padding=length is None)
    return reader.datasets(listing, batch_size, shuffle, seed, validation_split, subset, verbose)
