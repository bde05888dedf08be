"""Reading .npy, .npz and JSON files. Pickled objects are never loaded."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import TypeAlias

import numpy as np

from edgeflow_converter.ir import Array
from edgeflow_converter.samples import fitting
from edgeflow_converter.samples.batch import LABEL_NAMES, Batch, SampleError, Spec, names_of
from edgeflow_converter.samples.text import lines_of, open_text

Contents: TypeAlias = Array | Mapping[str, "Contents"] | list["Contents"] | str | float | None
# What NumPy raises for a damaged file.
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error)


def load(path: Path) -> Contents:
    """An array (mapped, so that it streams), or a mapping of names to arrays or lists."""
    with path.open("rb") as file:
        binary = file.read(2) in (b"\x93N", b"PK")
    if binary:
        try:
            return np.load(path, mmap_mode="r", allow_pickle=False)
        except _DAMAGE as error:
            raise _unreadable(error) from None
    with open_text(path) as text:
        try:
            return json.loads("".join(lines_of(text)), object_pairs_hook=_without_repeats)
        except (json.JSONDecodeError, RecursionError) as error:
            raise SampleError(f"the file is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Contents]]) -> dict[str, Contents]:
    """The JSON reader would keep only the last value of a repeated key."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise SampleError(f'the key "{key}" appears {count} times')
    return dict(pairs)


def member(archive: Mapping[str, Contents], key: str) -> Contents:
    if key not in archive:
        raise SampleError(f'there is no array "{key}"; there are {_listed(archive)}')
    try:
        found = archive[key]
    except _DAMAGE as error:
        raise _unreadable(error) from None
    if isinstance(found, bytes):
        raise SampleError("this is a zip archive, but not of arrays; unpack it, or save it as CSV")
    return found


def names_in(path: Path) -> set[str]:
    try:
        loaded = load(path)
    except (SampleError, OSError):
        return set()
    return set(loaded) if isinstance(loaded, Mapping) else set()


def read_arrays(path: Path, key: str | None, specs: Sequence[Spec]) -> Batch:
    loaded = load(path)
    if not isinstance(loaded, Mapping):
        if key is not None:
            raise SampleError(f'the file is one array, so it has none named "{key}"')
        if len(specs) != 1:
            raise SampleError(
                f"the file is one array, but the model has the inputs {names_of(specs)}"
            )
        return Batch({specs[0].name: loaded}, count=0)
    keys = [key] if key is not None and len(specs) == 1 else _keys_for(loaded, specs)
    feeds = {spec.name: member(loaded, key) for spec, key in zip(specs, keys, strict=True)}
    partners = [f"y{key[1:]}" for key in keys if key[:2].lower() == "x_"]
    label = next((k for k in (*partners, *LABEL_NAMES) if k in loaded and k not in keys), None)
    return Batch(feeds, 0, None if label is None else np.asarray(member(loaded, label)))


def _keys_for(archive: Mapping[str, Contents], specs: Sequence[Spec]) -> list[str]:
    for keys in ([spec.name for spec in specs], [f"arr_{i}" for i in range(len(specs))]):
        if all(key in archive for key in keys):
            return keys
    if len(specs) != 1:
        raise SampleError(
            f"its arrays are {_listed(archive)}, but the model's inputs are {names_of(specs)}"
        )
    keys = [key for key in archive if key not in LABEL_NAMES]
    if len(keys) > 1:
        keys = [key for key in keys if _could_feed(member(archive, key), specs[0])]
    if len(keys) != 1:
        raise SampleError(
            f'its arrays are {_listed(archive)}; say which feeds "{specs[0].name}", as FILE:ARRAY'
        )
    return keys


def _could_feed(data: Contents, spec: Spec) -> bool:
    try:
        return fitting.with_sample_axis(fitting.as_numbers(data, spec), spec) is not None
    except SampleError:
        return False


def _listed(archive: Mapping[str, Contents]) -> str:
    return ", ".join(f'"{key}"' for key in archive) or "none"


def _unreadable(error: Exception) -> SampleError:
    if "pickle" in str(error) or "Python objects" in str(error):
        return SampleError("it holds Python objects, which are never loaded; save plain numbers")
    return SampleError(f"the file is damaged or cut short ({error})")
