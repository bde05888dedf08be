"""The runtime's tokens and text, against the `tokenizers` package."""

import random
from pathlib import Path

import pytest
from tokenizers import Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.text import compile_text
from edgeflow_converter.text.text_generated import Text
from edgeflow_runtime import Generator
from support.toy_language import silent_model, tables_of, toy_model
from support.trained_tokenizers import SHAPES, byte_level, strings, trained_tokenizer


def assert_same_tokens(generator, tokenizer, texts):
    for text in texts:
        expected = tokenizer.encode(text).ids
        assert generator.encode(text) == expected, ascii(text)
        assert generator.decode(expected) == tokenizer.decode(expected, False), ascii(text)


@pytest.mark.parametrize("count", [2000, pytest.param(100_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_of_tokenizer_gives_the_same_tokens_and_text(shape, count):
    tokenizer = trained_tokenizer(shape)
    assert_same_tokens(Generator(silent_model(tokenizer)), tokenizer, strings(count))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_published_tokenizer_gives_the_same_tokens_from_under_a_megabyte(name):
    from huggingface_hub import snapshot_download

    folder = Path(snapshot_download(name, allow_patterns=["tokenizer*.json", "generation*.json"]))
    tables = compile_text(folder, longest_context=16)
    assert len(tables) < 1_000_000
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert_same_tokens(Generator(toy_model(tables, [0])), tokenizer, strings(100_000))


@pytest.mark.parametrize(
    ("normalizer", "version"), [(normalizers.NFC(), 1), (normalizers.Lowercase(), 2)]
)
def test_only_tables_with_a_newer_step_are_closed_to_older_runtimes(normalizer, version):
    tables = tables_of(byte_level(normalizer=normalizer, size=260))
    assert Text.GetRootAs(tables).Version() == version


def test_long_runs_are_encoded_alike():
    runs = ["a" * 50_000, " " * 50_000 + "a", "e" + "\u0301\u0323" * 25_000, "the" * 20_000]
    for tokenizer in map(trained_tokenizer, ["qwen", "llama2"]):
        assert_same_tokens(Generator(silent_model(tokenizer)), tokenizer, runs)


def test_bytes_that_are_no_character_are_decoded_alike():
    tokenizer, draw = trained_tokenizer("gpt2"), random.Random(0)
    generator = Generator(silent_model(tokenizer))
    for _ in range(3000):
        ids = draw.choices(range(300), k=6)
        assert generator.decode(ids) == tokenizer.decode(ids)


def word_tokenizer(pre_tokenizer):
    """Every word of up to six of a few letters is a token, so the tokens show each cut."""
    words = [""]
    for word in words:
        words += [word + letter for letter in "abB \n"] if len(word) < 6 else []
    vocabulary = {word: number for number, word in enumerate(words[1:])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer, decoders.Metaspace()
    return tokenizer, words[::7]


@pytest.mark.parametrize(
    ("pattern", "behavior", "invert"),
    [
        *((pattern, "isolated", False) for pattern in [
            "a|ab", "ab|a", "(?:a|ab)(?:B|bB )", "a+?b??", r"[^\s]{2,3}", "a{2}|b{2,}", "a*+[ab]",
            "a?+[aB]", "(?i:ab)+", r"[ab]+(?=\s)", r" +$", ".b", "[^a[B]]+", r"\x61\x{62}|\n",
        ]),
        *(("a|b+", behavior, invert) for invert in (False, True) for behavior in [
            "removed", "merged_with_previous", "merged_with_next", "contiguous",
        ]),
    ],
)  # fmt: skip
def test_a_pattern_cuts_where_a_backtracking_matcher_does(pattern, behavior, invert):
    tokenizer, texts = word_tokenizer(pre.Split(Regex(pattern), behavior, invert))
    generator = Generator(silent_model(tokenizer))
    assert [generator.encode(x) for x in texts] == [tokenizer.encode(x).ids for x in texts]


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("normalizer", normalizers.ByteLevel(), 'the normalizer "ByteLevel" is not supported'),
        ("pre_tokenizer", pre.Whitespace(), "decoder \\(ByteLevel\\) is not supported"),
        (
            "pre_tokenizer",
            pre.Sequence([pre.UnicodeScripts(), pre.ByteLevel()]),
            '"UnicodeScripts"',
        ),
        ("pre_tokenizer", pre.Sequence([pre.ByteLevel(), pre.Digits()]), "after ByteLevel"),
        ("decoder", None, r"decoder \(none\) is not supported"),
        ("model", models.Unigram([("a", 0.0)]), "its model is Unigram"),
        ("model", models.BPE({"a": 0}, [], dropout=0.5), '"dropout" is not supported'),
    ],
)
def test_a_part_that_is_not_understood_is_named(part, value, message):
    tokenizer = byte_level(size=260)
    setattr(tokenizer, part, value)
    with pytest.raises(ConversionError, match=f"cannot convert tokenizer.json: .*{message}"):
        tables_of(tokenizer)


@pytest.mark.parametrize(
    "pattern",
    [r"(?<=a)b", r"\bb", "^a", r"(a)\1", "a(?!bc)", "a*", "(?:a?)+b", "a{1,2}+", "(?i:ss)"],
)
def test_a_pattern_that_no_table_can_hold_is_refused(pattern):
    with pytest.raises(ConversionError, match=r"pattern .*is not supported"):
        tables_of(byte_level(pre.Split(Regex(pattern), "isolated"), size=260))


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("tokenizer.json", None, "tokenizer.json is missing"),
        ("tokenizer.json", '{"model": 3', "cannot read the tokenizer in tokenizer.json"),
        ("tokenizer_config.json", "{", "tokenizer_config.json is not valid JSON"),
        ("generation_config.json", "[]", "generation_config.json does not hold a JSON object"),
        ("generation_config.json", '{"num_beams": 4}', '"num_beams" is not supported'),
        ("generation_config.json", '{"top_p": 7}', '"top_p" cannot be 7'),
    ],
)
def test_a_bad_file_is_named(name, contents, message, tmp_path):
    trained_tokenizer("gpt2").save(str(tmp_path / "tokenizer.json"))
    (tmp_path / name).unlink() if contents is None else (tmp_path / name).write_text(contents)
    with pytest.raises(ConversionError, match=message):
        compile_text(tmp_path, longest_context=16)


def test_a_token_that_only_the_config_lists_is_added():
    tokenizer = trained_tokenizer("gpt2")
    number = tokenizer.get_vocab_size()
    listed = {number: {"content": "<extra>", "special": True, "normalized": False}}
    generator = Generator(silent_model(tokenizer, added_tokens_decoder=listed))
    assert generator.encode("a<extra>") == [*tokenizer.encode("a").ids, number]
