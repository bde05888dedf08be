"""A stored language model and conversation go on as they did. golden/record_chat.py wrote them."""

import hashlib
import json
from pathlib import Path

import pytest

from edgeflow_runtime import Generator

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("golden/*/chat.json"))
assert RELEASES
pytestmark = pytest.mark.parametrize("folder", RELEASES, ids=lambda path: path.name)


def opened(folder):
    return Generator(folder / "chat.eflow"), json.loads((folder / "chat.json").read_text())


def test_the_tables_give_the_same_tokens(folder):
    generator, record = opened(folder)
    assert {text: generator.encode(text) for text in record["tokens"]} == record["tokens"]


def test_each_way_of_sampling_gives_the_same_reply(folder):
    generator, record = opened(folder)
    for reply in record["replies"]:
        assert "".join(generator.chat(record["messages"], **reply["options"])) == reply["text"]


def test_a_saved_conversation_gives_the_same_scores(folder):
    generator, record = opened(folder)
    generator.restore_state((folder / "chat.state").read_bytes())
    assert hashlib.sha256(generator.feed([5])).hexdigest() == record["scores_after_token_5"]
