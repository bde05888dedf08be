"""Numbers as people and spreadsheets write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from edgeflow_converter.samples.batch import SampleError

_SPECIAL = {"true": 1.0, "false": 0.0, "nan": float("nan")} | {
    sign + word: float(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
}
_SPELLINGS = str.maketrans("\u2212\u00a0\u202f\u2019\uff0d\uff0e\uff0c", "-  '-.,")
_OTHER = {".": ",", ",": "."}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+|(?=[{mark}]\d))"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, group in _OTHER.items()
}


def parse(cell: str, decimal: str) -> float | None:
    text = cell.translate(_SPELLINGS).strip()
    if _FORMS[decimal].fullmatch(text):
        return float(re.sub(f"[{_OTHER[decimal]} ']", "", text).replace(decimal, "."))
    return _SPECIAL.get(text.lower())


def is_number(cell: str) -> bool:
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def decimal_mark(rows: Iterable[tuple[int, list[str]]], delimiter: str) -> str:
    """The mark of the first number that can be read in only one way."""
    doubt = None
    for line, cells in rows:
        for cell in cells:
            if "." in cell or "," in cell:
                point, comma = parse(cell, "."), parse(cell, ",")
                if (point is None) != (comma is None):
                    return "." if comma is None else ","
                # Where commas part the cells, nobody groups thousands with a point.
                if point != comma and ("," in cell or delimiter == ";"):
                    doubt = doubt or f'line {line}: "{cell}" may be {point:g} or {comma:g}'
    if doubt:
        raise SampleError(f"{doubt}; say which with --decimal point or --decimal comma")
    return "."
