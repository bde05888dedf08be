"""Text tables that were changed behind a valid checksum are refused at load, or are safe to walk.

tests/runtime/test_fuzzing.py does the same under the sanitizers.
"""

import contextlib
import io
import random

import numpy as np
import pytest

from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_converter.serialization.container import read_sections, write_sections
from edgeflow_converter.text.tables import packed
from edgeflow_converter.text.text_generated import Text, TextT
from edgeflow_runtime import Generator, InputError, Model, ModelError, Pipeline
from support.fuzz_seeds import text_tables
from support.text_pipelines import echo, encoder_tokenizer, pipeline_file
from support.toy_language import toy_model
from support.trained_tokenizers import strings

SCORES = np.arange(320) % 7


@pytest.mark.parametrize("kind", ["bytes", "characters"])
def test_changed_numbers_are_refused_or_harmless(kind):
    tables, draw, texts = text_tables()[kind], random.Random(0), strings(20)
    graph, weights = read_sections(np.frombuffer(toy_model(tables, SCORES), np.uint8))
    start, loaded = graph.index(tables), 0
    for _ in range(1500):
        changed = bytearray(graph)
        for _ in range(draw.randint(1, 3)):
            changed[start + draw.randrange(len(tables))] = draw.choice([0, 1, 2, 5, 64, 128, 255])
        write_sections(file := io.BytesIO(), bytes(changed), [weights.tobytes()])
        try:
            model = Model(file.getvalue())
        except ModelError as error:
            assert "damaged" in str(error)
            continue
        loaded += 1
        generator, text = Generator(model, threads=1), draw.choice(texts)
        generator.decode(generator.encode(text))
        with contextlib.suppress(InputError):
            list(generator.chat([{"role": "user", "content": text}], max_tokens=3, temperature=1))
    assert 100 < loaded < 1400


def changed_tables(tables, path, value):
    """`path` leads through the schema's fields and lists."""
    text = part = TextT.InitFromObj(Text.GetRootAs(bytearray(tables)))
    for key in path[:-1]:
        part = part[key] if isinstance(key, int) else getattr(part, key)
    (part.__setitem__ if isinstance(path[-1], int) else part.__setattr__)(path[-1], value)
    return packed(text)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 3, "text tables have version 3"),
        (["vocabulary"], None, "an offset"),
        (["vocabulary", "lengths", 0], 2, "a token's length"),
        (["vocabulary", "merged", 0], 10**6, "a token"),
        (["vocabulary", "cuts", 0], 0, "a merge"),
        (["vocabulary", "algorithm"], 9, "a choice"),
        (["steps", 0, "addedTokens", 0, "content"], [0x10FFFF], "the order of the added tokens"),
        (["steps", -1, "pattern", "transitions", 0], 9999, "a transition"),
        (["steps", -1, "pattern", "classes", 0], 200, "a class"),
        (["chat", "joints", 1, "text"], [0x110000], "a character"),
        (["stopTokens"], [10**6], "a token"),
        (["sampling", "topP"], 2, "a default of sampling"),
    ],
)
def test_a_table_that_breaks_a_rule_is_refused_at_load(path, value, message):
    with pytest.raises(ModelError, match=f"damaged.*{message}"):
        Model(toy_model(changed_tables(text_tables()["bytes"], path, value), SCORES))


@pytest.mark.parametrize(
    ("shape", "path", "value", "message"),
    [
        ("bert", ["vocabulary", "longestWord"], -1, "a word's form"),
        ("bert", ["vocabulary", "continuationMark"], [35] * 65, "a word's form"),
        ("bert", ["steps", 0, "action"], 10, "a choice"),
        ("xlm-roberta", ["vocabulary", "scores"], [0] * 8, "the list of scores"),
        ("xlm-roberta", ["steps", 1, "characterMap", "ends", 1], 0, "a map of characters"),
        ("xlm-roberta", ["steps", 1, "characterMap", "seconds"], [], "a map of characters"),
        ("xlm-roberta", ["steps", 1, "characterMap", "firsts", 1], 0, "a list's order"),
        ("words", ["prefix"], [0x110000], "a character"),
        ("words", ["longestContext"], 2, "leaves a text no room"),
    ],
)
def test_a_pipelines_table_that_breaks_a_rule_is_refused(shape, path, value, message):
    before = TextSteps(encoder_tokenizer(shape, size=150).to_str(), 12)
    file = pipeline_file(echo(), before, change_tables=lambda x: changed_tables(x, path, value))
    with pytest.raises(ModelError, match=f"damaged.*{message}"):
        Pipeline(file)
