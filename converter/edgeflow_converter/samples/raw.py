"""Photos, texts and sounds as they are, for a pipeline's own steps to prepare."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.ir.task import Medium, RawSample
from edgeflow_converter.samples import audio, images, text
from edgeflow_converter.samples.batch import SampleError
from edgeflow_converter.samples.files import Files, kind_of, listing, reading, split_key, visible

_KINDS = {Medium.IMAGE: "image", Medium.AUDIO: "audio"}
_TEXT_SUFFIXES = (".txt", ".text", ".md", "")
_CHARACTERS_IN_A_NAME = 40


@dataclass(frozen=True)
class Raw:
    """`name` says where it came from. `label` is its true class, where a folder's name gives it."""

    sample: RawSample
    name: str
    label: str | None = None


def raw_samples(data: object, medium: Medium) -> tuple[Iterator[Raw] | None, object]:
    """The samples, or None if `data` holds the network's own inputs; and `data` to use then.

    Telling the two apart takes an iterable's first element, which the second result has again.
    """
    if isinstance(data, str | os.PathLike):
        return _from_files([data], medium), data
    if isinstance(data, Files):
        return None if data.has_options else _from_files(data.paths, medium), data
    if medium is Medium.IMAGE and _is_pixels(data, ranks=(4,)):
        data = list(np.asarray(data))
    elif _is_raw(data, medium):
        data = [data]
    if isinstance(data, Mapping) or hasattr(data, "__array__") or not isinstance(data, Iterable):
        return None, data
    items = iter(data)
    first = list(itertools.islice(items, 1))
    all_items = itertools.chain(first, items)
    if first and (isinstance(first[0], Raw) or _is_raw(first[0], medium)):
        return (_in_memory(item, place, medium) for place, item in enumerate(all_items)), data
    if first and medium is Medium.TEXT and _texts_in(first[0]) is not None:
        texts = (each for item in all_items for each in _texts_in(item) or ())
        return (named_text(each) for each in texts), data
    return None, all_items if items is data else data


def named_text(sample: str, label: str | None = None) -> Raw:
    is_long = len(sample) > _CHARACTERS_IN_A_NAME
    return Raw(sample, f"{sample[:_CHARACTERS_IN_A_NAME]}..." if is_long else sample, label)


def _is_pixels(item: object, ranks: tuple[int, ...]) -> bool:
    if not isinstance(item, np.ndarray):
        return False
    return item.dtype == np.uint8 and item.ndim in ranks and item.shape[-1] == 3


def _is_raw(item: object, medium: Medium) -> bool:
    if medium is Medium.IMAGE:
        return _is_pixels(item, ranks=(3,)) or hasattr(item, "getbands")
    if medium is Medium.TEXT:
        return isinstance(item, str)
    return isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], int)


def _texts_in(batch: object) -> list[str] | None:
    """The texts of a dataset's element: an array of strings, alone or with its labels."""
    batch = batch[0] if isinstance(batch, tuple) and batch else batch
    if not hasattr(batch, "__array__"):
        return None
    array = np.asarray(batch)
    items = array.ravel().tolist() if array.dtype.kind in "OSU" else []
    if not items or not all(isinstance(each, str | bytes) for each in items):
        return None
    return [each.decode(errors="replace") if isinstance(each, bytes) else each for each in items]


def _in_memory(item: object, place: int, medium: Medium) -> Raw:
    name = f"sample {place}"
    if isinstance(item, Raw):
        return item
    if not _is_raw(item, medium):
        raise SampleError(f"{name} is a {type(item).__name__}, unlike the first")
    if isinstance(item, str):
        return named_text(item)
    if isinstance(item, tuple):
        return Raw((_mono(np.asarray(item[0]), name), item[1]), name)
    return Raw(images.pixels_of(item), name)


def _mono(sound: Array, name: str) -> Array:
    if sound.ndim != 1 or sound.dtype.kind != "f":
        raise SampleError(f"{name} must be one channel of floats from -1 to 1, with its rate")
    return sound.astype(np.float32)


def _from_files(paths: Iterable[str | os.PathLike[str]], medium: Medium) -> Iterator[Raw] | None:
    found: list[tuple[Path, Path | None]] = []
    for given in paths:
        path, key = split_key(os.fspath(given))
        if key is not None or not path.exists():
            return None
        if not path.is_dir():
            found.append((path, None))
        elif medium is Medium.TEXT:
            documents = [x for x in visible(path) if x.suffix.lower() == ".txt"]
            found += [(file, path) for file in documents or listing(path)]
        else:
            found += [(file, path) for file in listing(path)]
    if not found or not _holds(found[0][0], medium):
        return None
    return (raw for file, folder in found for raw in _read(file, folder, medium))


def _holds(file: Path, medium: Medium) -> bool:
    with reading(file):
        kind = kind_of(file)
    if medium is Medium.TEXT:
        return kind in ("table", "json") and file.suffix.lower() in _TEXT_SUFFIXES
    return kind == _KINDS[medium]


def _read(file: Path, folder: Path | None, medium: Medium) -> Iterator[Raw]:
    """A text file in a folder is one sample. One that is named by itself has one on each line."""
    parts = file.relative_to(folder).parts if folder else ()
    label = parts[0] if len(parts) > 1 else None
    if not _holds(file, medium):
        raise SampleError(f"{file}: it is not {medium.name.lower()}, as the files before it are")
    with reading(file):
        if medium is Medium.IMAGE:
            yield Raw(images.read_pixels(file), str(file), label)
        elif medium is Medium.AUDIO:
            yield Raw(audio.decode_wav(file.read_bytes()), str(file), label)
        else:
            with text.open_text(file) as opened:
                lines = [text.stripped(line) for line in text.lines_of(opened)]
            if not any(lines):
                raise SampleError("the file has no text")
            if folder:
                yield Raw("\n".join(lines).strip(), str(file), label)
            else:
                yield from (Raw(x, f"{file}:{place}") for place, x in enumerate(lines, 1) if x)
