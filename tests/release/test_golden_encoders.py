"""A stored text pipeline gives the ids that it did. golden/record_encoders.py wrote them."""

import json
from pathlib import Path

import pytest

from edgeflow_runtime import Pipeline

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("golden/*/ids.json"))
assert RELEASES


@pytest.mark.filterwarnings("ignore:the text is too long")
@pytest.mark.parametrize("folder", RELEASES, ids=lambda path: path.name)
def test_the_tables_give_the_same_ids(folder):
    for name, expected in json.loads((folder / "ids.json").read_text()).items():
        pipeline = Pipeline(folder / f"{name}.eflow")
        assert {text: pipeline(text).tolist() for text in expected} == expected
