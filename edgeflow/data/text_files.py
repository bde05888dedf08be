"""The stages that read text files, line by line or as a table."""

from __future__ import annotations

import csv
import gzip
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import numpy as np

from edgeflow.core.strings import StringTensor, as_strings
from edgeflow.data.elements import Element
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Pass, Step
from edgeflow.ops.records import CsvFormat

_BYTE_ORDER_MARKS_OF_UTF16 = ("\udcff\udcfe", "\udcfe\udcff")


@contextmanager
def _opened(path: str, is_gzip: bool) -> Iterator[TextIO]:
    """Strings are bytes, so those that are not UTF-8 pass through as they are."""
    with gzip.open(path, "rb") if is_gzip else open(path, "rb") as stored:
        file = io.TextIOWrapper(stored, "utf-8-sig", "surrogateescape")
        try:
            if file.read(2) in _BYTE_ORDER_MARKS_OF_UTF16:
                raise ValueError("it is in UTF-16 or UTF-32; save it as UTF-8")
            file.seek(0)
            yield file
        except (ValueError, EOFError, gzip.BadGzipFile) as error:
            raise ValueError(f"cannot read {path}: {error}") from None


def first_rows(path: str, is_gzip: bool, form: CsvFormat, count: int | None) -> list[list[str]]:
    """The cells of a table's first `count` rows, or of all, as text."""
    with _opened(path, is_gzip) as file:
        try:
            return list(islice(filter(None, csv.reader(file, form.dialect)), count))
        except csv.Error as error:
            raise ValueError(error) from None


@dataclass(frozen=True, eq=False)
class _FileStep(Step):
    """`upstream` gives the files' names."""

    is_gzip: bool

    def cardinality(self) -> int:
        return UNKNOWN_CARDINALITY

    def is_constant(self) -> bool:
        return False

    def _read(self, file: TextIO) -> Iterator[Element]:
        raise NotImplementedError

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        return islice(self._all(run), start, None)

    def _all(self, run: Pass) -> Iterator[Element]:
        for _, (name,) in self.upstream.elements(run, 0):
            with _opened(os.fspath(as_strings(name)), self.is_gzip) as file:
                yield from self._read(file)


@dataclass(frozen=True, eq=False)
class Lines(_FileStep):
    def _read(self, file: TextIO) -> Iterator[Element]:
        for line in file:
            text = line.removesuffix("\n").encode(errors="surrogateescape")
            yield Element(None, [StringTensor.of_one(text).array])


@dataclass(frozen=True, eq=False)
class CsvRows(_FileStep):
    form: CsvFormat
    has_header: bool

    def _read(self, file: TextIO) -> Iterator[Element]:
        reader, columns = csv.reader(file, self.form.dialect), self.form.columns
        try:
            for cells in islice(filter(None, reader), self.has_header, None):
                pairs = zip(self.form.values_of(cells), columns, strict=True)
                yield Element(
                    (None,) * len(columns), [np.array(x, each.dtype) for x, each in pairs]
                )
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {reader.line_num}: {error}") from None
