"""Sample data in files and folders: which file feeds which input, and how it is scaled."""

from __future__ import annotations

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgeflow_converter.ir import Array, DType
from edgeflow_converter.ir.provenance import Scaling
from edgeflow_converter.samples import arrays, audio, fitting, images, tables
from edgeflow_converter.samples.batch import Batch, SampleError, Spec, names_of
from edgeflow_runtime.paths import require_local

LAYOUTS = ("channels-last", "channels-first")
_KINDS_IN_FOLDERS = {
    **dict.fromkeys(images.SUFFIXES, "image"),
    **dict.fromkeys((".wav", ".wave"), "audio"),
    **dict.fromkeys((".npy", ".npz"), "array"),
}
_MOST_FILES_IN_A_CHUNK = 32
# An object, or a list of values. A vocabulary's first line, such as [PAD], is neither.
_JSON_START = re.compile(rb'\{|\[([-\d\[\]{"]|true|false|null|NaN|Infinity)')


@dataclass(frozen=True)
class Files:
    """Each path may be written INPUT=PATH, and an .npz file PATH:ARRAY.

    Values become (x * scale - mean) / std. `layout` says where the model has its channels,
    `sample_rate` what audio it was trained on, and `decimal` how a table writes a fraction.
    Without `independent_rows`, no files share a batch and no table is cut. `stored` is the
    scaling that a model recorded, which fills in what is not given.
    """

    paths: Sequence[str | os.PathLike[str]]
    scale: float | None = None
    mean: Sequence[float] = ()
    std: Sequence[float] = ()
    layout: str | None = None
    sample_rate: int | None = None
    decimal: str | None = None
    independent_rows: bool = True
    stored: Scaling = field(default_factory=Scaling)

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise SampleError(f'the layout is {" or ".join(LAYOUTS)}, not "{self.layout}"')
        if 0 in self.std:
            raise SampleError("a standard deviation of 0 would divide by zero")

    @property
    def has_options(self) -> bool:
        """Whether the user said how the files are to be prepared."""
        given = (self.scale, self.layout, self.sample_rate)
        return any(each is not None for each in given) or bool(self.mean or self.std)

    def are_images(self) -> bool:
        """Judged by the first file."""
        text = os.fspath(self.paths[0])
        path = split_key(text)[0]
        path = path if path.exists() else split_key(text.partition("=")[2] or text)[0]
        first = listing(path)[0] if path.is_dir() else path
        with reading(first):
            return kind_of(first) == "image"

    def chunks(self, specs: Sequence[Spec]) -> Iterator[Batch]:
        by_name = {spec.name: spec for spec in specs}
        named = [_split_name(os.fspath(path), specs) for path in self.paths]
        # As many bare paths as inputs feed them in order, unless each file holds every input.
        in_order = len(named) == len(specs) > 1 and not any(name for name, _ in named)
        if in_order and not all(_covers(path, specs) for _, path in named):
            named = [(spec.name, path) for spec, (_, path) in zip(specs, named, strict=True)]
        if not any(name for name, _ in named):
            chunks = (x for _, path in named for x in self._read(path, specs))
            yield from _joined(chunks) if self.independent_rows else chunks
            return
        if not all(name for name, _ in named):
            raise SampleError("write every file as INPUT=PATH, or none")
        if twice := [name for name, n in Counter(name for name, _ in named).items() if n > 1]:
            raise SampleError(f'there are several files for the input "{twice[0]}"')
        if len(named) == 1:
            yield from replace(self, paths=[named[0][1]]).chunks([by_name[named[0][0]]])
            return
        yield from _side_by_side([self._read(path, [by_name[name]]) for name, path in named])

    def _read(self, text: str, specs: Sequence[Spec]) -> Iterator[Batch]:
        path, key = split_key(text)
        if not path.is_dir():
            yield from self._read_file(path, key, specs)
            return
        for file in listing(path):
            relative = file.relative_to(path)
            for chunk in self._read_file(file, None, specs):
                if chunk.labels is None and len(relative.parts) > 1:
                    chunk = replace(chunk, labels=np.full(chunk.count, relative.parts[0]))
                yield chunk

    def _read_file(self, path: Path, key: str | None, specs: Sequence[Spec]) -> Iterator[Batch]:
        with reading(path):
            kind = kind_of(path)
            scaled = self._with_stored_scaling(kind)
            if kind in ("image", "audio") and len(specs) != 1:
                raise SampleError(
                    f"the model has the inputs {names_of(specs)}: write each as INPUT=PATH"
                )
            chunks: Iterable[Batch]
            if kind == "image":
                image = images.read_image(path, specs[0], self.layout, scaled.scale)
                chunks = [Batch({specs[0].name: image.values[None]}, names=(str(path),))]
                # Measurements have no range to be scaled by, so they are treated as an array is.
                kind = "image" if image.is_pixels else "array"
            elif kind == "audio":
                chunks = [audio.read_audio(path, specs[0], self.sample_rate)]
            elif kind == "table":
                chunks = tables.read_table(path, specs, self.decimal, self.independent_rows)
            else:
                chunks = [arrays.read_arrays(path, key, specs)]
            for chunk in chunks:
                feeds = dict(chunk.feeds)
                for spec in specs:
                    if spec.name in feeds:
                        feeds[spec.name] = scaled._prepared(
                            feeds[spec.name], spec, kind, len(specs)
                        )
                yield replace(chunk, feeds=feeds)

    def _with_stored_scaling(self, kind: str) -> Files:
        stored = self.stored
        if stored.for_images != (kind == "image"):
            return self
        scale = stored.scale if self.scale is None else self.scale
        return replace(self, scale=scale, mean=self.mean or stored.mean, std=self.std or stored.std)

    def _prepared(self, array: Array, spec: Spec, kind: str, input_count: int) -> Array:
        array = fitting.as_numbers(array, spec)
        whole_runs = array.ndim and fitting.fits(array.shape[1:], spec.shape)
        if spec.shape and fitting.with_sample_axis(array, spec) is None and not whole_runs:
            movable = self.layout and array.ndim > 2
            moved = fitting.with_channels_moved(array, spec) if movable else None
            if moved is None:
                raise fitting.shape_error(array, spec)
            array = moved
        # Token ids and masks beside an image are not pixels.
        holds_ids = spec.dtype.kind != "f" and not spec.scale and input_count > 1
        if holds_ids or (self.scale is None and not self.mean and not self.std):
            return images.unscaled(array, spec) if kind == "image" else array
        default_scale = 1 / 255 if kind == "image" else 1
        scale = default_scale if self.scale is None else self.scale
        rows = fitting.with_sample_axis(array, spec)
        if rows is not None and len(spec.shape) > 1:
            array = rows
        real: DType = np.dtype(np.float64 if spec.dtype == np.float64 else np.float32)
        mean = self._per_channel(np.asarray(self.mean or [0], real), array, spec)
        std = self._per_channel(np.asarray(self.std or [1], real), array, spec)
        return (array.astype(real) * np.asarray(scale, real) - mean) / std

    def _per_channel(self, vector: Array, array: Array, spec: Spec) -> Array:
        if len(vector) == 1:
            return vector[0]
        first = len(spec.shape) > 2 and images.channels_first(spec.shape[1:], self.layout)
        shaped = vector.reshape(-1, *[1] * (len(spec.shape) - 2 if first else 0))
        channels = array.shape[-shaped.ndim] if array.ndim else 1
        if channels != len(vector):
            raise SampleError(f"--mean or --std has {len(vector)} values for {channels} channels")
        return shaped


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong becomes one error that names the file."""
    try:
        yield
    except SampleError as error:
        raise SampleError(f"{path}: {error}") from None
    except OSError as error:
        raise SampleError(f"{path}: {error.strerror or error}") from None


def kind_of(path: Path) -> str:
    """By content, since extensions are often wrong."""
    with path.open("rb") as file:
        head = file.read(128)
    if not head:
        raise SampleError("the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise SampleError("this is a Git LFS pointer, not the data; run `git lfs pull`")
    if head.startswith((b"\x93NUMPY", b"PK")):
        return "array"
    if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
        return "audio"
    if images.is_image(path, head):
        return "image"
    # Whatever the encoding, the characters that begin JSON are ASCII among other bytes.
    begins_like_json = _JSON_START.match(re.sub(rb"[^!-~]", b"", head))
    return "json" if begins_like_json or path.suffix.lower() == ".json" else "table"


def split_key(text: str) -> tuple[Path, str | None]:
    require_local(text)
    file, colon, key = text.rpartition(":")
    if colon and not os.path.exists(text) and os.path.isfile(file):
        return Path(file), key
    return Path(text), None


def _split_name(text: str, specs: Sequence[Spec]) -> tuple[str, str]:
    if "=" not in text or split_key(text)[0].exists():
        return "", text
    for spec in specs:
        if text.startswith(f"{spec.name}="):
            return spec.name, text[len(spec.name) + 1 :]
    name, _, path = text.partition("=")
    if split_key(path)[0].exists():
        raise SampleError(f'the model has no input "{name}"; its inputs are {names_of(specs)}')
    return "", text


def _covers(text: str, specs: Sequence[Spec]) -> bool:
    """Whether this one file holds every input by name."""
    path, key = split_key(text)
    return key is None and {spec.name for spec in specs} <= arrays.names_in(path)


def visible(folder: Path) -> list[Path]:
    """The files in a folder and below it that are not hidden, in natural order."""

    def is_hidden(path: Path) -> bool:
        return any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)

    files = (path for path in folder.rglob("*") if not is_hidden(path) and path.is_file())
    return sorted(files, key=lambda path: (_natural_order(path), path))


def listing(folder: Path) -> list[Path]:
    """The folder's files of its commonest kind. Others are strays."""
    found: dict[str, list[Path]] = {}
    for path in visible(folder):
        if kind := _KINDS_IN_FOLDERS.get(path.suffix.lower()):
            found.setdefault(kind, []).append(path)
    if not found:
        raise SampleError(f"{folder}: the folder has no images, WAV, .npy or .npz files")
    return max((found[kind] for kind in sorted(found, reverse=True)), key=len)


def _natural_order(path: Path) -> list[str | int]:
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def _joined(chunks: Iterable[Batch]) -> Iterator[Batch]:
    """Runs of images or sounds of one shape, as one chunk."""

    def likeness(chunk: Batch) -> object:
        """Chunks without names are arrays or tables, which are like nothing else."""
        shapes = [array.shape[1:] for array in chunk.feeds.values()]
        return (shapes, chunk.labels is None) if chunk.names else object()

    for _, alike in itertools.groupby(chunks, likeness):
        while group := list(itertools.islice(alike, _MOST_FILES_IN_A_CHUNK)):
            if len(group) == 1:
                yield group[0]
                continue
            labels = [x.labels for x in group if x.labels is not None]
            yield Batch(
                {name: np.concatenate([x.feeds[name] for x in group]) for name in group[0].feeds},
                sum(x.count for x in group),
                np.concatenate(labels) if labels else None,
                tuple(name for x in group for name in x.names),
            )


def _side_by_side(streams: Sequence[Iterator[Batch]]) -> Iterator[Batch]:
    """One stream for each input. Streams that come in pieces of different sizes are realigned."""
    pending: list[Batch | None] = [None] * len(streams)
    while True:
        heads = [x or next(stream, None) for x, stream in zip(pending, streams, strict=True)]
        present = [x for x in heads if x is not None]
        if not present:
            return
        if len(present) < len(heads):
            raise SampleError("the inputs' files have different numbers of samples")
        # An array file has a count of 0, since its first axis need not count samples. It is cut
        # only to keep step with a stream that does count them.
        step = min((x.count for x in present if x.count), default=None)
        taken = [_rows(x, slice(step)) for x in present]
        pending = [_rows(x, slice(step, None)) if _has_more(x, step) else None for x in present]
        yield Batch(
            {name: array for x in taken for name, array in x.feeds.items()},
            labels=next((x.labels for x in taken if x.labels is not None), None),
            names=next((x.names for x in taken if x.names), ()),
        )


def _has_more(chunk: Batch, step: int | None) -> bool:
    return step is not None and all(x.ndim and len(x) > step for x in chunk.feeds.values())


def _rows(chunk: Batch, rows: slice) -> Batch:
    feeds = {name: x[rows] if x.ndim else x for name, x in chunk.feeds.items()}
    labels = None if chunk.labels is None else chunk.labels[rows]
    return Batch(feeds, len(range(chunk.count)[rows]), labels, chunk.names[rows])
