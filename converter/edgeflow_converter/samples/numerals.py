"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from edgeflow_converter.samples.batch import SampleError
from edgeflow_converter.samples.text import Row

_SPECIAL = {"true": 1.0, "false": 0.0, "nan": float("nan")} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
# Typographic and full-width signs, spaces and marks, and their plain forms.
_SPELLINGS = str.maketrans("\u2212\u00a0\u202f\u2019\uff0d\uff0e\uff0c", "-  '-.,")
_OTHER = {".": ",", ",": "."}
# By decimal mark: a sign, digits that may be grouped in threes, a fraction and an exponent.
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in _OTHER.items()
}


def _plain(cell: str, decimal: str) -> str | None:
    """The number as Python writes it, if the cell is a finite one."""
    text = cell.translate(_SPELLINGS).strip()
    if not _FORMS[decimal].fullmatch(text):
        return None
    return re.sub(f"[{_OTHER[decimal]} ']", "", text).replace(decimal, ".")


def parse(cell: str, decimal: str) -> float | None:
    if (plain := _plain(cell, decimal)) is not None:
        return float(plain)
    return _SPECIAL.get(cell.translate(_SPELLINGS).strip().lower())


def parse_integer(cell: str, decimal: str) -> int | None:
    """Exactly, with no detour through a float."""
    plain = _plain(cell, decimal)
    if plain is None or not math.isfinite(float(plain)):
        return None
    exact = Decimal(plain)
    return int(exact) if exact == exact.to_integral_value() else None


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def decimal_mark(rows: Iterable[Row], places: Sequence[int], delimiter: str) -> str:
    """The mark of the first number, in the columns at `places`, that reads in only one way."""
    doubt = None
    for line, cells in rows:
        for cell in (cells[place] for place in places if place < len(cells)):
            if "." in cell or "," in cell:
                point, comma = parse(cell, "."), parse(cell, ",")
                if (point is None) != (comma is None):
                    return "." if comma is None else ","
                # Where commas separate the cells, nobody groups thousands with a point.
                if point != comma and ("," in cell or delimiter == ";"):
                    doubt = doubt or f'line {line}: "{cell}" may be {point:g} or {comma:g}'
    if doubt:
        raise SampleError(f"{doubt}; say which with --decimal point or --decimal comma")
    return "."
