"""Reading text, and the rows of a table, as editors and spreadsheets save them."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from edgeflow_converter.samples.batch import SampleError

# In order of preference, since a short file is often plausible in several. With every code page
# allowed, a few accented letters are taken for Polish or Japanese.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
# On charset-normalizer's scale. Its default suits prose, and rejects lists of units or symbols.
_MOST_MESS = 2.0
_CHARACTERS_SNIFFED = 20_000
# Left inside a file by joining files, and at its end by DOS.
_MARKERS = "\ufeff\x1a"
_NOT_TEXT = "it is not text in UTF-8, UTF-16 or Windows-1252; nor is it .npy, .npz, WAV or an image"


class Row(NamedTuple):
    line: int
    cells: list[str]


def open_text(path: Path) -> TextIO:
    from charset_normalizer import from_path

    matches = from_path(path, cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    if not matches:
        raise SampleError(_NOT_TEXT)
    return path.open(encoding=min((match.encoding for match in matches), key=_ENCODINGS.index))


def stripped(text: str) -> str:
    return text.strip().strip(_MARKERS)


def lines_of(file: TextIO) -> Iterator[str]:
    """From the start of the file."""
    file.seek(0)
    for line in file:
        if "\0" in line:
            raise SampleError(_NOT_TEXT)
        yield line.lstrip(_MARKERS)


def find_delimiter(lines: Iterable[str], candidates: Sequence[str]) -> str:
    """The candidate that separates the cells. For a single column, that is the first."""
    from clevercsv import Sniffer

    sample = ""
    for line in lines:
        sample += line
        if len(sample) > _CHARACTERS_SNIFFED:
            break
    if not sample:
        return candidates[0]
    dialect = Sniffer().sniff(sample, delimiters=list(candidates))
    if dialect is None:
        raise SampleError(
            "it is not clear what separates the cells; use one of comma, semicolon and tab"
        )
    return dialect.delimiter or candidates[0]


def rows_of(file: TextIO, delimiter: str) -> Iterator[Row]:
    """Every row from the start of the file, with its cells stripped. A blank line has no cells."""
    lines = (line.rstrip(" \n") + "\n" for line in lines_of(file))
    # Unless it is strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield Row(reader.line_num, [stripped(cell) for cell in cells])
    except csv.Error as error:
        raise SampleError(f"line {reader.line_num}: {error}; check the quotes") from None
