"""The outputs of `edgeflow run`: joining those of several runs, ranking and saving them."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from edgeflow.cli.terminal import UsageError, json_values
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir import Array

if TYPE_CHECKING:
    from edgeflow_converter.samples import Batch
    from edgeflow_runtime import Spec

# A .npz file is a zip archive, and is also what a name without a suffix gets.
_SUFFIXES = (".npz", ".npy", ".zip", "")
_SAMPLE_FILES = "sample_files"
CLASSES_SHOWN = 3


@dataclass
class Results:
    """What each run gave, and for how many samples."""

    pieces: dict[str, list[Array]] = field(default_factory=dict)
    counts: list[int] = field(default_factory=list)
    sample_files: list[str] = field(default_factory=list)

    def add(self, batch: Batch, outputs: Mapping[str, Array]) -> None:
        for name, array in outputs.items():
            self.pieces.setdefault(name, []).append(batch.without_padding(array))
        self.counts.append(batch.count)
        self.sample_files += batch.names

    def joined(self) -> dict[str, Array]:
        """Along the first axis. Results that differ in other axes stay apart, as NAME/0, NAME/1."""
        outputs = {}
        for name, arrays in self.pieces.items():
            if len(arrays) == 1:
                outputs[name] = arrays[0]
            elif len({array.shape[1:] for array in arrays}) == 1:
                outputs[name] = np.concatenate([np.atleast_1d(array) for array in arrays])
            else:
                outputs |= {f"{name}/{run}": array for run, array in enumerate(arrays)}
        return outputs

    def origins(self) -> dict[str, Array]:
        """As NAME/sample, the sample behind each row of an output that has not one row for each.

        A detector's boxes are such an output. The number is that of the run's first sample.
        """
        first_samples = np.cumsum([0, *self.counts[:-1]])
        origins = {}
        for name, arrays in self.pieces.items():
            rows = [len(np.atleast_1d(array)) for array in arrays]
            is_joined = len(arrays) > 1 and len({array.shape[1:] for array in arrays}) == 1
            if is_joined and rows != self.counts:
                origins[f"{name}/sample"] = np.repeat(first_samples, rows)
        return origins

    def save(self, path: str) -> None:
        from edgeflow_converter.base.atomic import atomic_file

        outputs, origins = self.joined(), self.origins()
        if path.lower().endswith(".npy"):
            self._require_one_array(outputs, origins)
            with atomic_file(path) as file:
                np.save(file, next(iter(outputs.values())))
            return
        stays_apart = outputs.keys() != self.pieces.keys()
        if self.sample_files and (origins or stays_apart):
            origins[_SAMPLE_FILES] = np.array(self.sample_files)
        arrays = outputs | {name: x for name, x in origins.items() if name not in outputs}
        # np.savez would take an output named "file" for its own argument.
        with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)

    def _require_one_array(
        self, outputs: Mapping[str, Array], origins: Mapping[str, Array]
    ) -> None:
        if len(outputs) != 1:
            raise UsageError(f"a .npy file holds one array, but there are {len(outputs)}; use .npz")
        (arrays,) = self.pieces.values()
        if origins and len({array.shape[:1] for array in arrays}) > 1:
            raise UsageError(
                "the samples give different numbers of rows, and a .npy file could not say "
                "which are whose; use .npz"
            )


def require_array_suffix(path: str | None) -> None:
    if os.path.splitext(path or "")[1].lower() not in _SUFFIXES:
        raise UsageError(f"cannot write {path}: the formats are .npz and .npy")


@dataclass(frozen=True)
class Ranking:
    """A sample's best classes with their scores, of which None is one that is not finite."""

    sample: str
    best: list[tuple[str, float | None]]

    def as_json(self) -> dict[str, object]:
        top = [{"class": name, "score": score} for name, score in self.best]
        return {"sample": self.sample, "top": top}

    def __str__(self) -> str:
        best = ", ".join(f"{name} ({score})" for name, score in self.best)
        return one_line(f"{self.sample}: {best}")


def described(array: Array, with_values: bool) -> dict[str, object]:
    entry: dict[str, object] = {"dtype": array.dtype.name, "shape": array.shape}
    if with_values:
        entry["values"] = json_values(array)
    return entry


def rankings_of(
    outputs: Mapping[str, Array],
    specs: Sequence[Spec],
    classes: Sequence[str],
    samples: Sequence[str],
    count: int,
) -> list[Ranking]:
    """From the first output that has one score for each class."""
    from edgeflow_converter.samples.fitting import as_real

    for spec in specs:
        array = outputs.get(spec.name)
        if classes and array is not None and array.squeeze().shape[-1:] == (len(classes),):
            rows = as_real(array, spec).reshape(-1, len(classes)).astype(np.float64)
            names = samples if len(samples) == len(rows) else map(str, range(len(rows)))
            best = np.argsort(-rows, kind="stable")[:, :count]
            return [
                Ranking(name, [(classes[place], rounded(row[place])) for place in places])
                for name, row, places in zip(names, rows, best, strict=True)
            ]
    return []


def rounded(score: float) -> float | None:
    return float(f"{score:.4g}") if np.isfinite(score) else None
