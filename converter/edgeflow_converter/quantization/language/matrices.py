"""A decoder's matrices in their narrow forms. They wait in a temporary file, not in memory."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.compose import arrays
from edgeflow_converter.compose.quantization import Scope, dynamically_rounded
from edgeflow_converter.importers.language.decoder import Columns, Matrix, column_runs, columns_at
from edgeflow_converter.ir import Array, Value
from edgeflow_converter.ir.types import FLOAT32
from edgeflow_converter.quantization import rounding
from edgeflow_converter.quantization.rounding import BLOCK, Rounded


class Scratch:
    """Keeps matrices in nameless files of a folder. Each lasts as long as its mapping."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file(self) -> BinaryIO:
        return tempfile.TemporaryFile(dir=self.folder)

    @staticmethod
    def mapped(file: BinaryIO, dtype: type[np.generic], inputs: int) -> Array:
        """The matrix whose columns were written to the file."""
        file.flush()
        return np.asarray(np.memmap(file, dtype, "r")).reshape(-1, inputs).T


@dataclass(frozen=True, eq=False)
class HalfMatrix:
    halves: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.halves.shape[0], self.halves.shape[1]

    def columns(self, start: int, stop: int) -> Array:
        return self.halves[:, start:stop].astype(FLOAT32)

    def product(self, x: Value) -> Value:
        return p.matmul(x, rounding.widened(self.halves))

    def look_up(self, indices: Value) -> Value:
        return columns_at(rounding.widened(self.halves), indices)


@dataclass(frozen=True, eq=False)
class IntegerMatrix:
    """Eight bits with a scale for each column, or four with one for each block of a column."""

    rounded: Rounded

    @property
    def shape(self) -> tuple[int, int]:
        return self.rounded.integers.shape[0], self.rounded.integers.shape[1]

    def columns(self, start: int, stop: int) -> Array:
        integers, scales = self.rounded.integers, self.rounded.scales
        part = replace(
            self.rounded, integers=integers[:, start:stop], scales=scales[..., start:stop]
        )
        return part.floats()

    def product(self, x: Value) -> Value:
        """Hidden states have a few very large features, which spoil only their own block."""
        if self.shape[0] % BLOCK:
            return p.matmul(x, self.rounded.value())
        return p.matmul(dynamically_rounded(x, Scope.BLOCKS, BLOCK), self.rounded.value())

    def look_up(self, indices: Value) -> Value:
        return columns_at(self.rounded.value(), indices)

    def times(self, factors: Array) -> IntegerMatrix:
        """With each column multiplied by its factor."""
        return _with_scales(self.rounded, self.rounded.scales * factors)


@dataclass(frozen=True, eq=False)
class JoinedMatrix:
    """Two matrices side by side, so that each can have its own number of bits."""

    left: Matrix
    right: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], self.left.shape[1] + self.right.shape[1]

    def columns(self, start: int, stop: int) -> Array:
        border = self.left.shape[1]
        left = self.left.columns(min(start, border), min(stop, border))
        return np.hstack([left, self.right.columns(max(start - border, 0), max(stop - border, 0))])

    def product(self, x: Value) -> Value:
        return arrays.concatenate([self.left.product(x), self.right.product(x)], -1)

    def look_up(self, indices: Value) -> Value:
        # Counted from the border, a column of the left matrix is negative, and so counts back.
        places = indices - self.left.shape[1]
        left = self.left.look_up(p.minimum(places, -1))
        right = self.right.look_up(p.maximum(places, 0))
        return p.select(arrays.expand_dims(p.less(places, 0), -1), left, right)


def _with_scales(rounded: Rounded, scales: Array) -> IntegerMatrix:
    """The scales of blocks become float16 values if they can, since a file then stores them so."""
    halves = rounding.to_float16(scales) if rounded.block else None
    return IntegerMatrix(
        replace(rounded, scales=scales if halves is None else halves.astype(FLOAT32))
    )


def collected(runs: Iterable[Rounded], scratch: Scratch) -> IntegerMatrix:
    """One matrix of consecutive runs of columns."""
    scales = []
    with scratch.file() as file:
        for run in runs:
            file.write(run.integers.T.tobytes())
            scales.append(run.scales)
        whole = replace(run, integers=scratch.mapped(file, np.int8, len(run.integers)))
    return _with_scales(whole, np.concatenate(scales, -1))


def in_eight_bits(matrix: Columns, scratch: Scratch) -> IntegerMatrix:
    return collected((rounding.to_int8(run, 1) for _, run in column_runs(matrix)), scratch)


def in_float16(matrix: Matrix, scratch: Scratch) -> Matrix:
    """The matrix itself, if its weights are beyond float16's range."""
    with scratch.file() as file:
        for _, run in column_runs(matrix):
            if (halves := rounding.to_float16(run)) is None:
                return matrix
            file.write(halves.T.tobytes())
        return HalfMatrix(scratch.mapped(file, np.float16, matrix.shape[0]))
