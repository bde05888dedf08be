import pytest

from edgeflow_converter.base.text_tables import format_table, one_line


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("y\nparity passed", r"y\nparity passed"),
        ("y\rz", r"y\rz"),
        ("\x1b[2J", r"\x1b[2J"),
        ("a\u2028b\x85c", r"a\u2028b\x85c"),
        ("right\u202eleft", r"right\u202eleft"),
        ("größe/猫 1", "größe/猫 1"),
    ],
)
def test_a_name_is_shown_on_one_line(name, shown):
    assert one_line(name) == shown


def test_a_table_has_one_line_for_each_row():
    assert format_table([["a\nb", "1"], ["c", "22"]]) == "  a\\nb   1\n  c     22"
