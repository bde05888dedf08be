"""The C++ that runtime/schema/generate_ops.py writes, against the table of primitives."""

import runpy
from typing import Annotated

import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.ir.signature import Since
from edgeflow_converter.ir.types import TensorType, Typed
from support.later_ops import with_rule
from support.native_builds import RUNTIME

GENERATOR = runpy.run_path(str(RUNTIME / "schema" / "generate_ops.py"))


@pytest.mark.parametrize("path", GENERATOR["generated_files"](), ids=lambda path: path.name)
def test_the_generated_file_is_current(path):
    current = path.read_text() == GENERATOR["generated_files"]()[path]
    assert current, "run `python runtime/schema/generate_ops.py`"


def test_a_later_attribute_keeps_its_default_in_an_earlier_file(monkeypatch):
    def rule(x: Typed, *, axis: int = 0, cap: Annotated[float, Since(3)] = 1.5) -> TensorType: ...

    lines = GENERATOR["op_namespace"](with_rule(monkeypatch, p.softmax, rule))
    lines = [line.strip() for line in lines]
    assert {"double cap = 1.5;", "/*version=*/3,"} <= set(lines)
    start = lines.index("axis = reader.integer(0, INT32_MAX);")
    assert lines[start + 1 :][:2] == ["if (reader.version() < 3) return;", "cap = reader.real();"]
