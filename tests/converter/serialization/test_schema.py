"""The writer's classes and the runtime's field numbers, against what flatc makes of the schema."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edgeflow_converter import convert
from edgeflow_converter.ir.facts import Layout
from edgeflow_converter.ir.types import DTYPES
from edgeflow_converter.serialization import model_generated
from edgeflow_converter.text import text_generated
from support.fusions import model_of
from support.onnx_models import noise

RUNTIME = Path(__file__).parents[3] / "runtime"
SCHEMA = RUNTIME / "schema" / "model.fbs"
pytestmark = pytest.mark.skipif(not shutil.which("flatc"), reason="needs flatbuffers-compiler")


def flatc(folder, *arguments):
    subprocess.run(["flatc", "-o", folder, *arguments], check=True, capture_output=True)


@pytest.mark.parametrize(("name", "module"), [("model", model_generated), ("text", text_generated)])
def test_the_generated_classes_are_current(name, module, tmp_path):
    flatc(tmp_path, "--python", "--gen-object-api", "--gen-onefile", SCHEMA.with_stem(name))
    fresh = tmp_path / f"{name}_generated.py"
    assert fresh.read_text().split() == Path(module.__file__).read_text().split()


@pytest.mark.parametrize("name", ["model", "text"])
def test_the_runtime_numbers_the_fields_as_flatc_does(name, tmp_path):
    flatc(tmp_path, "--cpp", SCHEMA.with_stem(name))
    header = (tmp_path / f"{name}_generated.h").read_text()
    tables = dict(
        re.findall(r"struct (\w+) FLATBUFFERS_FINAL_CLASS.*?enum .*?{(.*?)}", header, re.S)
    )
    ours = re.findall(
        r"struct (\w+) {\s*enum {(.*?)}", (RUNTIME / "src" / name / "fields.h").read_text(), re.S
    )
    assert {name for name, _ in ours} >= tables.keys() - {"Label"}
    for table, listed in ours:
        offsets = re.findall(r"VT_(\w+) = (\d+)", tables[table])
        expected = {name.replace("_", ""): int(offset) // 2 - 2 for name, offset in offsets}
        numbers = {name.upper(): i for i, name in enumerate(re.findall(r"\bk(\w+)", listed))}
        if table == "Provenance":
            expected = dict(list(expected.items())[: len(numbers)])
        assert numbers == expected, table


def test_the_types_are_in_the_order_of_the_schema():
    for number, dtype in enumerate(DTYPES):
        assert getattr(model_generated.DataType, dtype.name.upper()) == number


def test_the_layouts_are_numbered_as_in_the_schema():
    stored = {name: n for name, n in vars(model_generated.Layout).items() if name.isupper()}
    assert stored == {layout.name: layout.value for layout in Layout}


def test_flatc_and_the_documented_layout_are_enough_to_read_a_file(tmp_path):
    weights = noise(5, 32)
    path = convert(model_of("n, 5", "y = MatMul (x, w)", w=weights), tmp_path / "dense.eflow").path
    flatc(tmp_path, "--json", "--strict-json", "--defaults-json", SCHEMA, "--", path)
    model, contents = json.loads((tmp_path / "dense.json").read_text()), path.read_bytes()
    assert [each["name"] for each in model["operators"]] == ["matmul"]
    (port,) = model["signatures"][0]["inputs"]
    assert (port["name"], port["shape"], port["size_names"]) == ("x", [-1, 5], ["n", ""])
    stored = model["constants"][-2 - model["graphs"][0]["nodes"][0]["inputs"][1]]
    start = int.from_bytes(contents[-32:-24], "little") + stored["offset"]
    assert (stored["layout"], start % 64) == ("PANELS", 0)
    panels = np.frombuffer(contents, "<f4", weights.size, start).reshape(2, 5, 16)
    np.testing.assert_array_equal(np.hstack(panels), weights)
