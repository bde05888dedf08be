"""How a reply is cut into pieces, and why it ends."""

from itertools import pairwise

import numpy as np
import pytest

from edgeflow_runtime import Generator
from support.toy_language import tables_of, toy_model
from support.trained_tokenizers import byte_level, trained_tokenizer

BYTES = byte_level(size=256)
TEMPLATE = "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}Z"


def reciting(tokens, tokenizer=BYTES, context=None, **config):
    """A generator that writes each of these tokens, which all differ, after the one before it."""
    scores = np.zeros((tokenizer.get_vocab_size(),) * 2)
    for token, following in pairwise(tokens):
        scores[token, following] = 1
    tables = tables_of(tokenizer, eos_token="</s>", **config)
    return Generator(toy_model(tables, scores), context=context)


def saying(text, **options):
    return reciting(BYTES.encode("Z" + text).ids, **options)


def test_a_character_is_never_split_and_a_stop_token_is_not_shown():
    reply = saying("aé中😀</s>").generate("Z")
    assert reply.ending is None
    assert list(reply) == ["a", "é", "中", "😀"]
    assert (reply.ending, reply.prompt_tokens, reply.written_tokens) == ("stop_token", 1, 11)


def test_a_character_that_is_cut_off_is_replaced():
    reply = saying("a😀").generate("Z", max_tokens=3)
    assert (list(reply), reply.ending) == (["a", "\ufffd"], "max_tokens")


def test_no_tokens_may_be_asked_for():
    reply = saying("abc").generate("Z", max_tokens=0)
    assert (list(reply), reply.ending, reply.prompt_tokens) == ([], "max_tokens", 1)


def test_a_reply_ends_where_the_context_does():
    reply = saying("abcdef", context=4).generate("Z")
    assert ("".join(reply), reply.ending) == ("abc", "context_full")


@pytest.mark.parametrize(
    ("stop", "pieces", "ending"),
    [
        ("cd", ["a", "b"], "stop_string"),
        ("a", [], "stop_string"),
        (["é", "bcx"], ["a", "bcd"], "stop_string"),
        (["cd", "bcd"], ["a"], "stop_string"),
        ("éfg", ["a", "b", "c", "d", "éf"], "stop_token"),
    ],
)
def test_the_start_of_a_stop_string_is_held_back(stop, pieces, ending):
    reply = saying("abcdéf</s>").generate("Z", stop=stop)
    assert (list(reply), reply.ending) == (pieces, ending)


def test_other_special_tokens_are_left_out_unless_they_end_a_turn_or_are_listed():
    text, listed = "a<s>b<|end|>c</s>", {"eos_token_id": [BYTES.token_to_id("<s>")]}
    assert "".join(saying(text).generate("Z")) == "abc"
    assert "".join(saying(text, chat_template=TEMPLATE).generate("Z")) == "ab"
    assert "".join(saying(text, generation=listed).generate("Z")) == "a"


def test_the_space_that_opens_a_word_is_kept_after_a_text_and_dropped_in_a_chat():
    tokenizer = trained_tokenizer("mistral")
    tokens = list(map(tokenizer.token_to_id, ["Z", "▁", "a", "<0xC3>", "<0xA9>", "</s>"]))
    generator = reciting(tokens, tokenizer, chat_template=TEMPLATE)
    assert "".join(generator.generate("</s>Z")) == " aé"
    assert "".join(generator.chat([{"role": "user", "content": "Hi"}])) == "aé"


def test_cancelling_or_another_reply_ends_a_reply():
    generator = saying("abcdef</s>")
    first = generator.generate("Z")
    assert next(first) == "a"
    generator.cancel()
    assert (list(first), first.ending, first.written_tokens) == ([], "cancelled", 1)
    second, third = generator.generate("Z"), generator.generate("Zabc")
    assert (list(second), second.ending) == ([], "cancelled")
    assert "".join(third) == "def"
