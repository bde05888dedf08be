"""The Datasets that read text files."""

from __future__ import annotations

from collections.abc import Sequence

from edgeflow.core.strings import TextLike, as_strings
from edgeflow.data import sources, text_files
from edgeflow.data.dataset import Dataset
from edgeflow.data.elements import Element
from edgeflow.data.stage import Stage
from edgeflow.ops.records import Column, CsvFormat


def _names(filenames: TextLike | Dataset) -> Stage:
    if isinstance(filenames, Dataset):
        return filenames.stage
    return sources.Slices(Element(None, [as_strings(filenames).array.ravel()]))


def means_gzip(compression_type: str | None) -> bool:
    if compression_type not in (None, "", "GZIP"):
        raise ValueError(f'the compression is "GZIP" or none, not {compression_type!r}')
    return bool(compression_type)


class TextLineDataset(Dataset):
    """The files' lines, as string tensors. The files are read one after another."""

    def __init__(
        self,
        filenames: TextLike | Dataset,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(text_files.Lines(_names(filenames), means_gzip(compression_type)))


class CsvDataset(Dataset):
    """A tuple for each row. `record_defaults` has each column's type, or its default."""

    def __init__(
        self,
        filenames: TextLike | Dataset,
        record_defaults: Sequence[object],
        compression_type: str | None = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
    ) -> None:
        columns = [Column.of(each) for each in record_defaults]
        form = CsvFormat(columns, field_delim, use_quote_delim, na_value, select_cols)
        is_gzip = means_gzip(compression_type)
        super().__init__(text_files.CsvRows(_names(filenames), is_gzip, form, header))
