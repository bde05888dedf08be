"""A language model's scores, sampled tokens and saved state are the same on every processor."""

import pytest

from support import conversations
from support.targets import CORES, capped

TARGETS = capped("native") | CORES
# Threads, and the tokens in each piece of the prompt.
WAYS = [(1, 1), (2, 37), (3, 1000)]


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS)
@pytest.mark.parametrize("name", TARGETS)
def test_a_conversation_has_the_same_bytes(name, family, quantize, tmp_path):
    conversations.prepare(tmp_path, family, quantize)
    for threads, piece in WAYS:
        used = TARGETS[name].run("converse", tmp_path, threads, piece).split()[-1]
        assert used == TARGETS[name].instruction_set
        assert conversations.differences(tmp_path, family, quantize) == [], (threads, piece)


def test_the_conversations_are_long_enough_to_tell_the_models_apart():
    results = [conversations.expected(*model) for model in conversations.MODELS]
    assert all(len(result["reply"]) >= 20 for result in results)
    for name in ("scores", "saved.state", "resumed"):
        assert len({result[name] for result in results}) == len(results)
