"""A stored model gives the very text that its release gave. golden/record_speech.py wrote them."""

import json
from pathlib import Path

import pytest

from support.instruction_sets import INSTRUCTION_SETS
from support.speech_models import transcripts

MODELS = sorted((Path(__file__).parent / "golden").glob("*-speech/*.eflow"))
assert MODELS


@pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_model_gives_its_recorded_text(path, instruction_set, monkeypatch):
    monkeypatch.setenv("EDGEFLOW_ISA", instruction_set)
    assert transcripts(path) == json.loads((path.parent / "texts.json").read_text())[path.stem]
