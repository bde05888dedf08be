"""`make_csv_dataset`."""

import gzip

import numpy as np
import pytest

import edgeflow as tf

make_csv_dataset = tf.data.experimental.make_csv_dataset
TABLE = 'z,big,fare,huge,town,none,y\n1,5000000000,2,1e60,"a,b",,0\n,1,2.5,1,,,1\n3,2,,2,7,,0\n'


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return str(tmp_path / "table.csv")


def listed(columns):
    return {name: column.numpy().tolist() for name, column in columns.items()}


def test_columns_keep_their_order_and_take_the_narrowest_type(table):
    data = make_csv_dataset(table, 2, label_name="y", num_epochs=1, shuffle=False)
    (features, labels), (_, last) = data
    assert list(listed(features).items()) == [
        ("z", [1, 0]), ("big", [5_000_000_000, 1]), ("fare", [2, 2.5]), ("huge", [1e60, 1]),
        ("town", [b"a,b", b""]), ("none", [b"", b""]),
    ]  # fmt: skip
    types = [column.dtype for column in features.values()]
    assert types == [tf.int32, tf.int64, tf.float32, tf.float64, tf.string, tf.string]
    assert (labels.numpy().tolist(), last.numpy().tolist()) == ([0, 1], [0])


def test_selected_columns_repeat_without_end_in_the_order_of_the_file(table):
    data = make_csv_dataset(
        table, 4, select_columns=["fare", 0], column_defaults=[-1.0, 9.0], shuffle=False
    )
    (rows,) = data.map(lambda columns: tf.stack(list(columns.values()), axis=1)).take(1)
    assert rows.numpy().tolist() == [[1, 2], [-1, 2.5], [3, 9], [1, 2]]


def test_files_are_read_side_by_side_or_shuffled_by_the_seed(tmp_path):
    for first in (0, 10):
        text = "".join(f"{n};?\n" for n in range(first, first + 10))
        (tmp_path / f"{first}.gz").write_bytes(gzip.compress(text.encode()))

    def read(**options):
        form = {"header": False, "field_delim": ";", "na_value": "?", "compression_type": "GZIP"}
        pattern = str(tmp_path / "*.gz")
        (batch,) = make_csv_dataset(pattern, 20, ["n", "m"], num_epochs=1, **form, **options)
        assert listed(batch)["m"] == [b""] * 20
        return listed(batch)["n"]

    assert read(shuffle=False, num_parallel_reads=2)[:4] == [0, 10, 1, 11]
    shuffled = read(shuffle_seed=1)
    assert shuffled == read(shuffle_seed=1) != sorted(shuffled) == list(range(20))


def test_a_row_beyond_those_for_inference_may_not_fit(table):
    with pytest.raises(ValueError, match=r"line 3.*'2\.5' is not a number of type int32"):
        next(iter(make_csv_dataset(table, 3, num_rows_for_inference=1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_name": "price"}, "not among the columns"),
        ({"select_columns": [7]}, "select_columns has 7"),
        ({"header": False}, "need column_names"),
        ({"column_names": ["a", "a"]}, "different names"),
        ({"column_names": ["a", "b"]}, "7 fields, and not 2"),
        ({"column_defaults": [np.int32]}, "7 columns need"),
    ],
)
def test_options_that_do_not_fit_the_file_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        make_csv_dataset(table, 1, **options)


def test_files_with_different_headers_are_refused(table, tmp_path):
    (tmp_path / "wrong.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"header of .*wrong\.csv"):
        make_csv_dataset(str(tmp_path / "*.csv"), 1)
