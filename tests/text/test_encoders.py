"""The ids that a pipeline gives its network, against the `tokenizers` package."""

import random

import pytest
from tokenizers import Tokenizer, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_runtime import Generator, InputError, ModelError
from support.text_pipelines import ENCODER_SHAPES, encoder_tokenizer, ids_pipeline, precompiled
from support.toy_language import toy_model
from support.trained_tokenizers import strings, trained_tokenizer

AWKWARD = [
    "", " ", "   \n", "\0", "a\0b", "\ufeffThe", "\x1c a", "ΟΔΟΣ İstanbul ǅ", "##a ## #", "a" * 101,
    "\r\n\r\u0301", "T\u0301 e\u0301\u0301 e\u0301\u0301\u0301", "\u0600T\u0301", "™\u200d™\u0301",
    "\u0915\u094d\u0958\u064e \u0915\u0958\u064e", "\u1100\u1161\u0301", "™\u200d\u200d™\u0301",
    "ｶﾞ ①½ Ⅻ ＡＢＣ", "[MASK] <mask>[CLS] </s> <extra_id_7>", "don't pay $3.50—ever…", "𠀀中丽x",
]  # fmt: skip
PUBLISHED = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
]


def assert_same_ids(tokenizer, texts, pipeline=None):
    pipeline = pipeline or ids_pipeline(tokenizer)
    for text in texts:
        assert pipeline(text).tolist() == tokenizer.encode(text).ids, ascii(text)


@pytest.mark.parametrize("shape", ENCODER_SHAPES)
def test_each_shape_of_tokenizer_gives_the_same_ids(shape):
    assert_same_ids(encoder_tokenizer(shape), AWKWARD + strings(1500))


def test_merged_pairs_give_the_same_ids():
    assert_same_ids(trained_tokenizer("rare options"), AWKWARD + strings(300))


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_tokenizer_gives_the_same_ids(name):
    from huggingface_hub import hf_hub_download

    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # Random characters are mostly unknown, so these are made of the tokenizer's own tokens.
    draw, size = random.Random(0), tokenizer.get_vocab_size()
    known = [tokenizer.decode(draw.choices(range(size), k=12), False) for _ in range(3000)]
    assert_same_ids(tokenizer, AWKWARD + strings(10_000) + known)


@pytest.mark.parametrize("shape", ["bert that keeps accents", "t5"])
def test_long_runs_give_the_same_ids(shape):
    runs = ["the" * 20_000, " " * 50_000 + "a", "e" + "\u0301" * 50_000, "\u0600" * 50_000]
    assert_same_ids(encoder_tokenizer(shape), runs)


@pytest.mark.parametrize("side", ["right", "left"])
def test_a_long_text_is_truncated_between_its_special_tokens_and_reported(side):
    tokenizer = Tokenizer.from_str(encoder_tokenizer("bert").to_str())
    pipeline, text = ids_pipeline(tokenizer, 6, truncation_side=side), "the and 3.14 _ the , and"
    whole = len(tokenizer.encode(text))
    tokenizer.enable_truncation(6, direction=side)
    with pytest.warns(UserWarning, match=f"truncated from {whole} tokens to 6"):
        assert_same_ids(tokenizer, [text], pipeline)


def test_a_prefix_and_lower_casing_apply_to_each_text():
    tokenizer = encoder_tokenizer("cased bert")
    pipeline = ids_pipeline(tokenizer, prefix="THE: ", lower_case=True)
    for text in "", "The CamelCase":
        assert pipeline(text).tolist() == tokenizer.encode(f"the: {text.lower()}").ids


@pytest.mark.parametrize(
    "model",
    [
        models.WordLevel({"a": 0}, "absent"),
        models.WordPiece({"a": 0}, unk_token="absent"),
        models.Unigram([("a", 0.0)], None),
    ],
)
def test_a_text_that_cannot_be_given_to_the_network_is_refused(model):
    pipeline = ids_pipeline(Tokenizer(model))
    assert pipeline("a").tolist() == [0]
    with pytest.raises(InputError, match="not in the vocabulary"):
        pipeline("b")
    with pytest.raises(InputError, match="gives no tokens"):
        pipeline("")


def test_a_generator_refuses_the_tables_of_a_pipeline():
    tables = TextSteps(encoder_tokenizer("words").to_str(), 8).text
    with pytest.raises(ModelError, match="run it as a pipeline"):
        Generator(toy_model(tables, [0]))


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("normalizer", normalizers.ByteLevel(), 'the normalizer "ByteLevel"'),
        ("normalizer", precompiled({"abc": "d"}), "Precompiled normalizer that maps 'abc'"),
        ("normalizer", normalizers.Precompiled(b"\4\0\0\0" + b"\xff" * 4), "map .* is damaged"),
        ("pre_tokenizer", pre.UnicodeScripts(), 'the pre-tokenizer "UnicodeScripts"'),
        ("pre_tokenizer", pre.ByteLevel(), "ByteLevel with the model WordLevel"),
        ("post_processor", processors.TemplateProcessing("$A $A"), "repeats the text"),
        ("post_processor", processors.BertProcessing(("b", 7), ("a", 0)), "not in its vocabulary"),
        ("post_processor", processors.BertProcessing(("a", 0), ("a", 0)), "leaves no room"),
    ],
)
def test_a_part_that_is_not_understood_is_named(part, value, message):
    tokenizer = Tokenizer(models.WordLevel({"a": 0}, "a"))
    setattr(tokenizer, part, value)
    with pytest.raises(ConversionError, match=message):
        ids_pipeline(tokenizer, 2)
