"""Decoding lines of CSV, and raw bytes."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeflow.core.shapes import STRING, as_dtype
from edgeflow.core.strings import StringTensor, TextLike, as_strings, is_text
from edgeflow.core.tensor import Tensor, operand
from edgeflow.core.types import DTypeLike
from edgeflow_converter.ir import Array, DType


@dataclass(frozen=True)
class Column:
    """A column of a table. One with no default must have a value in every row."""

    dtype: DType
    default: object = None

    @classmethod
    def of(cls, given: object) -> Column:
        """From an entry of `record_defaults`: a type, a default, or a vector of one or none."""
        if isinstance(given, np.dtype | type):
            return cls(as_dtype(given))
        values = (as_strings if is_text(given) else operand)(given).array  # type: ignore[arg-type]
        if values.size > 1:
            raise ValueError(f"a column has one default, not {values.size}")
        return cls(values.dtype, values.item() if values.size else None)

    def value_of(self, cell: str, na_value: str) -> object:
        if cell in ("", na_value):
            if self.default is None:
                raise ValueError("it is empty, and has no default")
            return self.default
        if self.dtype == STRING:
            return cell.encode(errors="surrogateescape")
        try:
            return self.dtype.type(float(cell) if self.dtype.kind == "f" else int(cell))
        except (ValueError, OverflowError):
            raise ValueError(f"{cell!r:.40} is not a number of type {self.dtype.name}") from None


@dataclass(frozen=True)
class CsvFormat:
    columns: Sequence[Column]
    delimiter: str
    quoted: bool
    na_value: str
    selected: Sequence[int] | None

    def __post_init__(self) -> None:
        if self.selected is not None and len(self.selected) != len(self.columns):
            raise ValueError("select_cols needs one entry for each of record_defaults")

    @property
    def dialect(self) -> type[csv.Dialect]:
        class Dialect(csv.excel):
            delimiter = self.delimiter
            quoting = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
            strict = True

        return Dialect

    def values_of(self, cells: Sequence[str]) -> list[object]:
        places = range(len(self.columns)) if self.selected is None else self.selected
        expected = max(places, default=-1) + 1
        if len(cells) < expected or (self.selected is None and len(cells) > expected):
            raise ValueError(f"it has {len(cells)} fields, and not {expected}")
        values = []
        for place, column in zip(places, self.columns, strict=True):
            try:
                values.append(column.value_of(cells[place], self.na_value))
            except ValueError as error:
                raise ValueError(f"in field {place}, {error}") from None
        return values


def decode_csv(
    records: TextLike,
    record_defaults: Sequence[object],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor | StringTensor]:
    """A tensor for each column, of the shape of `records`."""
    columns = [Column.of(each) for each in record_defaults]
    form = CsvFormat(columns, field_delim, use_quote_delim, na_value, select_cols)
    lines, dialect, rows = as_strings(records).array, form.dialect, []
    for line in lines.flat:
        try:
            (cells,) = csv.reader([line.decode(errors="surrogateescape")], dialect)
            rows.append(form.values_of(cells or [""]))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"cannot decode the record {line!r:.60}: {error}") from None
    arrays = (
        np.array([row[place] for row in rows], column.dtype).reshape(lines.shape)
        for place, column in enumerate(columns)
    )
    return [StringTensor(x) if x.dtype == STRING else operand(x) for x in arrays]


def decode_raw(
    input_bytes: TextLike,
    out_type: DTypeLike,
    little_endian: bool = True,
    *,
    name: str | None = None,
) -> Tensor:
    """Each string's bytes as numbers, along a new last axis."""
    strings, dtype = as_strings(input_bytes).array, as_dtype(out_type)
    lengths = sorted({len(each) for each in strings.flat}) or [0]
    if len(lengths) > 1 or lengths[0] % dtype.itemsize:
        raise ValueError(f"strings of {lengths} bytes are not equal rows of {dtype.name}")
    stored = dtype.newbyteorder("<" if little_endian else ">")
    numbers: Array = np.frombuffer(b"".join(strings.flat), stored)
    return operand(numbers.reshape(*strings.shape, lengths[0] // dtype.itemsize))
