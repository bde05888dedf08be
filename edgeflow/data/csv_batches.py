"""`make_csv_dataset`: batches of named columns, whose names and types are found in the files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TypeAlias, cast

import numpy as np

from edgeflow.core import Tensor
from edgeflow.core.strings import StringTensor, TextLike
from edgeflow.data.dataset import AUTOTUNE, Dataset
from edgeflow.data.readers import CsvDataset, means_gzip
from edgeflow.data.text_files import first_rows
from edgeflow.ops.records import Column, CsvFormat

Features: TypeAlias = dict[str, Tensor]


def _holds(number_type: type[np.number], cells: Sequence[str]) -> bool:
    column = Column.of(number_type)
    try:
        with np.errstate(over="raise"):
            for cell in cells:
                column.value_of(cell, na_value="")
    except (ValueError, FloatingPointError):
        return False
    return True


def _inferred_default(cells: Sequence[str]) -> np.number | str:
    """The zero of the narrowest type that holds all the cells."""
    for number_type in (np.int32, np.int64, np.float32, np.float64):
        if cells and _holds(number_type, cells):
            return number_type(0)
    return ""


def _selected_places(names: Sequence[str], selection: Sequence[str | int] | None) -> list[int]:
    """In the order of the file, whatever that of the selection."""
    if selection is None:
        return list(range(len(names)))
    for each in selection:
        if each not in names and each not in range(len(names)):
            raise ValueError(f"select_columns has {each!r}, and the columns are {list(names)}")
    return sorted({names.index(each) if isinstance(each, str) else each for each in selection})


def make_csv_dataset(
    file_pattern: TextLike,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[object] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[str | int] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    *,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
) -> Dataset:
    """Each batch is a dict of columns, paired with the labels if there is a `label_name`.

    The batches never end, unless `num_epochs` is given. Without `column_defaults`, the types are
    those of the first `num_rows_for_inference` rows, and an empty cell is zero or an empty string.
    """
    files = Dataset.list_files(file_pattern, shuffle=False)
    paths = [os.fspath(cast(StringTensor, each)) for each in files]
    is_gzip = means_gzip(compression_type)
    form = CsvFormat([], field_delim, use_quote_delim, na_value, None)

    if column_names is None:
        if not header:
            raise ValueError("files without a header need column_names")
        headers = [first_rows(path, is_gzip, form, 1) for path in paths]
        for path, found in zip(paths, headers, strict=True):
            if not found or found != headers[0]:
                raise ValueError(f"the header of {path} is missing, or unlike the first file's")
        column_names = headers[0][0]
    if len(set(column_names)) != len(column_names):
        raise ValueError(f"the columns need different names, not {list(column_names)}")
    places = _selected_places(column_names, select_columns)
    names = [column_names[place] for place in places]
    if label_name is not None and label_name not in names:
        raise ValueError(f"the label {label_name!r} is not among the columns {names}")

    if column_defaults is None:
        sample: list[list[str]] = []
        for path in paths:
            limit = num_rows_for_inference
            count = None if limit is None else header + limit - len(sample)
            sample += first_rows(path, is_gzip, form, count)[header:]
        if widths := {len(row) for row in sample} - {len(column_names)}:
            raise ValueError(f"a row has {min(widths)} fields, and not {len(column_names)}")
        column_defaults = [
            _inferred_default([row[place] for row in sample if row[place] not in ("", na_value)])
            for place in places
        ]
    if len(column_defaults) != len(names):
        raise ValueError(f"{len(names)} columns need as many column_defaults")

    def rows_of(path: TextLike) -> Dataset:
        return CsvDataset(
            path,
            column_defaults,
            compression_type,
            header=header,
            field_delim=field_delim,
            use_quote_delim=use_quote_delim,
            na_value=na_value,
            select_cols=None if select_columns is None else places,
        )

    def named(*columns: Tensor) -> Features | tuple[Features, Tensor]:
        features = dict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    if shuffle:
        files = files.shuffle(len(paths), shuffle_seed)
    rows = files.interleave(rows_of, cycle_length=num_parallel_reads or 1)
    if shuffle:
        rows = rows.shuffle(shuffle_buffer_size, shuffle_seed)
    batches = rows.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None)
    ahead = AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size
    return batches.map(named).prefetch(ahead)
