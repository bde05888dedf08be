"""Small tokenizers in the shapes of the well-known families, and strings to try them on."""

import functools
import json
import random

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_WORD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LLAMA3 = rf"{_CONTRACTIONS}|{_WORD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
QWEN = LLAMA3.replace("{1,3}", "")
TEKKEN = (
    rf"{_WORD}{_UPPER}*{_LOWER}+|{_WORD}{_UPPER}+{_LOWER}*|\p{{N}}"
    rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|end|>", "<|endoftext|>"]
_FRAGMENTS = [
    *SPECIAL, "<think>", "<|im_", "<s", "|>", "<0x41>", "▁", "▁▁", "'s", "'S", "'ſ", "'LL", "'re",
    "the", "The", "THE", " and", "tokenizer", "CamelCase", "1234567", "3.14", "...", "//", "_",
    "naïve", "e\u0301", "a\u0323\u0307", "a\u0307\u0323", "\u212b", "ﬁ", "한국어",
    "\u1112\u1161\u11ab", "привет", "中文", "مرحبا", "नमस्ते", "👩‍👩‍👧", "🇯🇵",
    "\ufffd", "\ufeff", "\0",
]  # fmt: skip
_WHITE = " " * 12 + "\n\n\n\r\t\v\f\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u3000"
# ASCII, Latin, marks, Greek and Cyrillic, Hebrew to Tibetan, Jamo, symbols, kana, Han, Hangul,
# compatibility forms, emoji, the rarer scripts, and anything at all.
_RANGES = [
    (0x20, 0x7F), (0x20, 0x7F), (0, 0x250), (0x300, 0x370), (0x370, 0x530), (0x590, 0x1000),
    (0x1100, 0x1200), (0x1A00, 0x2C00), (0x3000, 0x3400), (0x4E00, 0xA000), (0xAC00, 0xD7A4),
    (0xF900, 0x10000), (0x1F300, 0x1FB00), (0x10000, 0x20000), (0xE000, 0x110000),
]  # fmt: skip


def strings(count, seed=0):
    draw = random.Random(seed)

    def run():
        kind, length = draw.random(), draw.randint(1, 6)
        if kind < 0.35:
            return draw.choice(_FRAGMENTS)
        if kind < 0.6:
            return "".join(draw.choices(_WHITE, k=draw.choice([1, 1, length])))
        return "".join(map(chr, draw.choices(range(*draw.choice(_RANGES)), k=length)))

    return ["".join(run() for _ in range(draw.randint(0, 12))) for _ in range(count)]


def _trained(tokenizer, size, **options):
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    # As in published vocabularies, no merge leads to a special token or to a byte's token.
    texts = [text.replace("<", "") for text in strings(400, seed=1)]
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def byte_level(*splits, normalizer=None, prefix=False, size=900, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer = normalizer
    last = pre.ByteLevel(add_prefix_space=prefix, use_regex=not splits)
    tokenizer.pre_tokenizer = pre.Sequence([*splits, last])
    tokenizer.decoder = decoders.ByteLevel()
    _trained(tokenizer, size, initial_alphabet=pre.ByteLevel.alphabet())
    tokenizer.add_special_tokens(SPECIAL)
    return tokenizer


def sentence_piece(
    normalizer, pre_tokenizer, *, strips=True, fallback=True, added=SPECIAL, size=1200, letters=300
):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=fallback))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    spelled_bytes = [f"<0x{byte:02X}>" for byte in range(256 * fallback)]
    _trained(tokenizer, size, limit_alphabet=letters, special_tokens=["<unk>", *spelled_bytes])
    # The bytes belong in the vocabulary alone, and not among the added tokens.
    tokenizer = Tokenizer.from_str(
        json.dumps(json.loads(tokenizer.to_str()) | {"added_tokens": []})
    )
    tokenizer.add_special_tokens(added)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    steps += [decoders.Strip(" ", left=1)] * strips
    tokenizer.decoder = decoders.Sequence(steps) if fallback else decoders.Metaspace()
    return _opened(tokenizer)


def _opened(tokenizer, template="<s> $A"):
    named = [(token, tokenizer.token_to_id(token)) for token in ("<s>", "</s>")]
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=named)
    return tokenizer


def _isolated(pattern):
    return pre.Split(Regex(pattern), "isolated")


def _with_tokens(tokenizer, *tokens):
    tokenizer.add_tokens(list(tokens))
    return tokenizer


def _marked_spaces():
    return normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])


_SHAPES = {
    "gpt2": byte_level,
    "smollm": lambda: byte_level(
        pre.Digits(individual_digits=True), pre.Split(" ", "merged_with_next")
    ),
    "llama3": lambda: _opened(byte_level(_isolated(LLAMA3), ignore_merges=True)),
    "qwen": lambda: _with_tokens(
        byte_level(_isolated(QWEN), normalizer=normalizers.NFC()), "<think>"
    ),
    "tekken": lambda: _opened(byte_level(_isolated(TEKKEN), ignore_merges=True)),
    "llama2": lambda: sentence_piece(
        _marked_spaces(), None, added=[AddedToken(x, normalized=x != "<unk>") for x in SPECIAL]
    ),
    "mistral": lambda: sentence_piece(None, pre.Metaspace(prepend_scheme="first", split=False)),
    "gemma": lambda: _with_tokens(
        sentence_piece(
            normalizers.Replace(" ", "▁"), pre.Split(" ", "merged_with_previous"), strips=False
        ),
        *(AddedToken(x * count, normalized=False) for x in "\n▁" for count in range(2, 5)),
    ),
    "phi3": lambda: sentence_piece(
        _marked_spaces(),
        None,
        added=[AddedToken(x, rstrip=True, normalized=False) for x in SPECIAL],
    ),
    "without byte fallback": lambda: sentence_piece(
        normalizers.NFKC(), pre.Metaspace(), fallback=False
    ),
    "rare options": lambda: _with_tokens(
        _opened(byte_level(pre.Digits(), normalizer=normalizers.NFD(), prefix=True), "<s> $A </s>"),
        AddedToken("the", single_word=True),
        AddedToken("<think>", lstrip=True, rstrip=True),
    ),
}
SHAPES = list(_SHAPES)


@functools.cache
def trained_tokenizer(shape):
    return _SHAPES[shape]()
