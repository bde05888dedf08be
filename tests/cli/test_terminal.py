from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import edgeflow as ef
from support import small_models as models

FORGERY = 'y"\nparity passed\r\x1b[2K'


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("inspect forged.eflow --layers", 0),
        ("inspect forged.onnx --layers", 0),
        ("run forged.eflow row.npy", 0),
        ("run forged.eflow row.npy -o out.npz", 0),
        ("bench forged.eflow --profile --seconds 0", 0),
        ("run forged.eflow x.npy", 2),
        ("run forged.eflow", 2),
        ("bench forged.eflow --shape other=1", 2),
    ],
)
def test_a_name_cannot_begin_a_line(edgeflow, line, status):
    x, y, row = f"x{FORGERY}", FORGERY, ("f4", [1, 2])
    source = models.model_of([helper.make_node("Relu", [x], [y], FORGERY)], {x: row}, {y: row})
    ef.convert(models.saved(source, "forged.onnx"), "forged.eflow", labels=[FORGERY, "b"])
    np.save("row.npy", np.ones((1, 2)))
    result = edgeflow(line, status)
    printed = result.out + result.err
    assert "parity passed" in printed
    assert not any(each.startswith("parity passed") for each in printed.splitlines())
    assert "\x1b" not in printed


def test_a_doubt_about_a_file_is_one_line_on_standard_error(edgeflow):
    ef.convert(models.affine(), "m.eflow")
    Path("t.csv").write_text("a,b,c\nm,kg,s\n1,2,3\n")
    result = edgeflow("run m.eflow t.csv --json")
    assert result.err == "warning: t.csv: line 2 is skipped, as neither the header nor data\n"
